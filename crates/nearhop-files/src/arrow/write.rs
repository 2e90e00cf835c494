//! Writing rows of values as Parquet.

use std::io::Write;
use std::sync::Arc;

use arrow_array::builder::OffsetBufferBuilder;
use arrow_array::types::Date32Type;
use arrow_array::*;
use arrow_schema::{Field, Schema};
use chrono::{NaiveTime, Timelike};
use nearhop::{KeyType, Value};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::error::refuse;
use crate::{Error, Result};

/// A writer holds a row group in memory until it is this large.
const GROUP_BYTES: usize = 64 << 20;

/// What a column of values is written as.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ColumnType {
    /// It has had only nulls so far.
    #[default]
    Unknown,
    Boolean,
    /// Integers that fit both of the next two.
    Natural,
    Signed,
    Unsigned,
    Float32,
    Float,
    Date,
    DateTime,
    Instant,
    Time,
    List(Box<ColumnType>),
    /// Strings. Where values have no type in common, they are written as text or JSON.
    Text,
}

impl ColumnType {
    /// That of an index's keys.
    pub fn of_keys(key_type: Option<KeyType>) -> Self {
        match key_type.unwrap_or_default() {
            KeyType::Unsigned => Self::Unsigned,
            KeyType::Signed => Self::Signed,
            KeyType::Text => Self::Text,
        }
    }

    /// The narrowest that holds its values and this one.
    pub fn widened(self, value: &Value) -> Self {
        use ColumnType::*;
        let own = match value {
            Value::Null => return self,
            Value::Bool(_) => Boolean,
            Value::Int(number) if *number < 0 => Signed,
            Value::Int(number) if *number > i64::MAX.into() => Unsigned,
            Value::Int(_) => Natural,
            Value::Float(_) => Float,
            Value::Date(_) => Date,
            Value::DateTime(_) => DateTime,
            Value::Instant(_) => Instant,
            Value::Time(_) => Time,
            Value::List(items) => {
                return match self {
                    Unknown => List(Box::new(items.iter().fold(Unknown, Self::widened))),
                    List(item) => List(Box::new(items.iter().fold(*item, Self::widened))),
                    _ => Text,
                };
            }
            _ => Text,
        };
        match (self, own) {
            (Unknown, own) => own,
            (held, own) if held == own => own,
            (Natural, wider @ (Signed | Unsigned | Float)) | (wider @ (Signed | Unsigned | Float), Natural) => wider,
            (Signed, Float) | (Float, Signed) => Float,
            (Date, wider @ (DateTime | Instant)) | (wider @ (DateTime | Instant), Date) => wider,
            (DateTime, Instant) | (Instant, DateTime) => Instant,
            _ => Text,
        }
    }

    /// For a type that was chosen from the first rows alone.
    fn check_range(&self, value: &Value) -> Result<()> {
        match (self, value) {
            (Self::Unsigned, Value::Int(..0)) | (Self::Signed, Value::Int(0x8000_0000_0000_0000..)) => {
                refuse!("{value} does not fit the type of integer that the rows before it have; write JSON Lines")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn array(&self, values: &[&Value]) -> ArrayRef {
        let each = || values.iter().copied();
        let integer = |value: &Value| if let Value::Int(number) = value { Some(*number) } else { None };
        let float = |value: &Value| {
            if let Value::Float(number) = value { Some(*number) } else { integer(value).map(|number| number as f64) }
        };
        match self {
            Self::Boolean => Arc::new(BooleanArray::from_iter(
                each().map(|value| (*value != Value::Null).then_some(*value == Value::Bool(true))),
            )),
            Self::Natural | Self::Signed => {
                Arc::new(Int64Array::from_iter(each().map(|value| Some(integer(value)? as i64))))
            }
            Self::Unsigned => Arc::new(UInt64Array::from_iter(each().map(|value| Some(integer(value)? as u64)))),
            Self::Float32 => Arc::new(Float32Array::from_iter(each().map(|value| Some(float(value)? as f32)))),
            Self::Float => Arc::new(Float64Array::from_iter(each().map(float))),
            Self::Date => {
                let days = |value: &Value| {
                    if let Value::Date(date) = value { Some(Date32Type::from_naive_date(*date)) } else { None }
                };
                Arc::new(Date32Array::from_iter(each().map(days)))
            }
            Self::DateTime | Self::Instant => {
                let times = TimestampMicrosecondArray::from_iter(each().map(micros));
                Arc::new(times.with_timezone_opt((*self == Self::Instant).then_some("UTC")))
            }
            Self::Time => Arc::new(Time64MicrosecondArray::from_iter(each().map(micros))),
            Self::List(item) => {
                let lists = || each().map(|value| if let Value::List(items) = value { Some(items) } else { None });
                let items = item.array(&lists().flatten().flatten().collect::<Vec<_>>());
                let mut offsets = OffsetBufferBuilder::new(values.len());
                lists().for_each(|list| offsets.push_length(list.map_or(0, Vec::len)));
                let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                Arc::new(LargeListArray::new(
                    field,
                    offsets.finish(),
                    items,
                    Some(lists().map(|list| list.is_some()).collect()),
                ))
            }
            Self::Text | Self::Unknown => Arc::new(LargeStringArray::from_iter(
                each().map(|value| (*value != Value::Null).then(|| value.to_string())),
            )),
        }
    }
}

/// Since 1970, or for a time of day since midnight.
fn micros(value: &Value) -> Option<i64> {
    Some(match value {
        Value::Date(date) => date.and_time(NaiveTime::MIN).and_utc().timestamp_micros(),
        Value::DateTime(time) => time.and_utc().timestamp_micros(),
        Value::Instant(time) => time.timestamp_micros(),
        Value::Time(time) => {
            i64::from(time.num_seconds_from_midnight()) * 1_000_000 + i64::from(time.nanosecond() / 1000)
        }
        _ => return None,
    })
}

/// Writes a Parquet file, some rows at a time.
pub struct ParquetWriter<W: Write + Send> {
    types: Vec<ColumnType>,
    schema: Arc<Schema>,
    writer: ArrowWriter<W>,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, columns: &[(String, ColumnType)]) -> Result<Self> {
        Self::with_schema(out, columns, Schema::empty(), WriterProperties::builder())
    }

    /// The fields of `schema` come first, and their arrays are given whole.
    pub(super) fn with_schema(
        out: W,
        columns: &[(String, ColumnType)],
        schema: Schema,
        properties: WriterPropertiesBuilder,
    ) -> Result<Self> {
        let field = |(name, kind): &(String, ColumnType)| Field::new(name, kind.array(&[]).data_type().clone(), true);
        let fields: Vec<_> = schema.fields.iter().cloned().chain(columns.iter().map(field).map(Arc::new)).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata));
        let properties = properties.set_compression(Compression::SNAPPY).build();
        let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties)).map_err(Error::new)?;
        Ok(Self { types: columns.iter().map(|column| column.1.clone()).collect(), schema, writer })
    }

    /// Each row has a value for each column.
    pub fn write(&mut self, rows: &[Vec<Value>]) -> Result<()> {
        self.write_after(Vec::new(), rows)
    }

    pub(super) fn write_after(&mut self, mut arrays: Vec<ArrayRef>, rows: &[Vec<Value>]) -> Result<()> {
        for (at, kind) in self.types.iter().enumerate() {
            rows.iter().try_for_each(|row| kind.check_range(&row[at]))?;
        }
        let column =
            |(at, kind): (usize, &ColumnType)| kind.array(&rows.iter().map(|row| &row[at]).collect::<Vec<_>>());
        arrays.extend(self.types.iter().enumerate().map(column));
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), arrays)?).map_err(Error::new)?;
        if self.writer.memory_size() > GROUP_BYTES {
            self.writer.flush().map_err(Error::new)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.writer.close().map(drop).map_err(Error::new)
    }
}
