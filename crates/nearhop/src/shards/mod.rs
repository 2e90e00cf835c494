//! One index as a folder of ordinary index files.
//!
//! A [`ShardPlan`] holds the steps of a build and a [`Manifest`] those of a search. Neither knows where a shard is:
//! [`ShardBuilder`] and [`ShardedIndex`] run them on one machine, and a cluster can run the same steps on many.

mod builder;
mod draft;
mod index;
mod manifest;
mod plan;
mod reach;
mod regions;
mod rows;
mod scatter;
mod searchable;

pub use builder::ShardBuilder;
pub use draft::ShardDraft;
pub use index::{ShardStats, ShardedIndex};
pub use manifest::Manifest;
pub use plan::{BuiltShard, MAX_SHARDS, Partition, ShardPlan};
pub use reach::{Reach, ReachCurve};
pub use scatter::{Answer, Visit, VisitEffort};
pub use searchable::Searchable;

/// A hash that is the same on every machine and in every release: FNV-1a, then SplitMix64's finaliser.
fn stable_hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325, step);
    let hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ (hash >> 31)
}
