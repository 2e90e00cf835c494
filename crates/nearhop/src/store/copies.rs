use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::base::{Result, require_memory, table_bytes};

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

    pub fn has_room(&self, more: usize) -> bool {
        self.table.capacity() - self.table.len() >= more
    }

    /// A copy with room for `more` nodes.
    pub fn grown(&self, more: usize) -> Result<Self> {
        let capacity = self.table.len() + more.max(self.table.len() / 4);
        require_memory(table_bytes::<(u32, u32)>(capacity))?;
        let mut grown = Self { table: HashTable::with_capacity(capacity), hasher: self.hasher.clone() };
        self.table.iter().for_each(|&(hash, node)| grown.insert(hash, node));
        Ok(grown)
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
