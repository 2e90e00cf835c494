//! The saved index: one versioned, checksummed file. `docs/index-format.md` describes it.

mod attributes;
mod container;
mod format;
mod load;
mod lock;
mod replace;
mod save;
mod sync;
mod temporary;

pub use container::MAGIC;
pub use format::{SavedCalibration, SavedSettings};
pub use load::read_index;
pub use lock::FileLock;
pub use replace::{follow_links, replace_file};
pub use save::write_index;
pub use sync::sync_folder;
