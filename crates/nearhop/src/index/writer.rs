//! The one writer, and the upkeep that adding, removing and saving share.

use super::handle::Index;
use super::lock::Exclusive;
use crate::base::{Error, Result, Workers};
use crate::graph::Extent;
use crate::memory::{ReadGuard, return_free_pages};
use crate::recall::{self, Tuning};
use crate::state::{Change, State};
use crate::write;

/// Handing pages back takes a pass over the process's heap, which only tables that shrank by this much are worth.
const LEAST_FREED_KEYS: usize = 2048;

pub struct Writer<'a, 'p> {
    index: &'a Index,
    lock: Exclusive<'a>,
    pub workers: Workers<'p>,
    /// When the call began.
    key_capacity: usize,
}

impl Index {
    /// Reads a state with no write under way and no removed node left in it. Searches go on meanwhile.
    pub(super) fn read_swept<R>(&self, read: impl FnOnce(&State) -> Result<R>) -> Result<R> {
        let mut writer = Writer::new(self, Workers::new(None)?)?;
        writer.sweep(Extent::Clean)?;
        read(&writer.state())
    }
}

impl<'a, 'p> Writer<'a, 'p> {
    pub fn new(index: &'a Index, workers: Workers<'p>) -> Result<Self> {
        let lock = index.shared.exclusive()?;
        let key_capacity = lock.read().keys.capacity();
        Ok(Self { index, lock, workers, key_capacity })
    }

    pub fn state(&self) -> ReadGuard<'_, State> {
        self.lock.read()
    }

    /// Works out a change beside the searches, and applies it. Returns whether there was one.
    pub fn change<'c, C: Into<Option<Change<'c>>>>(
        &mut self,
        work_out: impl FnOnce(&State, &Workers) -> Result<C>,
    ) -> Result<bool> {
        let change = work_out(&self.state(), &self.workers)?;
        change.into().map_or(Ok(false), |change| self.lock.apply(change).map(|()| true))
    }

    /// Replaces links to removed nodes.
    pub fn sweep(&mut self, extent: Extent) -> Result<()> {
        while self.change(|state, workers| write::repair(state, extent, workers))? {}
        Ok(())
    }

    /// Ends a call that changed keys, by giving back memory and calibrating where those are due.
    pub fn finish(&mut self) -> Result<()> {
        if write::is_sparse(&self.state()) {
            if_memory_allows(self.compact())?;
        }
        if_memory_allows(self.change(|state, _| write::collect_garbage(state)))?;
        if self.state().keys.capacity() + LEAST_FREED_KEYS < self.key_capacity {
            return_free_pages();
        }
        if self.state().is_stale() {
            if_memory_allows(self.calibrate(None, false))?;
        }
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        self.sweep(Extent::Clean)?;
        self.change(|state, _| write::compact(state)).map(drop)
    }

    /// Measures the index, roughly if `provisional`, and on new queries at their `k` if there is a `tuning`.
    pub fn calibrate(&mut self, tuning: Option<(Vec<f32>, usize)>, provisional: bool) -> Result<()> {
        let index = self.index;
        let (queries, k) = tuning.unzip();
        self.change(|state, workers| {
            let tuning =
                Tuning { queries: queries.as_ref().unwrap_or(&state.tuning), k: k.or(state.calibration.tuned_k) };
            let calibration = recall::calibrate(index, state, tuning, provisional, workers)?;
            Ok(Change::Calibrate { calibration, tuning: queries })
        })?;
        // Earlier audits were of an index too unlike this one to count.
        index.auditor.forget();
        Ok(())
    }
}

/// For upkeep that a later call can do instead.
pub fn if_memory_allows<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Ok(_) | Err(Error::OutOfMemory { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}
