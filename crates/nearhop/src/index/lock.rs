//! The locks that let searches run beside a write.
//!
//! A short read takes the state's lock, runs no callback, and takes no other lock. Any other read enters the
//! [`Gate`] first, and a writer asks for the state's lock only when the gate is empty. So whoever waits at that lock
//! waits only for short reads and for one change, and a callback may read as it likes.

use std::sync::{Mutex, MutexGuard};

use super::callers::{Entered, NestedWrite};
use super::gate::Gate;
use crate::base::{Result, lock};
use crate::filter::{Filter, Outlook};
use crate::memory::{ForkSafeLock, PerProcess, ReadGuard};
use crate::state::{Change, State};

/// From this cost, in the planner's nanoseconds, a read is long.
const LONG: f64 = 1e6;

/// A state that many threads read, and that one writer at a time changes in short steps.
pub struct Shared {
    id: u64,
    state: ForkSafeLock<State>,
    gate: PerProcess<Gate>,
    writer: PerProcess<Mutex<()>>,
}

impl Shared {
    pub fn new(state: State) -> Self {
        Self {
            id: state.id(),
            state: ForkSafeLock::new(state),
            gate: PerProcess::default(),
            writer: PerProcess::default(),
        }
    }

    /// For a short read.
    #[inline]
    pub fn read(&self) -> ReadGuard<'_, State> {
        self.state.read()
    }

    /// For a read that may be long, by its `cost`. `read` is told whether it is, and may run callbacks only then.
    pub fn read_at_cost<R>(&self, cost: impl FnOnce(&State) -> f64, read: impl FnOnce(&State, bool) -> R) -> R {
        let state = self.read();
        let cost = cost(&state);
        if cost < LONG {
            return read(&state, false);
        }
        drop(state);
        let _entered = self.enter();
        self.gate.get().read(cost, || read(&self.read(), true))
    }

    /// The same under a filter. `cost` is what the read takes beside finding its keys, given the share that it keeps.
    pub fn read_filtered<R>(
        &self,
        filter: Option<Filter>,
        cost: impl FnOnce(&State, f64) -> f64,
        read: impl FnOnce(&State, bool) -> R,
    ) -> R {
        let total = |state: &State| {
            let outlook = filter.map_or(Outlook::UNFILTERED, |filter| filter.outlook(state));
            outlook.cost + if outlook.runs_callback { LONG } else { 0.0 } + cost(state, outlook.share)
        };
        self.read_at_cost(total, read)
    }

    /// For a call that may run callbacks, whether or not it is reading at the time.
    pub fn enter(&self) -> Entered {
        Entered::new(self.id)
    }

    /// Waits for the sole right to change the state.
    pub fn exclusive(&self) -> Result<Exclusive<'_>> {
        let nested = NestedWrite::begin(self.id)?;
        Ok(Exclusive { shared: self, _guard: lock(self.writer.get()), _entered: self.enter(), _nested: nested })
    }
}

pub struct Exclusive<'a> {
    shared: &'a Shared,
    _guard: MutexGuard<'a, ()>,
    _entered: Entered,
    _nested: Option<NestedWrite>,
}

impl Exclusive<'_> {
    /// No other writer can be waiting, so this may be held for long and across callbacks.
    pub fn read(&self) -> ReadGuard<'_, State> {
        self.shared.read()
    }

    /// Searches wait for this, but not for dropping the tables that it replaces.
    pub fn apply(&mut self, mut change: Change) -> Result<()> {
        self.shared.gate.get().write(|| self.shared.state.write(|state| state.apply(&mut change)))
    }
}
