//! The filters that a search takes.

use super::key_set::KeySet;
use crate::base::Key;
use crate::state::State;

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
    /// The keys for which this is true. It may read the index. Changing or saving it from here is an error.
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

    /// How many keys must be looked up before it can be applied to this state.
    pub(crate) fn keys_to_locate(self, state: &State) -> usize {
        let unknown = |set: &KeySet| if set.remembered(state).is_some() { 0 } else { set.len() };
        match self {
            Self::Allow(set) | Self::Deny(set) => unknown(set),
            Self::AllowExcept(allow, deny) => unknown(allow) + unknown(deny),
            _ => 0,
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

impl std::fmt::Debug for Filter<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Allow(set) => write!(formatter, "Allow({set:?})"),
            Self::Deny(set) => write!(formatter, "Deny({set:?})"),
            Self::AllowExcept(allow, deny) => write!(formatter, "AllowExcept({allow:?}, {deny:?})"),
            Self::AllowEach(sets) => write!(formatter, "AllowEach({sets:?})"),
            Self::Each(filters) => write!(formatter, "Each({filters:?})"),
            Self::Predicate(_) => write!(formatter, "Predicate(..)"),
        }
    }
}
