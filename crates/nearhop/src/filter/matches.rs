//! The keys that a set or a condition matches, remembered between searches and brought up to date after writes.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use crate::base::{Result, lock};
use crate::memory::PerProcess;
use crate::state::State;
use crate::store::{Address, RowSet};

/// A filter that outlives many indexes forgets them all at this count.
const MOST_INDEXES: usize = 4096;
/// Testing one changed key, in the planner's nanoseconds.
const RETESTING: f64 = 200.0;

/// The rows of each tier that match in one state of one index.
#[derive(Clone)]
pub struct Matches {
    version: u64,
    pub rows: [RowSet; 2],
}

impl Matches {
    #[inline]
    pub fn contains(&self, address: Address) -> bool {
        self.rows[address.tier as usize].contains(address.row)
    }

    pub fn len(&self) -> usize {
        self.rows.iter().map(RowSet::len).sum()
    }
}

/// By index, since the shards of a folder share one filter.
#[derive(Default)]
pub struct Remembered(PerProcess<Mutex<HashMap<u64, Arc<Matches>>>>);

/// A copy starts afresh.
impl Clone for Remembered {
    fn clone(&self) -> Self {
        Self::default()
    }
}

pub trait Matcher {
    fn remembered(&self) -> &Remembered;

    fn find_all(&self, state: &State) -> Result<[RowSet; 2]>;

    /// For an address that has a key.
    fn holds(&self, state: &State, address: Address) -> bool;

    /// About what [`Self::find_all`] takes, in the planner's nanoseconds.
    fn cost(&self, state: &State) -> f64;

    fn matches(&self, state: &State) -> Result<Arc<Matches>> {
        if let Some(known) = lock(self.remembered().0.get()).get_mut(&state.id())
            && let Some(changed) = state.journal().since(known.version)
        {
            for address in changed {
                let holds = state.keys.rows(address.tier).contains(address.row) && self.holds(state, address);
                let known = Arc::make_mut(known);
                known.rows[address.tier as usize].set(address.row, holds);
                known.version = state.journal().version();
            }
            return state.attributes.intact().map(|()| known.clone());
        }
        let matches = Arc::new(Matches { version: state.journal().version(), rows: self.find_all(state)? });
        let mut remembered = lock(self.remembered().0.get());
        if remembered.len() >= MOST_INDEXES {
            remembered.clear();
        }
        remembered.insert(state.id(), matches.clone());
        Ok(matches)
    }

    /// What [`Self::matches`] would take now, and how many keys it had last time.
    fn outlook(&self, state: &State) -> (f64, Option<usize>) {
        let known = lock(self.remembered().0.get()).get(&state.id()).map(|known| (known.version, known.len()));
        let changed = known.and_then(|(version, _)| state.journal().since(version));
        (
            changed.map_or_else(|| self.cost(state), |changed| RETESTING * changed.len() as f64),
            known.map(|known| known.1),
        )
    }
}
