use std::collections::BTreeSet;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use serde::{Deserialize, Serialize};

use crate::base::{Error, Key, Result};
use crate::memory::{NodeSet, prefetch};

/// Which keys belong to which node. Exact copies of a vector share a node, so a node may have several.
#[derive(Default)]
pub struct Keys {
    /// The nodes that have a key.
    live: NodeSet,
    /// Each live node's smallest key, and a table from those keys back to the nodes.
    first: Vec<Key>,
    by_first: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// The keys after the first, both ways.
    others: HashMap<u32, BTreeSet<Key>>,
    by_other: HashMap<Key, u32>,
}

pub struct KeyTable(HashTable<u32>);

impl Keys {
    pub fn len(&self) -> usize {
        self.live.len() + self.by_other.len()
    }

    pub fn live(&self) -> &NodeSet {
        &self.live
    }

    pub fn node(&self, key: &Key) -> Option<u32> {
        let first = self.by_first.find(self.hasher.hash_one(key), |&node| self.first[node as usize] == *key);
        first.or_else(|| self.by_other.get(key)).copied()
    }

    /// A node's keys in ascending order; none if it is not live.
    #[inline]
    pub fn of(&self, node: u32) -> impl Iterator<Item = &Key> {
        let first = self.live.contains(node).then(|| &self.first[node as usize]);
        first.into_iter().chain(self.others.get(&node).into_iter().flatten())
    }

    /// Whether the node has more than one key.
    pub fn is_shared(&self, node: u32) -> bool {
        self.others.contains_key(&node)
    }

    pub fn prefetch(&self, node: u32) {
        prefetch(self.first.get(node as usize..=node as usize).unwrap_or_default());
    }

    /// Every key with its node, in ascending order.
    pub fn sorted(&self) -> Vec<(Key, u32)> {
        let mut all: Vec<_> =
            self.live.iter().flat_map(|node| self.of(node).map(move |key| (key.clone(), node))).collect();
        all.sort_unstable();
        all
    }

    /// If the table has no room for `more` keys, a copy that has. Making it is slow, and installing it is not.
    pub fn grown_table(&self, more: usize) -> Option<KeyTable> {
        (self.by_first.capacity() - self.by_first.len() < more).then(|| {
            let hash = |&node: &u32| self.hasher.hash_one(&self.first[node as usize]);
            let mut table = HashTable::with_capacity(self.live.len() + more.max(self.live.len() / 4));
            for node in self.live.iter() {
                table.insert_unique(hash(&node), node, hash);
            }
            KeyTable(table)
        })
    }

    /// The keys must not have changed since the table was made.
    pub fn install(&mut self, table: Option<KeyTable>) {
        if let Some(KeyTable(table)) = table {
            self.by_first = table;
        }
    }

    /// Gives `key` to `node`. Returns the node that had it before.
    pub fn insert(&mut self, key: Key, node: u32) -> Option<u32> {
        let previous = self.remove(&key);
        if self.live.insert(node) {
            self.first.resize(self.first.len().max(node as usize + 1), Key::Int(0));
            self.set_first(node, key);
        } else {
            let other = if key < self.first[node as usize] {
                let displaced = self.take_first(node);
                self.set_first(node, key);
                displaced
            } else {
                key
            };
            self.by_other.insert(other.clone(), node);
            self.others.entry(node).or_default().insert(other);
        }
        previous
    }

    /// Returns the node that had the key.
    pub fn remove(&mut self, key: &Key) -> Option<u32> {
        let node = self.node(key)?;
        if self.first[node as usize] != *key {
            self.remove_other(node, key);
            return Some(node);
        }
        self.take_first(node);
        match self.others.get(&node).and_then(BTreeSet::first).cloned() {
            Some(next) => {
                self.remove_other(node, &next);
                self.set_first(node, next);
            }
            None => self.live.remove(node),
        }
        Some(node)
    }

    fn set_first(&mut self, node: u32, key: Key) {
        let hash = self.hasher.hash_one(&key);
        self.first[node as usize] = key;
        self.by_first.insert_unique(hash, node, |&node| self.hasher.hash_one(&self.first[node as usize]));
    }

    fn take_first(&mut self, node: u32) -> Key {
        let key = std::mem::replace(&mut self.first[node as usize], Key::Int(0));
        if let Ok(entry) = self.by_first.find_entry(self.hasher.hash_one(&key), |&found| found == node) {
            entry.remove();
        }
        key
    }

    fn remove_other(&mut self, node: u32, key: &Key) {
        self.by_other.remove(key);
        if self.others.get_mut(&node).is_some_and(|others| others.remove(key) && others.is_empty()) {
            self.others.remove(&node);
        }
    }

    pub fn bytes(&self) -> usize {
        let all = self.first.iter().chain(self.by_other.keys());
        let text: usize = all.filter_map(Key::as_text).map(|text| text.len() + 16).sum();
        Self::expected_bytes(self.first.len()) + self.by_other.len() * 4 * size_of::<Key>() + text
    }

    /// The memory of `nodes` integer keys: the table is a power of two of five-byte buckets, at most 7/8 full.
    pub fn expected_bytes(nodes: usize) -> usize {
        let buckets = nodes.saturating_add(nodes / 7).checked_next_power_of_two().unwrap_or(usize::MAX);
        nodes.saturating_mul(size_of::<Key>()).saturating_add(buckets.saturating_mul(5))
    }
}

/// What an index remembers of the keys that it has been given, even after they are removed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct KeyRules {
    /// Whether keys are strings; undecided before the first.
    pub text: Option<bool>,
    largest: Option<u64>,
}

impl KeyRules {
    /// Fails unless `keys` are all of the index's kind, or of one kind if it has none yet.
    pub fn check_kind<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Result<()> {
        let mut text = self.text;
        for key in keys {
            let is_text = key.as_text().is_some();
            if *text.get_or_insert(is_text) != is_text {
                let (given, held) = if is_text { ("a string", "integers") } else { ("an integer", "strings") };
                return Err(Error::KeyKind(format!("the key {key} is {given}, but this index's keys are {held}")));
            }
        }
        Ok(())
    }

    /// Integers that follow the largest key so far.
    pub fn automatic(&self, count: usize) -> Result<Vec<Key>> {
        if self.text == Some(true) && count > 0 {
            return Err(Error::KeyKind("this index's keys are strings, so each vector needs a key".into()));
        }
        let start = self.largest.map_or(0, |largest| u128::from(largest) + 1);
        let keys: Option<_> = (start..start + count as u128).map(|key| key.try_into().ok().map(Key::Int)).collect();
        keys.ok_or_else(|| {
            Error::Invalid("no integer is left above the largest key, so each vector needs a key".into())
        })
    }

    pub fn note(&mut self, key: &Key) {
        self.text = Some(key.as_text().is_some());
        self.largest = self.largest.max(key.as_int());
    }
}
