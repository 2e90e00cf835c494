//! Which keys a search may return.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::{HashMap, HashSet};

use super::state::State;
use crate::lock::lock;
use crate::memory::Bits;
use crate::{Error, Key, Result};

/// Restricts a search to some keys. The recall target holds under it.
#[derive(Clone, Copy)]
pub enum Filter<'a> {
    /// Only these keys.
    Allow(&'a KeySet),
    /// All but these keys.
    Deny(&'a KeySet),
    /// A set of allowed keys for each query. Rows are as wide as the smallest set lets them be.
    AllowEach(&'a [&'a KeySet]),
    /// The keys for which this is true. It runs while the index is locked for reading, so it must not call the index.
    Predicate(&'a (dyn Fn(&Key) -> bool + Sync)),
}

/// Keys for a [`Filter`]. Those that an index does not hold are ignored.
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
struct Located {
    stamp: u64,
    /// The nodes that have a key in the set, ascending.
    nodes: Vec<u32>,
    bits: OnceLock<Bits>,
}

impl Located {
    #[inline]
    fn contains(&self, node: u32) -> bool {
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

    fn locate(&self, state: &State) -> Result<Arc<Located>> {
        let mut cached = lock(&self.located);
        if let Some(located) = cached.get(&state.id).filter(|located| located.stamp == state.stamp) {
            return Ok(located.clone());
        }
        state.history.key_rules.check_kind(self.iter())?;
        let mut nodes: Vec<_> = self.iter().filter_map(|key| state.keys.node(key)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let located = Arc::new(Located { stamp: state.stamp, nodes, bits: OnceLock::new() });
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

/// A filter, applied to one state of an index.
pub struct Selection<'a> {
    state: &'a State,
    rule: Rule<'a>,
}

enum Rule<'a> {
    All,
    Allow(&'a KeySet, Arc<Located>),
    Deny(&'a KeySet, Arc<Located>),
    Predicate(&'a (dyn Fn(&Key) -> bool + Sync)),
}

/// The nodes on which a predicate is tried to guess how much it keeps.
const PREDICATE_SAMPLE: usize = 128;

impl<'a> Selection<'a> {
    pub fn everything(state: &'a State) -> Self {
        Self { state, rule: Rule::All }
    }

    pub fn new(state: &'a State, filter: Option<Filter<'a>>) -> Result<Self> {
        let rule = match filter {
            None => Rule::All,
            Some(Filter::Allow(set)) => Rule::Allow(set, set.locate(state)?),
            Some(Filter::AllowEach(_)) => {
                return Err(Error::Invalid("this search takes one filter, not one per query".into()));
            }
            Some(Filter::Deny(set)) => Rule::Deny(set, set.locate(state)?),
            Some(Filter::Predicate(predicate)) => Rule::Predicate(predicate),
        };
        Ok(Self { state, rule })
    }

    pub fn is_filtered(&self) -> bool {
        !matches!(self.rule, Rule::All)
    }

    /// The node's keys that may be returned, ascending.
    #[inline]
    pub fn keys(&self, node: u32) -> impl Iterator<Item = &'a Key> {
        self.state.keys.of(node).filter(|key| match self.rule {
            Rule::All => true,
            Rule::Allow(set, _) => set.contains(key),
            Rule::Deny(set, _) => !set.contains(key),
            Rule::Predicate(predicate) => predicate(key),
        })
    }

    /// Whether the node has such a key.
    #[inline]
    pub fn admits(&self, node: u32) -> bool {
        let keys = &self.state.keys;
        match &self.rule {
            Rule::All => keys.live().contains(node),
            Rule::Allow(_, located) => located.contains(node),
            Rule::Deny(_, located) if !located.contains(node) => keys.live().contains(node),
            Rule::Deny(..) if !keys.is_shared(node) => false,
            Rule::Deny(..) | Rule::Predicate(_) => self.keys(node).next().is_some(),
        }
    }

    /// The admitted nodes.
    pub fn nodes(&self) -> Cow<'_, [u32]> {
        match &self.rule {
            Rule::Allow(_, located) => Cow::Borrowed(&located.nodes),
            Rule::All => self.state.keys.live().to_vec().into(),
            _ => {
                let mut nodes = self.state.keys.live().to_vec();
                nodes.retain(|&node| self.admits(node));
                nodes.into()
            }
        }
    }

    /// About how many nodes are admitted, and how many must be looked at to list them.
    pub fn size(&self) -> (usize, usize) {
        let live = self.state.keys.live().len();
        match &self.rule {
            Rule::All => (live, 0),
            Rule::Allow(_, located) => (located.nodes.len(), 0),
            Rule::Deny(_, located) => (live - located.nodes.len(), live),
            Rule::Predicate(_) => {
                let slots = self.state.graph.slots();
                let admitted =
                    (0..PREDICATE_SAMPLE).filter(|at| self.admits((at * slots / PREDICATE_SAMPLE) as u32)).count();
                (slots * admitted / PREDICATE_SAMPLE, live)
            }
        }
    }
}
