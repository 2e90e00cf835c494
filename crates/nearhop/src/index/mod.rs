//! The public index, and all locking between threads and processes.

mod add;
mod attributes;
mod backing;
mod calibrate;
mod callers;
mod checkpoint;
mod commit;
#[cfg(all(test, unix))]
mod crash_tests;
mod draft;
mod draft_commit;
mod draft_reads;
mod files;
mod follow;
mod gate;
mod handle;
mod inspect;
mod knn_graph;
mod lock;
mod measure;
mod merge;
mod open;
mod origins;
mod permit;
mod read;
mod remove;
mod search;
mod searcher;
mod stats;
mod transaction;
mod writer;

pub use add::{Add, Adder};
pub use attributes::check_names;
pub use backing::Open;
pub use handle::Index;
pub use inspect::{Topology, TopologyNode};
pub use stats::{CodeStats, LayerStats, Memory, Stats, StorageLoss};
pub use transaction::Transaction;
