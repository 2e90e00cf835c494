//! Tables in Arrow's columns, which Parquet is read into and written from.

mod cells;
mod contain;
mod layout;
pub mod parquet;
mod vectors;
mod write;

pub use write::{ColumnType, ParquetWriter};
