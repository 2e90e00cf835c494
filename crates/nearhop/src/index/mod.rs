//! The public index, and all locking between threads.

mod add;
mod derived;
mod files;
mod handle;
mod lock;
mod measure;
mod notes;
mod refit;
mod round;
mod search;
mod stats;
mod write;

pub use add::Add;
pub use handle::Index;
pub use stats::{CodeStats, LayerStats, Memory, Stats, StorageLoss, Topology, TopologyNode};
