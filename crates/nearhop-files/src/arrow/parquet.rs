//! Parquet, in one file or a folder of parts.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;

use super::contain::contain;
use super::layout::Layout;
use crate::error::refuse;
use crate::input::{Input, Source, no_vectors};
use crate::{Error, Options, Result, Vectors};

/// The values that are decoded at a time, which stay in cache.
const BATCH_VALUES: usize = 1 << 16;

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::new(format!("it is damaged, or cannot be read ({error})"))
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::new(format!("it cannot be read as Parquet ({error})"))
    }
}

pub(crate) fn open(path: &Path, options: &Options, is_part: fn(&Path) -> bool) -> Result<Input> {
    let mut paths = Vec::new();
    if path.is_dir() {
        find_parts(path, is_part, &mut paths)?;
        if paths.is_empty() {
            refuse!("the folder has no Parquet files in it");
        }
        paths.sort();
    } else {
        paths.push(path.to_owned());
    }

    // Looking at every part now refuses an odd one before the build, not at its end.
    let mut first: Option<Shape> = None;
    let mut rows = 0u64;
    for path in &paths {
        let mut part = Part::open(path, options, 1)?;
        rows = rows.saturating_add(part.rows);
        let Some(shape) = contain(|| part.shape()).map_err(|error| error.in_file(path))? else { continue };
        let first = first.get_or_insert_with(|| shape.clone());
        if shape != *first {
            return Err(Error::new(format!("it has {shape}, but the first part has {first}")).in_file(path));
        }
    }
    let dim = first.ok_or_else(no_vectors)?.dim;
    Input::new(dim as u64, rows, Parts { paths: paths.into_iter(), options: options.clone(), current: None })
}

/// Walks partition folders too. Writers mark their bookkeeping, such as `_SUCCESS`, with a leading `_` or `.`.
fn find_parts(folder: &Path, is_part: fn(&Path) -> bool, parts: &mut Vec<PathBuf>) -> Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if matches!(entry.file_name().as_encoded_bytes(), [b'_' | b'.', ..]) {
            continue;
        }
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            find_parts(&path, is_part, parts)?;
        } else if is_part(&path) {
            parts.push(path);
        }
    }
    Ok(())
}

/// What the parts of a folder must agree on.
#[derive(Clone, PartialEq)]
struct Shape {
    dim: usize,
    text_keys: Option<bool>,
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let keys = match self.text_keys {
            None => "no",
            Some(true) => "text",
            Some(false) => "integer",
        };
        write!(f, "{} dimensions and {keys} keys", self.dim)
    }
}

struct Parts {
    paths: std::vec::IntoIter<PathBuf>,
    options: Options,
    current: Option<Part>,
}

impl Source for Parts {
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<()> {
        loop {
            if let Some(part) = &mut self.current
                && contain(|| part.read(limit, into)).map_err(|error| error.in_file(&part.path))? > 0
            {
                return Ok(());
            }
            let Some(path) = self.paths.next() else { return Ok(()) };
            self.current = Some(Part::open(&path, &self.options, BATCH_VALUES.div_ceil(into.dim))?);
        }
    }
}

struct Part {
    path: PathBuf,
    layout: Layout,
    batches: ParquetRecordBatchReader,
    /// What is left of the latest batch.
    rest: Option<RecordBatch>,
    rows: u64,
    rows_read: u64,
}

impl Part {
    fn open(path: &Path, options: &Options, batch_rows: usize) -> Result<Self> {
        let open = || {
            let file = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
            let layout = Layout::find(file.schema(), options)?;
            let used = file.schema().fields().iter().enumerate().filter(|(_, field)| layout.uses(field.name()));
            let projection = ProjectionMask::roots(file.parquet_schema(), used.map(|(root, _)| root));
            let rows = file.metadata().file_metadata().num_rows() as u64;
            let batches = file.with_projection(projection).with_batch_size(batch_rows).build()?;
            Ok(Self { path: path.to_owned(), layout, batches, rest: None, rows, rows_read: 0 })
        };
        contain(open).map_err(|error| error.in_file(path))
    }

    /// `None` for a part without rows.
    fn shape(&mut self) -> Result<Option<Shape>> {
        let shape = self.batches.next().map(|batch| self.layout.shape(&batch?)).transpose()?;
        Ok(shape.map(|(dim, text_keys)| Shape { dim, text_keys }))
    }

    /// Returns the number of rows read.
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<usize> {
        let Some(batch) = self.rest.take().map(Ok).or_else(|| self.batches.next()).transpose()? else {
            if self.rows_read != self.rows {
                refuse!("the Parquet file is damaged: it promises {} rows, and has {}", self.rows, self.rows_read);
            }
            return Ok(0);
        };
        let rows = limit.min(batch.num_rows());
        self.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        self.layout.read(&batch.slice(0, rows), self.rows_read, into)?;
        self.rows_read += rows as u64;
        Ok(rows)
    }
}
