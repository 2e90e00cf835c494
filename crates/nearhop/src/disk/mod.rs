//! An index on disk: one versioned, checksummed file, and the log of changes since. `docs/index-format.md` describes both.

mod attributes;
mod container;
mod entries;
mod entry;
mod faults;
mod format;
mod load;
mod lock;
mod log;
mod position;
mod record;
mod replace;
mod replay;
mod save;
#[cfg(all(test, unix))]
pub mod simulation;
mod spill;
mod stamp;
mod sync;
mod temporary;

pub use container::MAGIC;
pub use entry::log_change;
pub use format::{SavedCalibration, SavedSettings};
pub use load::read_alone;
pub use lock::{FileLock, IndexLock, Keeper, never_wait};
pub use log::remove_log;
pub use position::{Position, saved_settings};
pub use record::new_id;
pub use replace::{real_path, regular_file, replace_file};
pub use replay::replay;
pub use save::write_index;
pub use spill::Spill;
pub use sync::sync_folder;
pub use temporary::clear_abandoned;
