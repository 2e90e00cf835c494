use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::hash::stable_hash;
use crate::base::{Error, Key};

/// The most shards in a folder.
pub const MAX_SHARDS: usize = 1024;

/// What decides the shard of a vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = Error, parse_err_fn = unknown_partition)]
#[non_exhaustive]
pub enum Partition {
    /// Its key. Every query visits every shard.
    #[default]
    Hash,
    /// Where it lies. A query visits only as many shards as its recall needs.
    Region,
}

fn unknown_partition(name: &str) -> Error {
    Error::not_one_of("partition", Partition::VARIANTS, name)
}

/// The shard of a key under [`Partition::Hash`].
pub fn shard_of(key: &Key, shards: usize) -> usize {
    let hash = match key {
        Key::Negative(key) => stable_hash(&key.to_le_bytes()),
        Key::Int(key) => stable_hash(&key.to_le_bytes()),
        Key::Text(key) => stable_hash(key.as_bytes()),
    };
    (hash % shards as u64) as usize
}
