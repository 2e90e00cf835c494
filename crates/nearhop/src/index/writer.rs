//! The one writer, and the upkeep that adding, removing and saving share.

use super::commit::{Commit, WriteLock};
use super::handle::Index;
use crate::base::{Error, Result, Workers};
use crate::graph::Extent;
use crate::memory::{ReadGuard, return_free_pages};
use crate::state::{Change, State};
use crate::write::{self, Incoming};

/// Handing pages back takes a pass over the process's heap, which only tables that shrank by this much are worth.
const LEAST_FREED_KEYS: usize = 2048;

/// One call's part of a commit.
pub struct Writer<'c, 'a, 'p> {
    pub commit: &'c mut Commit<'a>,
    pub workers: Workers<'p>,
    /// When the call began.
    key_capacity: usize,
}

impl Index {
    /// Runs `change` as the only writer. On an index that was opened, it is one commit.
    pub(super) fn write<R>(&self, workers: Workers, change: impl FnOnce(&mut Writer) -> Result<R>) -> Result<R> {
        self.write_under(self.lock_for_writing()?, workers, change)
    }

    pub(super) fn write_under<R>(
        &self,
        lock: WriteLock,
        workers: Workers,
        change: impl FnOnce(&mut Writer) -> Result<R>,
    ) -> Result<R> {
        let mut commit = Commit::new(self, lock)?;
        let mut writer = Writer::new(&mut commit, workers);
        let result = change(&mut writer)?;
        writer.workers.end_reports();
        writer.persist().map(|()| result)
    }
}

impl<'c, 'a, 'p> Writer<'c, 'a, 'p> {
    pub fn new(commit: &'c mut Commit<'a>, workers: Workers<'p>) -> Self {
        let key_capacity = commit.index.shared.read().keys.capacity();
        Self { commit, workers, key_capacity }
    }

    pub fn state(&self) -> ReadGuard<'a, State> {
        self.commit.index.shared.read()
    }

    /// Works out a change beside the searches, and applies it. Returns whether there was one.
    pub fn change<'d, C: Into<Option<Change<'d>>>>(
        &mut self,
        work_out: impl FnOnce(&State, &Workers) -> Result<C>,
    ) -> Result<bool> {
        let change = work_out(&self.state(), &self.workers)?;
        change.into().map_or(Ok(false), |change| self.commit.apply(&mut [change]).map(|()| true))
    }

    /// Fits new codes if those are due, counting the `incoming` rows.
    pub fn refit(&mut self, incoming: Incoming) -> Result<()> {
        if !self.commit.index.is_draft {
            let is_streaming = self.commit.is_streaming();
            self.change(|state, workers| write::refit(state, incoming, is_streaming, workers))?;
        }
        Ok(())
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
            if_memory_allows(self.commit.calibrate(None, false, &self.workers))?;
        }
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        self.sweep(Extent::Clean)?;
        self.change(|state, _| write::compact(state)).map(drop)
    }
}

/// For upkeep that a later call can do instead.
pub fn if_memory_allows<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Ok(_) | Err(Error::OutOfMemory { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}
