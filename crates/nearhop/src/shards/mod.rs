//! One index as a folder of ordinary index files.
//!
//! A `ShardPlan` holds the steps of a build and a `Manifest` those of a search. Neither knows where a shard is:
//! `ShardBuilder` and `ShardedIndex` run them on one machine, and a cluster can run the same steps on many.

mod builder;
mod draft;
mod format;
mod hash;
mod index;
mod manifest;
mod partition;
mod plan;
mod reach;
mod regions;
mod rows;
mod scatter;
mod searchable;

pub use builder::ShardBuilder;
pub use draft::ShardDraft;
pub use index::{ShardStats, ShardedIndex};
pub use manifest::{MANIFEST, Manifest};
pub use partition::{MAX_SHARDS, Partition};
pub use plan::{BuiltShard, ShardPlan};
pub use reach::{Reach, ReachCurve};
pub use scatter::{Answer, Visit, VisitEffort};
pub use searchable::Searchable;
