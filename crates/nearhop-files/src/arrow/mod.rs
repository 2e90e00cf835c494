//! Tables in Arrow's columns, which Parquet, Feather and Arrow's own files are all read into, and Parquet written from.

mod batches;
mod cells;
mod contain;
mod export;
mod folder;
mod layout;
mod pandas;
mod part;
mod table;
mod vectors;
mod write;

pub use batches::Encoding;
pub use export::export_parquet;
pub use folder::find_parts;
pub use part::PartFile;
pub use table::open;
pub use write::{ColumnType, ParquetWriter};
