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
//! Start at [`Index`]. [`Settings`] says how one is made, and [`Search`] how it is searched.
#![warn(missing_docs)]

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("nearhop needs a little-endian, 64-bit target");

mod base;
mod codes;
mod disk;
mod filter;
mod graph;
mod hnsw;
mod index;
mod memory;
mod recall;
mod search;
mod shards;
mod simd;
mod state;
mod store;

pub use base::{
    Design, Error, Key, MAX_DIM, MAX_EF, MAX_M, MAX_VALUE, MAX_VECTORS, Metric, Progress, Result, Rule, Settings,
    Storage,
};
pub use disk::replace_file;
pub use filter::{Filter, KeySet};
pub use index::{Add, CodeStats, Index, LayerStats, Memory, Stats, StorageLoss, Topology, TopologyNode};
pub use recall::{Evaluation, ObservedRecall};
pub use search::{Effort, Found, Neighbours, Search, Work};
pub use shards::*;
pub use simd::instruction_set;
pub use state::{Curve, Point};
