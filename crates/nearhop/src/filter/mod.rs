//! Which keys a search may return.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::{HashMap, HashSet};

use crate::lock::lock;
use crate::memory::Bits;
use crate::state::State;
use crate::{Error, Key, Result};

/// Restricts a search to some keys. The recall target holds under it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Filter<'a> {
    /// Only these keys.
    Allow(&'a KeySet),
    /// All but these keys.
    Deny(&'a KeySet),
    /// The keys of the first set that are not in the second.
    AllowExcept(&'a KeySet, &'a KeySet),
    /// A set of allowed keys for each query.
    AllowEach(&'a [&'a KeySet]),
    /// A filter for each query.
    Each(&'a [Filter<'a>]),
    /// The keys for which this is true. It runs while the index is locked for reading, so it must not call the index.
    Predicate(&'a (dyn Fn(&Key) -> bool + Sync)),
}

impl Filter<'_> {
    /// How many queries it is for, if it differs between them.
    pub(crate) fn queries(self) -> Option<usize> {
        match self {
            Self::AllowEach(sets) => Some(sets.len()),
            Self::Each(filters) => Some(filters.len()),
            _ => None,
        }
    }

    pub(crate) fn for_query(self, row: usize) -> Self {
        match self {
            Self::AllowEach(sets) => Self::Allow(sets[row]),
            Self::Each(filters) => filters[row],
            shared => shared,
        }
    }

    /// The share of `len` keys that it keeps, if they include all that it names. A predicate is taken to keep half.
    pub(crate) fn share_of(self, len: usize) -> f64 {
        match self {
            Self::Allow(set) | Self::AllowExcept(set, _) => set.len() as f64 / len as f64,
            Self::Deny(set) => 1.0 - set.len() as f64 / len as f64,
            _ => 0.5,
        }
    }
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
    allowed: Option<(&'a KeySet, Arc<Located>)>,
    denied: Option<(&'a KeySet, Arc<Located>)>,
    predicate: Option<&'a (dyn Fn(&Key) -> bool + Sync)>,
}

/// The nodes that are tried to guess how much a filter keeps.
const SAMPLE: usize = 128;

impl<'a> Selection<'a> {
    pub fn new(state: &'a State, filter: Option<Filter<'a>>) -> Result<Self> {
        let all = Self { state, allowed: None, denied: None, predicate: None };
        let locate = |set: &'a KeySet| set.locate(state).map(|located| Some((set, located)));
        match filter {
            None => Ok(all),
            Some(Filter::Allow(set)) => Ok(Self { allowed: locate(set)?, ..all }),
            Some(Filter::Deny(set)) => Ok(Self { denied: locate(set)?, ..all }),
            Some(Filter::AllowExcept(allow, deny)) => {
                Ok(Self { allowed: locate(allow)?, denied: locate(deny)?, ..all })
            }
            Some(Filter::Predicate(predicate)) => Ok(Self { predicate: Some(predicate), ..all }),
            Some(Filter::AllowEach(_) | Filter::Each(_)) => {
                Err(Error::Invalid("this search takes one filter, not one per query".into()))
            }
        }
    }

    pub fn is_filtered(&self) -> bool {
        self.allowed.is_some() || self.denied.is_some() || self.predicate.is_some()
    }

    /// The node's keys that may be returned, ascending.
    #[inline]
    pub fn keys(&self, node: u32) -> impl Iterator<Item = &'a Key> {
        self.state.keys.of(node).filter(|key| {
            self.allowed.as_ref().is_none_or(|(set, _)| set.contains(key))
                && self.denied.as_ref().is_none_or(|(set, _)| !set.contains(key))
                && self.predicate.is_none_or(|predicate| predicate(key))
        })
    }

    /// Whether the node has such a key.
    #[inline]
    pub fn admits(&self, node: u32) -> bool {
        let keys = &self.state.keys;
        let allowed = self.allowed.as_ref().map_or_else(|| keys.live().contains(node), |(_, set)| set.contains(node));
        let has_denied_key = || self.denied.as_ref().is_some_and(|(_, set)| set.contains(node));
        allowed && (self.predicate.is_none() && !has_denied_key() || self.keys(node).next().is_some())
    }

    /// The admitted nodes.
    pub fn nodes(&self) -> Cow<'_, [u32]> {
        let mut nodes: Cow<[u32]> = match &self.allowed {
            Some((_, located)) => Cow::Borrowed(&located.nodes),
            None => self.state.keys.live().to_vec().into(),
        };
        if self.denied.is_some() || self.predicate.is_some() {
            nodes.to_mut().retain(|&node| self.admits(node));
        }
        nodes
    }

    /// About how many nodes are admitted, and how many must be looked at to list them.
    pub fn size(&self) -> (usize, usize) {
        let allowed = self.allowed.as_ref().map(|(_, located)| located);
        let candidates = allowed.map_or(self.state.nodes(), |located| located.nodes.len());
        if self.predicate.is_some() {
            let slots = self.state.graph.slots();
            let sample = (0..SAMPLE).map(|at| (at * slots / SAMPLE) as u32);
            return (slots * sample.filter(|&node| self.admits(node)).count() / SAMPLE, candidates);
        }
        let Some((_, denied)) = &self.denied else { return (candidates, 0) };
        let step = denied.nodes.len().div_ceil(SAMPLE).max(1);
        let among =
            |allowed: &Located| denied.nodes.iter().step_by(step).filter(|&&node| allowed.contains(node)).count();
        let lost = allowed.map_or(denied.nodes.len(), |allowed| step * among(allowed));
        (candidates.saturating_sub(lost), candidates)
    }
}
