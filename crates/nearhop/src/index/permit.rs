//! The right to change an index in memory, which one thread has at a time.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use crate::base::{Result, lock, require};
use crate::memory::generation;

#[derive(Default)]
pub struct Permits {
    holder: Mutex<Holder>,
    changed: Condvar,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Holder {
    #[default]
    Nobody,
    /// It is taking in the commits of other processes, which readers must wait for.
    Follower,
    Writer(ThreadId),
}

/// It borrows nothing, so that a transaction can keep it between calls.
pub struct Permit {
    permits: Arc<Permits>,
    generation: u64,
}

impl Permits {
    /// None while a writer has it. That one has taken in all commits, and keeps other processes from making more.
    pub fn for_follower(self: &Arc<Self>) -> Option<Permit> {
        let holder = self.wait_while(|holder| holder == Holder::Follower);
        (*holder == Holder::Nobody).then(|| self.grant(holder))
    }

    /// The writer counts as a follower until [`Permit::start_writing`].
    pub fn for_writer(self: &Arc<Self>) -> Result<Permit> {
        let this_thread = Holder::Writer(thread::current().id());
        let holder = self.wait_while(|holder| holder != Holder::Nobody && holder != this_thread);
        require!(*holder == Holder::Nobody, "this thread is already changing the index, in another task's transaction");
        Ok(self.grant(holder))
    }

    fn wait_while(&self, is_busy: impl Fn(Holder) -> bool) -> MutexGuard<'_, Holder> {
        self.changed.wait_while(lock(&self.holder), |holder| is_busy(*holder)).unwrap_or_else(PoisonError::into_inner)
    }

    fn grant(self: &Arc<Self>, mut holder: MutexGuard<'_, Holder>) -> Permit {
        *holder = Holder::Follower;
        Permit { permits: self.clone(), generation: generation() }
    }
}

impl Permit {
    pub fn start_writing(&self) {
        self.pass_to(Holder::Writer(thread::current().id()));
    }

    /// Whether this process is a child of the one that holds it.
    pub fn is_inherited(&self) -> bool {
        self.generation != generation()
    }

    fn pass_to(&self, holder: Holder) {
        if !self.is_inherited() {
            *lock(&self.permits.holder) = holder;
            self.permits.changed.notify_all();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.pass_to(Holder::Nobody);
    }
}
