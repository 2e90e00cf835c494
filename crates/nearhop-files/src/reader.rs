//! Cuts any format's rows into the same batches.

use std::path::{Path, PathBuf};

use nearhop::Metric;

use crate::input::{FileMetric, Input, UsedColumns, no_vectors};
use crate::{AttributeColumns, Error, Options, Result, Vectors, format, stream};

/// Values per batch. An index fits its codes on the first batch, so larger is more accurate and takes more memory.
const BATCH_VALUES: usize = 12 << 20;
/// Bounds the memory that the keys of short vectors take.
const BATCH_ROWS: usize = 1 << 18;
/// Values that a format decodes at once, which bounds its scratch buffers.
const STEP_VALUES: usize = 1 << 20;

/// A vector file that is read batch by batch.
pub struct Reader {
    path: PathBuf,
    input: Input,
    no_keys: bool,
    has_attributes: bool,
    rows_read: u64,
}

impl Reader {
    /// Opens a file in any supported format, or a folder of Parquet or Arrow parts. `-` is standard input.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        let name = stream::name(path);
        let input = format::open(path, options).map_err(|error| error.in_file(name))?;
        let has_attributes = options.attributes != AttributeColumns::None;
        Ok(Self { path: name.to_owned(), input, no_keys: options.no_keys, has_attributes, rows_read: 0 })
    }

    /// Which columns became the vector, the key and the attributes.
    pub fn columns(&self) -> &UsedColumns {
        &self.input.columns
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
        vectors.attributes = self.has_attributes.then(Default::default);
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
