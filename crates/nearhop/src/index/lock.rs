//! The locks that let searches run during a write.
//!
//! A panic in a caller's callback poisons a lock but leaves the data whole, so poison is ignored.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::{self, ThreadId};

use crate::base::{Result, lock, require};

/// State `S` that many threads read, and that one writer at a time changes in short steps, keeping notes `N`.
pub struct Shared<S, N> {
    state: RwLock<S>,
    /// A writer waits for long readers here, where its waiting does not hold up short ones.
    long_reads: RwLock<()>,
    notes: Mutex<N>,
    writer: Mutex<Option<ThreadId>>,
}

impl<S, N: Default> Shared<S, N> {
    pub fn new(state: S) -> Self {
        Self {
            state: RwLock::new(state),
            long_reads: RwLock::new(()),
            notes: Mutex::default(),
            writer: Mutex::new(None),
        }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, S> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a read that passes over the whole state.
    pub fn read_long<R>(&self, read: impl FnOnce(&S) -> R) -> R {
        let _gate = self.long_reads.read().unwrap_or_else(PoisonError::into_inner);
        read(&self.read())
    }

    /// Waits for the turn to write.
    pub fn turn(&self) -> Result<Turn<'_, S, N>> {
        let this_thread = Some(thread::current().id());
        require!(*lock(&self.writer) != this_thread, "the index cannot be changed or saved from its own callback");
        let notes = lock(&self.notes);
        *lock(&self.writer) = this_thread;
        Ok(Turn { shared: self, notes })
    }
}

/// The sole right to change the state. It dereferences to the writer's notes.
pub struct Turn<'a, S, N> {
    shared: &'a Shared<S, N>,
    notes: MutexGuard<'a, N>,
}

impl<'a, S, N: Default> Turn<'a, S, N> {
    /// No other writer can be waiting, so this may be held for long and holds up no search.
    pub fn read(&self) -> RwLockReadGuard<'a, S> {
        self.shared.read()
    }

    /// Searches wait while this is held.
    pub fn write(&self) -> RwLockWriteGuard<'a, S> {
        let _gate = self.shared.long_reads.write().unwrap_or_else(PoisonError::into_inner);
        self.shared.state.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S, N> Deref for Turn<'_, S, N> {
    type Target = N;

    fn deref(&self) -> &N {
        &self.notes
    }
}

impl<S, N> DerefMut for Turn<'_, S, N> {
    fn deref_mut(&mut self) -> &mut N {
        &mut self.notes
    }
}

impl<S, N> Drop for Turn<'_, S, N> {
    fn drop(&mut self) {
        *lock(&self.shared.writer) = None;
    }
}
