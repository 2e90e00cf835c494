//! One file's record batches, in either encoding.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::errors::ParquetError;

use crate::error::refuse;
use crate::{Error, Result, stream};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Parquet,
    /// Arrow's own, as a file (which is Feather) or as a stream.
    Ipc,
}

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

pub struct Batches {
    pub reader: Box<dyn RecordBatchReader + Send>,
    /// With every column, and the file's metadata.
    pub schema: SchemaRef,
    /// Only Parquet states them.
    pub rows: Option<u64>,
}

impl Batches {
    /// Decodes only the `wanted` columns, and Parquet so many rows at a time.
    pub fn open(path: &Path, encoding: Encoding, wanted: &dyn Fn(&str) -> bool, batch_rows: usize) -> Result<Self> {
        let positions = |schema: &SchemaRef| -> Vec<usize> {
            (0..schema.fields().len()).filter(|&at| wanted(schema.field(at).name())).collect()
        };
        if encoding == Encoding::Ipc {
            let schema = open_ipc(path, None)?.schema();
            return Ok(Self { reader: open_ipc(path, Some(positions(&schema)))?, schema, rows: None });
        }
        let file = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
        let schema = file.schema().clone();
        let rows = file.metadata().file_metadata().num_rows() as u64;
        let projection = ProjectionMask::roots(file.parquet_schema(), positions(&schema));
        let reader = file.with_projection(projection).with_batch_size(batch_rows).build()?;
        Ok(Self { reader: Box::new(reader), schema, rows: Some(rows) })
    }
}

fn open_ipc(path: &Path, projection: Option<Vec<usize>>) -> Result<Box<dyn RecordBatchReader + Send>> {
    let mut file = File::open(path)?;
    let mark = stream::head(&mut file, 4)?;
    file.rewind()?;
    Ok(match &mark[..] {
        b"ARRO" => Box::new(FileReader::try_new_buffered(file, projection)?),
        b"FEA1" => refuse!("this is version 1 of Feather; write it again with the default version"),
        [0xff, 0xff, 0xff, 0xff] => Box::new(StreamReader::try_new_buffered(file, projection)?),
        _ => refuse!("this is not an Arrow or Feather file"),
    })
}
