//! A fast HNSW nearest-neighbour index that meets the recall you ask for.
//!
//! There is no capacity to declare, no training step and no `ef` to guess: the index audits the queries that it is
//! sent, and each search does as much work as its recall target needs.
//!
//! ```
//! use nearhop::{Index, Key, Metric};
//!
//! let index = Index::new(2, Metric::L2)?;
//! index.add(&[0.0, 0.0, 3.0, 4.0, 10.0, 0.0])?; // three rows, with the keys 0, 1 and 2
//!
//! let found = index.search(&[3.0, 3.0], 2)?;
//! assert_eq!(found.keys, [Key::Int(1), Key::Int(0)]);
//! assert_eq!(found.distances[0], 1.0);
//!
//! index.remove(&[Key::Int(1)])?;
//! assert_eq!(index.search(&[3.0, 3.0], 1)?.keys, [Key::Int(0)]);
//! # Ok::<(), nearhop::Error>(())
//! ```
//!
//! Start at [`Index`]. [`Settings`] says how one is made, and [`Search`] how it is searched. [`Index::open_with`] keeps one
//! on disk.
#![warn(missing_docs)]

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("nearhop needs a little-endian, 64-bit target");

mod attributes;
mod base;
mod codes;
mod disk;
mod filter;
mod graph;
mod hnsw;
mod index;
mod joins;
mod memory;
mod recall;
mod search;
mod shards;
mod simd;
mod state;
mod store;
mod write;

pub use attributes::{AttributeTable, Attributes, Value};
pub use base::{Error, Key, KeyType, Metric, Progress, Result, Settings, Storage};
pub use filter::{Condition, Filter, KeySet};
pub use index::{Add, Index, Open, Stats};
pub use joins::Pairs;
pub use recall::Evaluation;
pub use search::{Effort, Neighbours, Search};
pub use shards::{Manifest, Partition, ShardBuilder, ShardedIndex};

/// The types of dates and times in a [`Value`].
pub use chrono;

/// The largest sizes that an index takes.
pub mod limits {
    pub use crate::base::{
        MAX_ATTRIBUTE_BYTES, MAX_COMPARISONS, MAX_DEPTH, MAX_DIM, MAX_EF, MAX_M, MAX_NAME_BYTES, MAX_NAMES,
        MAX_OPERANDS, MAX_VALUE, MAX_VECTORS,
    };
    pub use crate::shards::MAX_SHARDS;
}

/// The parts of [`Stats`], and the other figures that describe an index or a search.
pub mod stats {
    pub use crate::index::{CodeStats, LayerStats, Memory, StorageLoss, Topology, TopologyNode};
    pub use crate::recall::ObservedRecall;
    pub use crate::search::Work;
    pub use crate::shards::{Reach, ReachCurve, ShardStats};
    pub use crate::simd::instruction_set;
    pub use crate::state::{Curve, Point};
}

/// What nearhop's other crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::base::{Design, Phase, Rule, record_phases, require_memory, require_text_key, reserve, table_bytes};
    pub use crate::disk::{IndexLock, MAGIC, replace_file, saved_settings};
    pub use crate::index::{Adder, Transaction};
    pub use crate::memory::CommandAllocator;
    pub use crate::search::Found;
    pub use crate::shards::{Answer, BuiltShard, MANIFEST, Searchable, ShardDraft, ShardPlan, Visit, VisitEffort};
}
