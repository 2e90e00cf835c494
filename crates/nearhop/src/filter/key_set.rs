//! Sets of keys that remember where their keys are.

use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::{HashMap, HashSet};

use crate::base::{Key, Result, lock};
use crate::memory::NodeSet;
use crate::state::State;

/// Keys for a [`Filter`](crate::Filter). Those that an index does not hold are ignored.
///
/// Keep a set to use it again: it remembers where its keys are until the index changes.
#[derive(Default)]
pub struct KeySet {
    keys: HashSet<Key>,
    /// By index, since the shards of a folder share one set.
    located: Mutex<HashMap<u64, Arc<Located>>>,
}

/// A set that outlives many indexes forgets them all at this count.
const MOST_INDEXES: usize = 4096;

/// A set's keys in one state of one index.
pub struct Located {
    version: u64,
    /// The nodes that have a key in the set, ascending.
    pub nodes: Vec<u32>,
    bits: OnceLock<NodeSet>,
}

impl Located {
    #[inline]
    pub fn contains(&self, node: u32) -> bool {
        self.bits.get_or_init(|| self.nodes.iter().rev().copied().collect()).contains(node)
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

    pub(super) fn locate(&self, state: &State) -> Result<Arc<Located>> {
        let mut cached = lock(&self.located);
        if let Some(located) = cached.get(&state.id).filter(|located| located.version == state.version) {
            return Ok(located.clone());
        }
        state.history.key_rules.check_kind(self.iter())?;
        let mut nodes: Vec<_> = self.iter().filter_map(|key| state.keys.node(key)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let located = Arc::new(Located { version: state.version, nodes, bits: OnceLock::new() });
        if cached.len() >= MOST_INDEXES {
            cached.clear();
        }
        cached.insert(state.id, located.clone());
        Ok(located)
    }
}

impl FromIterator<Key> for KeySet {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        Self { keys: keys.into_iter().collect(), located: Mutex::default() }
    }
}
