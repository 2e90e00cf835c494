//! The public index, and all locking between threads.

mod add;
mod attributes;
mod callers;
mod files;
mod gate;
mod handle;
mod inspect;
mod knn_graph;
mod lock;
mod measure;
mod merge;
mod remove;
mod search;
mod searcher;
mod stats;
mod writer;

pub use add::Add;
pub use attributes::check_names;
pub use handle::Index;
pub use inspect::{Topology, TopologyNode};
pub use stats::{CodeStats, LayerStats, Memory, Stats, StorageLoss};
