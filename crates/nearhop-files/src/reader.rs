//! Cuts any format's rows into the same batches.

use std::path::{Path, PathBuf};

use nearhop::{MAX_DIM, Metric};

use crate::error::refuse;
use crate::{Error, Result, Vectors, format};

/// Values per batch. An index fits its codes on the first batch, so larger is more accurate and takes more memory.
const BATCH_VALUES: usize = 12 << 20;
/// Bounds the memory that the keys of short vectors take.
const BATCH_ROWS: usize = 1 << 18;
/// Values that a format decodes at once, which bounds its scratch buffers.
const STEP_VALUES: usize = 1 << 20;

/// What to read from a file that holds more than one matrix. The default works it out.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The column, field, dataset or tensor that holds the vectors.
    pub column: Option<String>,
    /// The one that holds the keys.
    pub key_column: Option<String>,
    /// Leaves the keys unread.
    pub no_keys: bool,
    /// Whether a text table has a header row.
    pub header: Option<bool>,
    /// Reads a benchmark file's queries (`test`) in place of its vectors (`train`).
    pub queries: bool,
}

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

/// A file whose layout is known and whose rows are still to be read.
pub(crate) struct Input {
    pub dim: usize,
    pub expected_rows: u64,
    pub metric: FileMetric,
    pub notes: Vec<String>,
    source: Box<dyn Source>,
}

impl Input {
    pub fn new(dim: u64, expected_rows: u64, source: impl Source + 'static) -> Result<Self> {
        let dim = check_dim(dim)?;
        Ok(Self { dim, expected_rows, metric: FileMetric::Unstated, notes: Vec::new(), source: Box::new(source) })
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

/// A vector file that is read batch by batch.
pub struct Reader {
    path: PathBuf,
    input: Input,
    no_keys: bool,
    rows_read: u64,
}

impl Reader {
    /// Opens a file in any supported format, or a folder of Parquet parts.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        let input = format::open(path, options).map_err(|error| error.in_file(path))?;
        Ok(Self { path: path.to_owned(), input, no_keys: options.no_keys, rows_read: 0 })
    }

    pub fn dim(&self) -> usize {
        self.input.dim
    }

    /// The number of rows, for a progress bar: an estimate for text, and deleted items count in an hnswlib file.
    pub fn expected_rows(&self) -> u64 {
        self.input.expected_rows
    }

    /// What was passed over or had to be guessed, in sentences for the user.
    pub fn notes(&self) -> &[String] {
        &self.input.notes
    }

    /// The metric to index these vectors with: the one requested, else the file's, else cosine.
    ///
    /// Fails if none is requested for a file whose own metric is unrecorded (hnswlib) or unsupported.
    pub fn metric(&self, requested: Option<Metric>) -> Result<Metric> {
        match (requested, &self.input.metric) {
            (Some(metric), _) | (None, &FileMetric::Stated(metric)) => Ok(metric),
            (None, FileMetric::Unstated) => Ok(Metric::Cosine),
            (None, FileMetric::Unknown(reason)) => {
                Err(Error::new(format!("{reason}; pass --metric l2, cosine or ip")).in_file(&self.path))
            }
        }
    }

    /// The next rows. Their number depends on the dimension alone, until the file ends.
    pub fn next_batch(&mut self) -> Result<Option<Vectors>> {
        self.next_batch_of(0)
    }

    /// The same, but at least `rows` of them, for a caller that has the memory.
    pub fn next_batch_of(&mut self, rows: usize) -> Result<Option<Vectors>> {
        let batch = self.take((BATCH_VALUES / self.dim()).min(BATCH_ROWS).max(rows))?;
        Ok((!batch.is_empty()).then_some(batch))
    }

    /// The next `rows` rows, or all that are left. A file without any vector is an error.
    pub fn take(&mut self, rows: usize) -> Result<Vectors> {
        let dim = self.dim();
        let mut vectors = Vectors::new(&self.path, dim, self.rows_read);
        vectors.values.reserve(rows.saturating_mul(dim).min(BATCH_VALUES));
        while vectors.len() < rows {
            let before = vectors.len();
            let limit = (rows - before).min(STEP_VALUES / dim);
            self.input.source.read(limit, &mut vectors).map_err(|error| error.in_file(&self.path))?;
            if vectors.len() == before {
                break;
            }
        }
        self.rows_read += vectors.len() as u64;
        if self.rows_read == 0 && rows > 0 {
            return Err(no_vectors().in_file(&self.path));
        }
        if self.no_keys {
            vectors.keys = None;
        }
        Ok(vectors)
    }
}

/// Reads a whole file into memory.
pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Vectors> {
    Reader::open(path, options)?.take(usize::MAX)
}
