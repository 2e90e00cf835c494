use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

/// Finds the node that already holds a vector, by a hash of its stored bytes.
#[derive(Default)]
pub struct Copies {
    /// A hash and a node. With the hash at hand, growing the table reads no vector.
    table: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Copies {
    pub fn hash(&self, bytes: &[u8]) -> u32 {
        self.hasher.hash_one(bytes) as u32
    }

    pub fn find(&self, hash: u32, mut holds_it: impl FnMut(u32) -> bool) -> Option<u32> {
        self.table.find(spread(hash), |&(other, node)| other == hash && holds_it(node)).map(|&(_, node)| node)
    }

    pub fn reserve(&mut self, more: usize) {
        self.table.reserve(more, |&(hash, _)| spread(hash));
    }

    pub fn insert(&mut self, hash: u32, node: u32) {
        self.table.insert_unique(spread(hash), (hash, node), |&(hash, _)| spread(hash));
    }

    pub fn remove(&mut self, hash: u32, node: u32) {
        if let Ok(entry) = self.table.find_entry(spread(hash), |&found| found == (hash, node)) {
            entry.remove();
        }
    }
}
