//! One leaf column of a row group.
//!
//! Parquet flattens lists and marks each entry with two levels. Repetition level 0 starts a row, and a definition
//! level below the column's highest stands for a null or an empty list, which has no stored value.

use half::f16;
use nearhop::Key;
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::columns::{signed_key, text_key};
use crate::error::{quoted, refuse};
use crate::input::check_length;
use crate::{Error, Place, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// A flat list of numbers.
    List,
    Integer,
    Text,
    OtherScalar,
    OtherList,
}

impl Content {
    pub fn of(leaf: &ColumnDescriptor) -> Self {
        use ConvertedType::*;
        let plain = matches!(leaf.logical_type_ref(), None | Some(LogicalType::Integer { .. }))
            && matches!(
                leaf.converted_type(),
                NONE | INT_8 | INT_16 | INT_32 | INT_64 | UINT_8 | UINT_16 | UINT_32 | UINT_64
            );
        let integer = plain && matches!(leaf.physical_type(), Type::INT32 | Type::INT64);
        let float = matches!(leaf.physical_type(), Type::FLOAT | Type::DOUBLE)
            || matches!(leaf.logical_type_ref(), Some(LogicalType::Float16));
        match leaf.max_rep_level() {
            0 if integer => Self::Integer,
            0 if leaf.physical_type() == Type::BYTE_ARRAY => Self::Text,
            0 if matches!(leaf.logical_type_ref(), Some(LogicalType::Uuid)) => Self::Text,
            0 => Self::OtherScalar,
            1 if integer || float => Self::List,
            _ => Self::OtherList,
        }
    }
}

/// The column's name as users know it, without the levels that writers wrap a list's elements in.
pub fn name(leaf: &ColumnDescriptor) -> String {
    let path = leaf.path().string();
    let wrappers = [".list.element", ".list.item", ".bag.array_element", ".bag.array", ".array"];
    let unwrapped = wrappers.iter().find_map(|wrapper| path.strip_suffix(wrapper));
    unwrapped.filter(|_| leaf.max_rep_level() > 0).unwrap_or(&path).to_owned()
}

pub struct Column {
    leaf: ColumnDescPtr,
    reader: ColumnReader,
    levels: Levels,
}

#[derive(Default)]
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

impl Levels {
    /// Reads the stored values of exactly `rows` rows, and keeps their levels.
    fn read<T: DataType>(&mut self, reader: &mut ColumnReaderImpl<T>, rows: usize) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(self.definition.len());
        self.definition.clear();
        self.repetition.clear();
        let (read, ..) =
            reader.read_records(rows, Some(&mut self.definition), Some(&mut self.repetition), &mut values)?;
        if read != rows {
            refuse!("the Parquet file is damaged: a column is shorter than its row group");
        }
        Ok(values)
    }
}

impl Column {
    pub fn open(group: &dyn RowGroupReader, leaf: usize) -> Result<Self> {
        let reader = group.get_column_reader(leaf)?;
        Ok(Self { leaf: group.metadata().column(leaf).column_descr_ptr(), reader, levels: Levels::default() })
    }

    pub fn content(&self) -> Content {
        Content::of(&self.leaf)
    }

    /// Unsigned integers are stored in the signed type of their width.
    fn is_unsigned(&self) -> bool {
        matches!(self.leaf.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64)
    }

    /// Consumes the first row to tell its length.
    pub fn first_length(&mut self) -> Result<usize> {
        self.read_numbers(1, &mut Vec::new())?;
        self.check_present(&self.levels.definition).map_err(|error| error.at(Place::Row(0)))?;
        Ok(self.levels.definition.len())
    }

    pub fn read_vectors(&mut self, first_row: u64, rows: usize, dim: usize, out: &mut Vec<f32>) -> Result<()> {
        let before = out.len();
        self.read_numbers(rows, out)?;
        let Levels { definition, repetition } = &self.levels;
        // With `rows` rows read, this many values and a start at every multiple of `dim`, no row can be bad.
        if out.len() - before == rows * dim
            && repetition.len() == rows * dim
            && repetition.iter().step_by(dim).all(|&level| level == 0)
        {
            return Ok(());
        }
        let mut rest = &definition[..];
        for (row, entries) in (first_row..).zip(repetition.chunk_by(|_, &next| next != 0)) {
            let Some(levels) = rest.split_off(..entries.len()) else { break };
            let checked = self.check_present(levels).and_then(|()| check_length(levels.len(), dim));
            checked.map_err(|error| error.at(Place::Row(row)))?;
        }
        refuse!("the Parquet file is damaged: a column's levels do not match its values")
    }

    fn check_present(&self, definition: &[i16]) -> Result<()> {
        match definition.iter().position(|&level| level < self.leaf.max_def_level()) {
            None => Ok(()),
            Some(_) if definition.len() == 1 => refuse!("the vector is null or empty"),
            Some(position) => refuse!("value {position} of the vector is null"),
        }
    }

    fn read_numbers(&mut self, rows: usize, out: &mut Vec<f32>) -> Result<()> {
        let unsigned = self.is_unsigned();
        let levels = &mut self.levels;
        match &mut self.reader {
            ColumnReader::FloatColumnReader(reader) => out.extend(levels.read(reader, rows)?),
            ColumnReader::DoubleColumnReader(reader) => {
                out.extend(levels.read(reader, rows)?.iter().map(|&x| x as f32))
            }
            ColumnReader::Int32ColumnReader(reader) => {
                out.extend(
                    levels.read(reader, rows)?.iter().map(|&x| if unsigned { x as u32 as f32 } else { x as f32 }),
                );
            }
            ColumnReader::Int64ColumnReader(reader) => {
                out.extend(
                    levels.read(reader, rows)?.iter().map(|&x| if unsigned { x as u64 as f32 } else { x as f32 }),
                );
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                let halves = levels.read(reader, rows)?;
                out.extend(
                    halves.iter().filter_map(|x| Some(f16::from_le_bytes(*x.data().first_chunk()?).to_f32_const())),
                );
            }
            _ => refuse!("the column {} does not hold numbers", quoted(&name(&self.leaf))),
        }
        Ok(())
    }

    pub fn read_keys(&mut self, first_row: u64, rows: usize, out: &mut Vec<Key>) -> Result<()> {
        let unsigned = self.is_unsigned();
        let content = self.content();
        let levels = &mut self.levels;
        let keys: Vec<Result<Key>> = match (&mut self.reader, content) {
            (ColumnReader::Int32ColumnReader(reader), Content::Integer) => {
                let key = |x: i32| signed_key(if unsigned { (x as u32).into() } else { x.into() });
                levels.read(reader, rows)?.into_iter().map(key).collect()
            }
            (ColumnReader::Int64ColumnReader(reader), Content::Integer) => {
                let key = |x: i64| if unsigned { Ok(Key::Int(x as u64)) } else { signed_key(x) };
                levels.read(reader, rows)?.into_iter().map(key).collect()
            }
            (ColumnReader::ByteArrayColumnReader(reader), Content::Text) => {
                levels.read(reader, rows)?.iter().map(|x| text_key(x.data())).collect()
            }
            (ColumnReader::FixedLenByteArrayColumnReader(reader), Content::Text) => {
                levels.read(reader, rows)?.iter().map(|x| Ok(uuid(x.data()).into())).collect()
            }
            _ => refuse!(
                "the keys in {} are neither integers nor text; pass --key-column or --no-keys",
                quoted(&name(&self.leaf))
            ),
        };
        if keys.len() != rows {
            let null = self.levels.definition.iter().take_while(|&&level| level == self.leaf.max_def_level()).count();
            return Err(Error::new("the key is null").at(Place::Row(first_row + null as u64)));
        }
        for (row, key) in (first_row..).zip(keys) {
            out.push(key.map_err(|error| error.at(Place::Row(row)))?);
        }
        Ok(())
    }
}

fn uuid(bytes: &[u8]) -> String {
    let digits = |(i, byte)| format!("{}{byte:02x}", if matches!(i, 4 | 6 | 8 | 10) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}
