//! The changes of one call or one transaction, and what the disk is to get of them.

use std::sync::atomic::Ordering::Relaxed;

use super::backing::Backing;
use super::callers::{Entered, NestedWrite};
use super::handle::Index;
use super::permit::Permit;
use crate::base::{Result, Workers, require};
use crate::disk::{IndexLock, Spill, log_change};
use crate::state::Change;

/// The sole right to change an index, among threads and, if it was opened, among processes.
pub struct WriteLock {
    pub permit: Permit,
    /// It is freed last, so that no other process commits while readers here count on there being none.
    _file: Option<IndexLock>,
}

impl Index {
    /// Waits for other writers, and takes in what they committed.
    pub(super) fn lock_for_writing(&self) -> Result<WriteLock> {
        let _nested = NestedWrite::begin(self.shared.id)?;
        let lock_file = |backing: &Backing| {
            backing.require_open()?;
            require!(!backing.options.readonly, "the index was opened read-only");
            IndexLock::acquire_kept(&backing.path, &backing.lock_file, &mut || backing.before_waiting())
        };
        self.lock_state(self.backing.as_ref().map(lock_file).transpose()?)
    }

    /// The same once any file is locked.
    pub(super) fn lock_state(&self, file: Option<IndexLock>) -> Result<WriteLock> {
        let permit = self.shared.permits().for_writer()?;
        self.backing.as_ref().map_or(Ok(()), |backing| self.catch_up(backing, &permit))?;
        permit.start_writing();
        Ok(WriteLock { permit, _file: file })
    }
}

/// If it is dropped with changes that are not on disk, the next call loads the index again.
pub struct Commit<'a> {
    pub index: &'a Index,
    pub lock: WriteLock,
    /// None if there is no log, or if the changes are too large for it.
    entries: Option<Vec<u8>>,
    most_bytes: usize,
    /// Where vectors go that must not all be held in memory.
    pub spill: Option<Spill>,
    /// The calls that have added rows in it, with the one under way.
    pub batches: usize,
    _entered: Entered,
    _nested: Option<NestedWrite>,
}

impl<'a> Commit<'a> {
    pub fn new(index: &'a Index, lock: WriteLock) -> Result<Self> {
        let backing = index.backing.as_ref();
        Ok(Self {
            index,
            lock,
            entries: backing.map(|_| Vec::new()),
            most_bytes: backing.map_or(Ok(0), Backing::most_log_bytes)? as usize,
            spill: backing.filter(|backing| backing.options.mmap).map(|backing| Spill::new(&backing.path)),
            batches: 0,
            _nested: NestedWrite::begin(index.shared.id)?,
            _entered: index.shared.enter(),
        })
    }

    pub fn is_streaming(&self) -> bool {
        self.batches > 1
    }

    /// Says that so many bytes are about to change, so that a large load is never logged.
    pub fn expect(&mut self, bytes: usize) {
        self.entries.take_if(|entries| bytes > self.most_bytes.saturating_sub(entries.len()));
    }

    /// None unless new vectors are to leave memory as they come.
    pub fn active_spill(&mut self) -> Option<&mut Spill> {
        self.spill.as_mut().filter(|_| self.entries.is_none())
    }

    /// Applies the changes in one step. Searches wait for that, but not for dropping the tables that they replace.
    pub fn apply(&mut self, changes: &mut [Change]) -> Result<()> {
        self.apply_with(changes, &Workers::alone())
    }

    /// The same, with threads to share the writing of many links.
    pub fn apply_with(&mut self, changes: &mut [Change], workers: &Workers) -> Result<()> {
        let logged_bytes = self.entries.as_ref().map_or(0, Vec::len);
        let shared = &self.index.shared;
        for change in &*changes {
            self.entries.take_if(|entries| !log_change(&shared.read(), change, entries, self.most_bytes));
        }
        if let Some(backing) = self.index.backing.as_ref().filter(|_| self.has_changes()) {
            backing.leave_position();
        }
        let applied = shared
            .write(&self.lock.permit, |state| changes.iter_mut().try_for_each(|one| state.apply_with(one, workers)));
        if let (Err(_), Some(entries)) = (&applied, &mut self.entries) {
            entries.truncate(logged_bytes);
        }
        applied
    }

    fn has_changes(&self) -> bool {
        self.entries.as_ref().is_none_or(|entries| !entries.is_empty())
    }

    /// Once a checkpoint holds the changes so far.
    pub fn start_afresh(&mut self) {
        self.entries = Some(Vec::new());
    }

    /// Appends the changes so far to the log. False if only a checkpoint can hold them.
    pub fn log(&mut self, backing: &Backing) -> Result<bool> {
        require!(!self.lock.permit.is_inherited(), "this process was forked in the middle of a change to the index");
        let Some(entries) = &mut self.entries else { return Ok(false) };
        let mut position = backing.position()?;
        if !entries.is_empty() {
            if !position.append(entries, backing.options.sync)? {
                self.entries = None;
                return Ok(false);
            }
            backing.has_written.store(true, Relaxed);
            *entries = Vec::new();
        }
        backing.arrive_at(position);
        Ok(true)
    }
}
