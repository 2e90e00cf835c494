//! Sets of keys.

use hashbrown::HashSet;

use super::matches::{Matcher, Remembered};
use crate::base::{Key, Result, require_memory};
use crate::state::State;
use crate::store::{Address, RowSet};

/// Finding a key in the index, in the planner's nanoseconds.
const LOCATING: f64 = 100.0;

/// Keys for a [`Filter`](crate::Filter). Those that an index does not hold are ignored.
///
/// Keep a set to use it again: it remembers where its keys are, and follows the index as that changes.
#[derive(Clone, Default)]
pub struct KeySet {
    keys: HashSet<Key>,
    remembered: Remembered,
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

    /// Adds keys, and forgets where the others were.
    pub(crate) fn extend(&mut self, keys: impl Iterator<Item = Key>) {
        self.keys.extend(keys);
        self.remembered = Remembered::default();
    }

    /// The keys, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter()
    }
}

impl Matcher for KeySet {
    fn remembered(&self) -> &Remembered {
        &self.remembered
    }

    fn find_all(&self, state: &State) -> Result<[RowSet; 2]> {
        state.history.key_rules.check_kind(self.iter())?;
        // The lists may double as they grow.
        require_memory(2 * self.len() * size_of::<u32>())?;
        let mut rows = [Vec::new(), Vec::new()];
        state.keys.locate(self.iter(), |Address { tier, row }| rows[tier as usize].push(row));
        Ok(rows.map(RowSet::from_rows))
    }

    fn holds(&self, state: &State, address: Address) -> bool {
        self.contains(&state.keys.key_at(address))
    }

    fn cost(&self, _: &State) -> f64 {
        LOCATING * self.len() as f64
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
