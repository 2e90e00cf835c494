//! Streams vectors, keys and attributes out of the files that people keep them in, and writes a few formats.
//!
//! Every format arrives in the same batches, so the same numbers build the same index whatever holds them.
//!
//! ```no_run
//! use nearhop::{Add, Index};
//! use nearhop_files::{Options, Reader};
//!
//! let mut reader = Reader::open("embeddings.parquet", &Options::default())?;
//! let index = Index::new(reader.dim(), reader.metric(None)?)?;
//! while let Some(batch) = reader.next_batch()? {
//!     let options = Add { keys: batch.keys.as_deref(), ..Add::default() };
//!     index.add_with(&batch.values, options).map_err(|error| batch.explain(error))?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrow;
mod benchmark;
mod binary;
mod cell;
mod columns;
mod error;
mod format;
pub mod hnswlib;
mod input;
mod options;
mod reader;
mod stream;
mod text;
mod vectors;

pub use arrow::{ColumnType, ParquetWriter, export_parquet};
pub use benchmark::{Benchmark, read_benchmark};
pub use binary::hdf5::Truth;
pub use binary::npy::NpyWriter;
pub use columns::names::key_column;
pub use error::{Error, Place, Result};
pub use format::{OutputFormat, output_format};
pub use input::UsedColumns;
pub use options::{AttributeColumns, Options};
pub use reader::{Reader, read};
pub use text::{parse_key, read_lines};
pub use vectors::Vectors;
