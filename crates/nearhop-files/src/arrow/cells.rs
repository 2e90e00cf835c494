//! One cell of a column, as a value or as a key.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, NaiveTime, TimeDelta};
use nearhop::{Key, Value};

use crate::cell::as_key;
use crate::error::refuse;
use crate::{Error, Result};

const UUID_BYTES: i32 = 16;

pub fn value(column: &dyn Array, row: usize) -> Result<Value> {
    fn at<T: ArrowPrimitiveType>(column: &dyn Array, row: usize) -> T::Native {
        column.as_primitive::<T>().value(row)
    }
    if column.is_null(row) {
        return Ok(Value::Null);
    }
    let out_of_range = || Error::new("the date is out of range");
    let list =
        |items: &dyn Array| (0..items.len()).map(|item| value(items, item)).collect::<Result<_>>().map(Value::List);
    Ok(downcast_integer_array!(
        column => column.value(row).into(),
        DataType::Null => Value::Null,
        DataType::Boolean => column.as_boolean().value(row).into(),
        DataType::Float16 => Value::from(at::<Float16Type>(column, row).to_f32()),
        DataType::Float32 => Value::from(at::<Float32Type>(column, row)),
        DataType::Float64 => at::<Float64Type>(column, row).into(),
        DataType::Decimal32(_, scale) => decimal(at::<Decimal32Type>(column, row).into(), *scale),
        DataType::Decimal64(_, scale) => decimal(at::<Decimal64Type>(column, row).into(), *scale),
        DataType::Decimal128(_, scale) => decimal(at::<Decimal128Type>(column, row), *scale),
        DataType::Utf8 => column.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => column.as_string::<i64>().value(row).into(),
        DataType::Utf8View => column.as_string_view().value(row).into(),
        DataType::Binary => text(column.as_binary::<i32>().value(row))?,
        DataType::LargeBinary => text(column.as_binary::<i64>().value(row))?,
        DataType::BinaryView => text(column.as_binary_view().value(row))?,
        DataType::FixedSizeBinary(UUID_BYTES) => uuid(column.as_fixed_size_binary().value(row)).into(),
        DataType::Date32 => column.as_primitive::<Date32Type>().value_as_date(row).ok_or_else(out_of_range)?.into(),
        DataType::Date64 => column.as_primitive::<Date64Type>().value_as_date(row).ok_or_else(out_of_range)?.into(),
        DataType::Timestamp(unit, zone) => {
            let time = match unit {
                TimeUnit::Second => DateTime::from_timestamp(at::<TimestampSecondType>(column, row), 0),
                TimeUnit::Millisecond => DateTime::from_timestamp_millis(at::<TimestampMillisecondType>(column, row)),
                TimeUnit::Microsecond => DateTime::from_timestamp_micros(at::<TimestampMicrosecondType>(column, row)),
                TimeUnit::Nanosecond => Some(DateTime::from_timestamp_nanos(at::<TimestampNanosecondType>(column, row))),
            };
            let time = time.ok_or_else(out_of_range)?;
            if zone.is_some() { time.into() } else { time.naive_utc().into() }
        }
        DataType::Time32(TimeUnit::Second) => time(TimeDelta::seconds(at::<Time32SecondType>(column, row).into())),
        DataType::Time32(_) => time(TimeDelta::milliseconds(at::<Time32MillisecondType>(column, row).into())),
        DataType::Time64(TimeUnit::Microsecond) => time(TimeDelta::microseconds(at::<Time64MicrosecondType>(column, row))),
        DataType::Time64(_) => time(TimeDelta::nanoseconds(at::<Time64NanosecondType>(column, row))),
        DataType::List(_) => list(&column.as_list::<i32>().value(row))?,
        DataType::LargeList(_) => list(&column.as_list::<i64>().value(row))?,
        DataType::FixedSizeList(..) => list(&column.as_fixed_size_list().value(row))?,
        DataType::Struct(fields) => {
            let members = fields.iter().zip(column.as_struct().columns());
            Value::Object(members.map(|(field, column)| Ok((field.name().clone(), value(column, row)?))).collect::<Result<_>>()?)
        }
        DataType::Map(..) => {
            let entries = column.as_map().value(row);
            let member = |at| Ok((value(entries.column(0), at)?.to_string(), value(entries.column(1), at)?));
            Value::Object((0..entries.len()).map(member).collect::<Result<_>>()?)
        }
        DataType::Dictionary(..) => downcast_dictionary_array!(
            column => column.key(row).map_or(Ok(Value::Null), |code| value(column.values(), code))?,
            other => refuse!("a value of type {other} cannot be stored")
        ),
        other => refuse!("a value of type {other} cannot be stored")
    ))
}

pub fn key(column: &dyn Array, row: usize) -> Result<Key> {
    match value(column, row)? {
        Value::Null => refuse!("the key is null"),
        Value::Text(text) => Ok(text.into()),
        other => as_key(&other),
    }
}

fn decimal(digits: i128, scale: i8) -> Value {
    let fits = (i64::MIN.into()..=u64::MAX.into()).contains(&digits);
    if scale == 0 && fits {
        Value::Int(digits)
    } else {
        format!("{digits}e{}", -i32::from(scale)).parse::<f64>().ok().into()
    }
}

fn time(since_midnight: TimeDelta) -> Value {
    (NaiveTime::MIN + since_midnight).into()
}

/// Some writers do not mark their strings as such.
fn text(bytes: &[u8]) -> Result<Value> {
    str::from_utf8(bytes).map(Value::from).map_err(|_| Error::new("the value is bytes that are not UTF-8 text"))
}

fn uuid(bytes: &[u8]) -> String {
    let digits = |(i, byte)| format!("{}{byte:02x}", if matches!(i, 4 | 6 | 8 | 10) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}
