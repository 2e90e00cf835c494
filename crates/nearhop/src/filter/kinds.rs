//! The filters that a search takes.

use super::condition::Condition;
use super::key_set::KeySet;
use super::matches::Matcher;
use crate::attributes::Schema;
use crate::base::{Key, Result};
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
    /// The keys whose attributes meet the condition.
    Where(&'a Condition),
    /// The keys that pass every one of these filters, none of which may differ between queries.
    All(&'a [Filter<'a>]),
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

    /// Fails if a condition in it has a mistake. An index with no keys has no `schema` to check names against.
    pub(crate) fn check(self, schema: Option<&Schema>) -> Result<()> {
        match self {
            Self::Where(condition) => condition.check(schema),
            Self::All(filters) | Self::Each(filters) => filters.iter().try_for_each(|filter| filter.check(schema)),
            _ => Ok(()),
        }
    }

    /// Whether it is empty, and so keeps any key that there could be.
    pub(crate) fn is_vacuous(self) -> bool {
        match self {
            Self::Where(condition) => condition.is_vacuous(),
            Self::Deny(set) => set.is_empty(),
            Self::All(filters) => filters.iter().all(|filter| filter.is_vacuous()),
            _ => false,
        }
    }

    /// What can be said of it with no work, and without running a predicate.
    pub(crate) fn outlook(self, state: &State) -> Outlook {
        let keys = state.keys.len();
        let guessed = Outlook { cost: 0.0, share: self.share_of(keys), runs_callback: false };
        match self {
            Self::Allow(set) | Self::Deny(set) => Outlook { cost: set.outlook(state).0, ..guessed },
            Self::AllowExcept(allow, deny) => {
                Outlook { cost: allow.outlook(state).0 + deny.outlook(state).0, ..guessed }
            }
            Self::Where(condition) => {
                let (cost, known) = condition.outlook(state);
                Outlook { cost, share: known.map_or(guessed.share, |known| known as f64 / keys as f64), ..guessed }
            }
            Self::All(filters) => {
                filters.iter().map(|filter| filter.outlook(state)).fold(Outlook::UNFILTERED, Outlook::and)
            }
            Self::Predicate(_) => Outlook { runs_callback: true, ..guessed },
            Self::AllowEach(_) | Self::Each(_) => guessed,
        }
    }

    /// The share of `len` keys that it keeps, if they include all that it names. What names none is taken to keep half.
    pub(crate) fn share_of(self, len: usize) -> f64 {
        match self {
            Self::Allow(set) | Self::AllowExcept(set, _) => set.len() as f64 / len as f64,
            Self::Deny(set) => 1.0 - set.len() as f64 / len as f64,
            Self::All(filters) => filters.iter().map(|filter| filter.share_of(len)).fold(1.0, f64::min),
            _ => 0.5,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Outlook {
    /// Of finding its keys, in the planner's nanoseconds.
    pub cost: f64,
    /// About what share of the keys it keeps.
    pub share: f64,
    pub runs_callback: bool,
}

impl Outlook {
    pub const UNFILTERED: Self = Self { cost: 0.0, share: 1.0, runs_callback: false };

    fn and(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            share: self.share.min(other.share),
            runs_callback: self.runs_callback || other.runs_callback,
        }
    }
}

impl std::fmt::Debug for Filter<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Allow(set) => write!(formatter, "Allow({set:?})"),
            Self::Deny(set) => write!(formatter, "Deny({set:?})"),
            Self::AllowExcept(allow, deny) => write!(formatter, "AllowExcept({allow:?}, {deny:?})"),
            Self::Where(condition) => write!(formatter, "Where({condition:?})"),
            Self::All(filters) => write!(formatter, "All({filters:?})"),
            Self::AllowEach(sets) => write!(formatter, "AllowEach({sets:?})"),
            Self::Each(filters) => write!(formatter, "Each({filters:?})"),
            Self::Predicate(_) => write!(formatter, "Predicate(..)"),
        }
    }
}
