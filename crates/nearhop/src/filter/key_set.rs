//! Sets of keys that remember where their keys are.

use std::sync::{Arc, Mutex};

use hashbrown::{HashMap, HashSet};
use once_cell::race::OnceBox;

use crate::base::{Key, Result, lock, require_memory, reserve};
use crate::memory::{NodeSet, PerProcess};
use crate::state::State;

/// A set that outlives many indexes forgets them all at this count.
const MOST_INDEXES: usize = 4096;

/// Keys for a [`Filter`](crate::Filter). Those that an index does not hold are ignored.
///
/// Keep a set to use it again: it remembers where its keys are until the index changes.
#[derive(Default)]
pub struct KeySet {
    keys: HashSet<Key>,
    /// By index, since the shards of a folder share one set. It is locked only to look one up or to put one in.
    located: PerProcess<Mutex<HashMap<u64, Arc<Located>>>>,
}

/// A set's keys in one state of one index.
pub struct Located {
    version: u64,
    /// The nodes that have a key in the set, ascending.
    pub nodes: Vec<u32>,
    /// Those of its keys whose nodes have other keys too, in order. A node may have millions.
    shared: Vec<(u32, Key)>,
    bits: OnceBox<NodeSet>,
}

impl Located {
    fn new(set: &KeySet, state: &State) -> Result<Self> {
        state.history.key_rules.check_kind(set.iter())?;
        require_memory(set.len() * size_of::<u32>())?;
        let mut nodes = Vec::with_capacity(set.len());
        let mut shared = Vec::new();
        for (key, node) in set.iter().filter_map(|key| Some((key, state.keys.node(key)?))) {
            nodes.push(node);
            if state.keys.is_shared(node) {
                reserve(&mut shared, 1)?;
                shared.push((node, key.clone()));
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        nodes.shrink_to_fit();
        shared.sort_unstable();
        Ok(Self { version: state.version(), nodes, shared, bits: OnceBox::new() })
    }

    #[inline]
    pub fn contains(&self, node: u32) -> bool {
        self.bits.get_or_init(|| Box::new(self.nodes.iter().rev().copied().collect())).contains(node)
    }

    /// The set's keys on a node that has several, ascending.
    pub fn shared_keys(&self, node: u32) -> impl Iterator<Item = &Key> {
        let start = self.shared.partition_point(|one| one.0 < node);
        self.shared[start..].iter().take_while(move |one| one.0 == node).map(|one| &one.1)
    }
}

impl KeySet {
    /// How many distinct keys there are.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether the key is in the set.
    pub fn contains(&self, key: &Key) -> bool {
        self.keys.contains(key)
    }

    /// The keys, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter()
    }

    pub(super) fn remembered(&self, state: &State) -> Option<Arc<Located>> {
        lock(self.located.get()).get(&state.id()).filter(|located| located.version == state.version()).cloned()
    }

    pub(super) fn locate(&self, state: &State) -> Result<Arc<Located>> {
        if let Some(located) = self.remembered(state) {
            return Ok(located);
        }
        let located = Arc::new(Located::new(self, state)?);
        let mut remembered = lock(self.located.get());
        if remembered.len() >= MOST_INDEXES {
            remembered.clear();
        }
        remembered.insert(state.id(), located.clone());
        Ok(located)
    }
}

impl FromIterator<Key> for KeySet {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        Self { keys: keys.into_iter().collect(), ..Self::default() }
    }
}

impl std::fmt::Debug for KeySet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("KeySet").field("len", &self.len()).finish_non_exhaustive()
    }
}
