//! The locks that let searches run beside a write.
//!
//! A short read takes the state's lock, runs no callback, and takes no other lock. Any other read enters the
//! [`Gate`] first, and a writer asks for the state's lock only when the gate is empty. So whoever waits at that lock
//! waits only for short reads and for one change, and a callback may read as it likes.

use std::sync::Arc;

use super::callers::Entered;
use super::gate::Gate;
use super::permit::{Permit, Permits};
use crate::base::Result;
use crate::filter::{Filter, Outlook};
use crate::memory::{ForkSafeLock, PerProcess, ReadGuard};
use crate::state::State;

/// From this cost, in the planner's nanoseconds, a read is long.
const LONG: f64 = 1e6;

/// A state that many threads read, and that one writer at a time changes in short steps.
pub struct Shared {
    pub id: u64,
    state: ForkSafeLock<State>,
    gate: PerProcess<Gate>,
    permits: PerProcess<Arc<Permits>>,
}

impl Shared {
    pub fn new(state: State) -> Self {
        Self {
            id: state.id(),
            state: ForkSafeLock::new(state),
            gate: PerProcess::default(),
            permits: PerProcess::default(),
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

    pub fn permits(&self) -> &Arc<Permits> {
        self.permits.get()
    }

    /// Searches wait for `change`. The holder of the permit may also read for long, and across callbacks.
    pub fn write<R>(&self, _: &Permit, change: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        self.gate.get().write(|| self.state.write(change))
    }
}
