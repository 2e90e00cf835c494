use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::hash::stable_hash;
use crate::base::{Error, Key, Result};

/// The most shards in a folder.
pub const MAX_SHARDS: usize = 1024;

/// What decides the shard of a vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Partition {
    /// Its key. Every query visits every shard.
    #[default]
    Hash,
    /// Where it lies. A query visits only as many shards as its recall needs.
    Region,
}

impl fmt::Display for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(if *self == Self::Hash { "hash" } else { "region" })
    }
}

impl FromStr for Partition {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Hash, Self::Region].into_iter().find(|one| one.to_string().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Error::Invalid(format!("partition must be one of hash, region, not {name:?}")))
    }
}

/// The shard of a key under [`Partition::Hash`].
pub fn shard_of(key: &Key, shards: usize) -> usize {
    let hash = match key {
        Key::Int(key) => stable_hash(&key.to_le_bytes()),
        Key::Text(key) => stable_hash(key.as_bytes()),
    };
    (hash % shards as u64) as usize
}
