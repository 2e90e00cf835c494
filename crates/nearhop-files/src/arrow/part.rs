//! One file of a table, with the columns that only its metadata and its path give.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow_schema::{DataType, SchemaRef};

use super::batches::{Batches, Encoding};
use super::contain::contain;
use super::pandas::{FrameIndex, Steps};
use crate::Result;
use crate::error::{quoted, refuse};

pub struct PartFile {
    pub path: PathBuf,
    pub encoding: Encoding,
    /// The columns that the names of its folders give, such as `day=2`.
    pub partitions: Vec<(String, Option<String>)>,
}

impl PartFile {
    pub fn new(path: &Path, encoding: Encoding) -> Self {
        Self { path: path.to_owned(), encoding, partitions: Vec::new() }
    }

    /// Names this file in an error or a panic of `read`.
    pub fn guard<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        contain(read).map_err(|error| error.in_file(&self.path))
    }

    fn count_rows(&self) -> Result<u64> {
        let Batches { reader, rows, .. } = Batches::open(&self.path, self.encoding, &|_| false, 1)?;
        rows.map_or_else(|| reader.map(|batch| Ok(batch?.num_rows() as u64)).sum(), Ok)
    }
}

/// Some rows of a part.
pub struct Rows {
    pub len: usize,
    /// How many of the part's come before them.
    pub first: u64,
    /// In the file's order.
    pub names: Vec<String>,
    pub columns: HashMap<String, ArrayRef>,
}

pub struct Part {
    batches: Batches,
    /// What is left of the latest batch.
    rest: Option<RecordBatch>,
    rows_read: u64,
    steps: Option<Steps>,
    partitions: Vec<(String, Option<String>)>,
    /// The name of its data frame's index.
    pub index: Option<String>,
}

impl Part {
    /// Row numbers that serve as an index become a column only `among_others`, where later parts may count on from them.
    pub fn open(file: &PartFile, among_others: bool, wanted: &dyn Fn(&str) -> bool, batch_rows: usize) -> Result<Self> {
        let batches = Batches::open(&file.path, file.encoding, wanted, batch_rows)?;
        let is_stored = |name: &str| batches.schema.column_with_name(name).is_some();
        let (index, steps) = match FrameIndex::of(&batches.schema) {
            Some(FrameIndex::Column(name)) => (Some(name), None),
            // A table that is cut down keeps the metadata of the whole.
            Some(FrameIndex::Range(steps))
                if (among_others || !steps.are_row_numbers())
                    && !is_stored(steps.name())
                    && steps.len() == file.count_rows()? =>
            {
                (Some(steps.name().to_owned()), Some(steps))
            }
            _ => (None, None),
        };
        let partitions = file.partitions.iter().filter(|(name, _)| wanted(name) && !is_stored(name)).cloned().collect();
        Ok(Self { batches, rest: None, rows_read: 0, steps, partitions, index })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.batches.schema
    }

    pub fn stated_rows(&self) -> Option<u64> {
        self.batches.rows
    }

    /// At least one row and at most `limit`, or None at the end.
    pub fn next(&mut self, limit: usize) -> Result<Option<Rows>> {
        let Some(rows) = self.peek(limit)? else { return Ok(None) };
        let rest = self.rest.take().filter(|batch| rows.len < batch.num_rows());
        self.rest = rest.map(|batch| batch.slice(rows.len, batch.num_rows() - rows.len));
        self.rows_read += rows.len as u64;
        Ok(Some(rows))
    }

    /// The same, which are left to be read.
    pub fn peek(&mut self, limit: usize) -> Result<Option<Rows>> {
        if self.rest.is_none() {
            let is_empty = |batch: &RecordBatch| batch.num_rows() == 0;
            self.rest = self.batches.reader.find(|batch| !batch.as_ref().is_ok_and(is_empty)).transpose()?;
        }
        let Some(batch) = &self.rest else {
            return match self.batches.rows {
                Some(rows) if rows != self.rows_read => {
                    refuse!("the Parquet file is damaged: it promises {rows} rows, and has {}", self.rows_read)
                }
                _ => Ok(None),
            };
        };
        let len = limit.min(batch.num_rows());
        let first = self.rows_read;
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let stored = fields.map(|(field, column)| (field.name().clone(), column.slice(0, len)));
        let index = self.steps.iter().map(|steps| {
            let label = |row: u64| steps.start.wrapping_add(steps.step.wrapping_mul(row as i64));
            (
                steps.name().to_owned(),
                Arc::new(Int64Array::from_iter_values((first..first + len as u64).map(label))) as _,
            )
        });
        let partitions = self.partitions.iter().map(|(name, value)| (name.clone(), repeated(value.as_deref(), len)));
        let mut rows = Rows { len, first, names: Vec::new(), columns: HashMap::new() };
        for (name, column) in stored.chain(index).chain(partitions) {
            if rows.columns.insert(name.clone(), column).is_some() {
                refuse!("more than one column is named {}", quoted(&name));
            }
            rows.names.push(name);
        }
        Ok(Some(rows))
    }
}

/// A path does not say what type a value has. It is taken for an integer if it would be written the same.
fn repeated(value: Option<&str>, len: usize) -> ArrayRef {
    let Some(text) = value else { return new_null_array(&DataType::Null, len) };
    match text.parse::<i64>() {
        Ok(number) if number.to_string() == text => Arc::new(Int64Array::from_value(number, len)),
        _ => Arc::new(StringArray::from_iter_values(std::iter::repeat_n(text, len))),
    }
}
