//! The saved index: one versioned, checksummed file. `docs/index-format.md` describes it.

mod container;
mod description;
mod load;
mod replace;
mod save;

pub use load::read_index;
pub use replace::replace_file;
pub use save::write_index;
