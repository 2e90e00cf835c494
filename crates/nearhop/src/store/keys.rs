use std::collections::BTreeMap;

use hashbrown::{HashMap, HashTable};

use super::address::{Address, Tier};
use super::key_column::KeyColumn;
use crate::base::{Key, Result, require_memory, reserve, reserve_map, table_bytes, verify};
use crate::memory::NodeSet;

/// The least that a node's set of further keys takes.
const SET_BYTES: usize = 256;
const LOCATED_TOGETHER: usize = 64;
const LEAST_SHRUNK_BYTES: usize = 1 << 16;

/// Which keys belong to which node. Exact copies of a vector share a node, so a node may have several.
#[derive(Default)]
pub struct Keys {
    /// The nodes that have a key.
    live: NodeSet,
    /// Each live node's smallest key, and a table from those keys back to the nodes.
    first: KeyColumn,
    by_first: HashTable<u32>,
    /// The keys after the first: each one's row by node and by key, and each row's key and node.
    others: HashMap<u32, BTreeMap<Key, u32>>,
    by_other: HashMap<Key, u32>,
    copies: Vec<(Key, u32)>,
    live_copies: NodeSet,
    /// The nodes in `others`, which a walk under a filter asks about at every step.
    shared: NodeSet,
    vacant_copies: Vec<u32>,
}

/// A key that came or went.
pub struct KeyEdit {
    pub node: u32,
    pub address: Address,
    /// Where the key that had this address went, or where the one that now has it came from.
    pub swapped: Option<Address>,
}

pub struct KeyTable(HashTable<u32>);

impl Keys {
    pub fn len(&self) -> usize {
        self.live.len() + self.by_other.len()
    }

    /// How many keys it has memory for.
    pub fn capacity(&self) -> usize {
        self.first.len() + self.by_other.allocation_size() / size_of::<(Key, u32)>()
    }

    pub fn live(&self) -> &NodeSet {
        &self.live
    }

    /// The rows of a tier that have a key.
    pub fn rows(&self, tier: Tier) -> &NodeSet {
        match tier {
            Tier::First => &self.live,
            Tier::Copy => &self.live_copies,
        }
    }

    /// The rows of [`Tier::Copy`] are below this.
    pub fn copy_rows(&self) -> usize {
        self.copies.len()
    }

    pub fn address(&self, key: &Key) -> Option<Address> {
        let first = self.by_first.find(self.first.hash(key), |&node| self.first.holds(node, key));
        first.copied().map(Address::first).or_else(|| self.by_other.get(key).copied().map(Address::copy))
    }

    /// The addresses of those of `keys` that it has. Quicker than one by one, since the reads of a few keys overlap.
    pub fn locate<'a>(&self, mut keys: impl Iterator<Item = &'a Key>, mut found: impl FnMut(Address)) {
        let mut group = Vec::with_capacity(LOCATED_TOGETHER);
        loop {
            group.extend(keys.by_ref().take(LOCATED_TOGETHER));
            if group.is_empty() {
                return;
            }
            let likely = group.iter().filter_map(|key| self.by_first.iter_hash(self.first.hash(key)).next());
            likely.for_each(|&node| self.prefetch(node));
            group.drain(..).filter_map(|key| self.address(key)).for_each(&mut found);
        }
    }

    pub fn node(&self, key: &Key) -> Option<u32> {
        self.address(key).map(|address| self.node_at(address))
    }

    /// For an address that has a key.
    #[inline]
    pub fn node_at(&self, Address { tier, row }: Address) -> u32 {
        if tier == Tier::First { row } else { self.copies[row as usize].1 }
    }

    /// For an address that has a key.
    #[inline]
    pub fn key_at(&self, Address { tier, row }: Address) -> Key {
        if tier == Tier::First { self.first.get(row) } else { self.copies[row as usize].0.clone() }
    }

    /// The same, if it is a string.
    pub fn text_at(&self, Address { tier, row }: Address) -> Option<&str> {
        if tier == Tier::First { self.first.text(row) } else { self.copies[row as usize].0.as_text() }
    }

    /// The rows of a node's keys after its first, in order of key.
    #[inline]
    pub fn copies_of(&self, node: u32) -> impl ExactSizeIterator<Item = u32> {
        self.others.get(&node).map(BTreeMap::values).unwrap_or_default().copied()
    }

    /// A node's keys in ascending order; none if it is not live.
    #[inline]
    pub fn of(&self, node: u32) -> impl Iterator<Item = Key> {
        let first = self.live.contains(node).then(|| self.first.get(node));
        first.into_iter().chain(self.others.get(&node).into_iter().flat_map(BTreeMap::keys).cloned())
    }

    /// The order in which keys are saved: each node's first, and then the others by node. [`Self::from_distinct`]
    /// numbers the rows of both tiers in this order.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        let copies = self.live.iter().take_while(|_| !self.others.is_empty()).flat_map(|node| self.copies_of(node));
        self.live.iter().map(Address::first).chain(copies.map(Address::copy))
    }

    /// The nodes that have more than one key.
    pub fn shared(&self) -> &NodeSet {
        &self.shared
    }

    /// Whether the node has more than one key.
    #[inline]
    pub fn is_shared(&self, node: u32) -> bool {
        self.shared.contains(node)
    }

    pub fn prefetch(&self, node: u32) {
        self.first.prefetch(node);
    }

    /// Every key with its node, in order of node.
    pub fn iter(&self) -> impl Iterator<Item = (Key, u32)> {
        self.live.iter().flat_map(|node| self.of(node).map(move |key| (key, node)))
    }

    /// A table of `keys`, which are distinct and belong to so many `nodes`.
    pub fn from_distinct(nodes: usize, keys: impl Iterator<Item = Result<(Key, u32)>>) -> Result<Self> {
        let mut table = Self::default();
        table.install(&mut table.grown_table(nodes)?);
        table.reserve(nodes, 0)?;
        for entry in keys {
            let (key, node) = entry?;
            verify!((node as usize) < nodes, "a key belongs to no node");
            if table.live.contains(node) {
                table.reserve(nodes, 1)?;
            }
            verify!(table.address(&key).is_none(), "a key is repeated");
            table.insert(key, node);
        }
        Ok(table)
    }

    /// If the table has no room for `more` keys, a copy that has. Making it is slow, and installing it is not.
    pub fn grown_table(&self, more: usize) -> Result<Option<KeyTable>> {
        if self.by_first.capacity() - self.by_first.len() >= more {
            return Ok(None);
        }
        let capacity = self.live.len() + more.max(self.live.len() / 4);
        require_memory(table_bytes::<u32>(capacity))?;
        let hash = |&node: &u32| self.first.hash_at(node);
        let mut table = HashTable::with_capacity(capacity);
        for node in self.live.iter() {
            table.insert_unique(hash(&node), node, hash);
        }
        Ok(Some(KeyTable(table)))
    }

    /// Swaps in a table that was made from these very keys.
    pub fn install(&mut self, table: &mut Option<KeyTable>) {
        if let Some(KeyTable(table)) = table {
            std::mem::swap(&mut self.by_first, table);
        }
    }

    /// Gets the memory for nodes below `slots`, and for so many more keys of `copies`.
    pub fn reserve(&mut self, slots: usize, copies: usize) -> Result<()> {
        self.first.reserve(slots)?;
        if copies > 0 {
            reserve_map(&mut self.others, copies)?;
            reserve_map(&mut self.by_other, copies)?;
            reserve(&mut self.copies, copies)?;
            let rows = self.copies.len() + copies - self.vacant_copies.len();
            reserve(&mut self.vacant_copies, rows)?;
            require_memory(copies * SET_BYTES)?;
        }
        Ok(())
    }

    /// Whether its tables for copies are mostly empty, and large enough for that to matter.
    pub fn has_shrunk(&self) -> bool {
        self.by_other.allocation_size() > LEAST_SHRUNK_BYTES + 2 * table_bytes::<(Key, u32)>(self.by_other.len())
    }

    /// Gives `node` a key that no node has.
    pub fn insert(&mut self, key: Key, node: u32) -> KeyEdit {
        let first = KeyEdit { node, address: Address::first(node), swapped: None };
        if self.live.insert(node) {
            self.set_first(node, key);
            first
        } else if key < self.first.get(node) {
            let displaced = self.take_first(node);
            self.set_first(node, key);
            KeyEdit { swapped: Some(self.insert_copy(node, displaced)), ..first }
        } else {
            KeyEdit { address: self.insert_copy(node, key), ..first }
        }
    }

    pub fn remove(&mut self, key: &Key) -> Option<KeyEdit> {
        let address = self.address(key)?;
        let node = self.node_at(address);
        if address.tier == Tier::Copy {
            self.take_copy(address.row);
            return Some(KeyEdit { node, address, swapped: None });
        }
        self.take_first(node);
        let next = self.copies_of(node).next();
        match next {
            Some(row) => {
                let key = self.take_copy(row);
                self.set_first(node, key);
            }
            None => self.live.remove(node),
        }
        Some(KeyEdit { node, address, swapped: next.map(Address::copy) })
    }

    fn set_first(&mut self, node: u32, key: Key) {
        let hash = self.first.hash(&key);
        self.first.set(node, key);
        self.by_first.insert_unique(hash, node, |&node| self.first.hash_at(node));
    }

    fn take_first(&mut self, node: u32) -> Key {
        let key = self.first.take(node);
        if let Ok(entry) = self.by_first.find_entry(self.first.hash(&key), |&found| found == node) {
            entry.remove();
        }
        key
    }

    fn insert_copy(&mut self, node: u32, key: Key) -> Address {
        let row = self.vacant_copies.pop().unwrap_or(self.copies.len() as u32);
        self.copies.resize(self.copies.len().max(row as usize + 1), (Key::Int(0), 0));
        self.copies[row as usize] = (key.clone(), node);
        self.live_copies.insert(row);
        self.shared.insert(node);
        self.by_other.insert(key.clone(), row);
        self.others.entry(node).or_default().insert(key, row);
        Address::copy(row)
    }

    fn take_copy(&mut self, row: u32) -> Key {
        let (key, node) = std::mem::replace(&mut self.copies[row as usize], (Key::Int(0), 0));
        self.live_copies.remove(row);
        self.vacant_copies.push(row);
        self.by_other.remove(&key);
        if self.others.get_mut(&node).is_some_and(|others| others.remove(&key).is_some() && others.is_empty()) {
            self.others.remove(&node);
            self.shared.remove(node);
        }
        key
    }

    pub fn bytes(&self) -> usize {
        let text: usize = self.iter().map(|(key, _)| Self::text_bytes(&key)).sum();
        Self::expected_bytes(self.first.len()) + self.by_other.len() * 6 * size_of::<Key>() + text
    }

    /// What a key takes beside its place in a table: its text, and the two counts of an `Arc`.
    pub fn text_bytes(key: &Key) -> usize {
        key.as_text().map_or(0, |text| text.len() + 2 * size_of::<usize>())
    }

    /// The memory of `nodes` integer keys.
    pub fn expected_bytes(nodes: usize) -> usize {
        nodes.saturating_mul(KeyColumn::CELL_BYTES).saturating_add(table_bytes::<u32>(nodes))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded(256))]

        #[test]
        fn it_behaves_like_a_map(
            is_text in any::<bool>(),
            steps in prop::collection::vec((-12..12i64, prop::option::weighted(0.6, 0..6u32)), 0..200),
        ) {
            let mut keys = Keys::default();
            let mut model = BTreeMap::new();
            for (key, node) in steps {
                let key = if is_text { Key::from(key.to_string()) } else { Key::signed(key) };
                prop_assert_eq!(keys.remove(&key).map(|edit| edit.node), model.remove(&key));
                if let Some(node) = node {
                    let edit = keys.insert(key.clone(), node);
                    prop_assert_eq!(&keys.key_at(edit.address), &key);
                    model.insert(key, node);
                }
                prop_assert_eq!((keys.len(), keys.node(&Key::Int(u64::MAX))), (model.len(), None));
                prop_assert!(model.iter().all(|(key, &node)| keys.node(key) == Some(node)));
                for node in 0..6 {
                    let own: Vec<Key> = model.keys().filter(|&key| model[key] == node).cloned().collect();
                    prop_assert_eq!(keys.live().contains(node), !own.is_empty());
                    prop_assert_eq!(keys.is_shared(node), own.len() > 1);
                    prop_assert_eq!(keys.of(node).collect::<Vec<_>>(), own);
                }
            }
        }
    }
}
