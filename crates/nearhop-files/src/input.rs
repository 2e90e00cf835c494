//! What each format hands to the reader.

use nearhop::Metric;
use nearhop::limits::MAX_DIM;
use serde::Serialize;

use crate::error::refuse;
use crate::{Error, Result, Vectors};

/// One format's rows, in order.
pub(crate) trait Source: Send {
    /// Appends at most `limit` rows, and none only at the end of the file.
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<()>;
}

pub(crate) enum FileMetric {
    Unstated,
    Stated(Metric),
    /// The vectors were meant for some metric, so a default could be wrong. Says why it is not known.
    Unknown(String),
}

/// Where a file's rows are taken from, in a format that has names.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct UsedColumns {
    /// One name, or for a column per dimension `first:last`.
    pub vector: Option<String>,
    pub key: Option<String>,
    /// In JSON, those that the first rows have.
    pub attributes: Vec<String>,
}

/// A file whose layout is known and whose rows are still to be read.
pub(crate) struct Input {
    pub dim: usize,
    pub expected_rows: u64,
    pub metric: FileMetric,
    pub columns: UsedColumns,
    pub notes: Vec<String>,
    pub source: Box<dyn Source>,
}

impl Input {
    pub fn new(dim: u64, expected_rows: u64, source: impl Source + 'static) -> Result<Self> {
        let dim = check_dim(dim)?;
        Ok(Self {
            dim,
            expected_rows,
            metric: FileMetric::Unstated,
            columns: UsedColumns::default(),
            notes: Vec::new(),
            source: Box::new(source),
        })
    }
}

pub(crate) fn check_dim(dim: u64) -> Result<usize> {
    if dim == 0 || dim > MAX_DIM as u64 {
        refuse!("the vectors have {dim} dimensions, and an index takes 1 to {MAX_DIM}");
    }
    Ok(dim as usize)
}

/// Checks a row of a format in which each row has a length of its own.
pub(crate) fn check_length(length: usize, dim: usize) -> Result<()> {
    if length != dim {
        refuse!("the vector's length is {length}, but the first one's is {dim}");
    }
    Ok(())
}

pub(crate) fn no_vectors() -> Error {
    Error::new("there are no vectors in it")
}

pub(crate) fn sparse() -> Error {
    Error::new("the vector is sparse, and an index takes dense ones; in Spark, convert them with vector_to_array")
}
