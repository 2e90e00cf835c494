//! Transactions, and which calls are part of one.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::add::Add;
use super::callers::is_inside;
use super::draft::Draft;
use super::handle::Index;
use crate::base::{Error, Key, Progress, Result, lock, require};
use crate::memory::PerProcess;

thread_local! {
    /// The transactions that this thread's calls are part of.
    static JOINED: RefCell<Vec<Arc<Slot>>> = const { RefCell::new(Vec::new()) };
}

struct Slot {
    index: u64,
    /// None once it has ended, and in a forked child.
    draft: PerProcess<Mutex<Option<Draft>>>,
}

/// A transaction for callers that cannot wrap it around a closure. Dropping it rolls it back.
pub struct Transaction {
    slot: Arc<Slot>,
    /// For one that is a part of another, how many changes that had when this began.
    outer_changes: Option<u64>,
    has_ended: AtomicBool,
}

impl Index {
    /// Runs `changes`, and makes all that they do to this index take effect at once, or not at all if they fail or panic.
    ///
    /// The closure's own calls see the changes. Other threads and processes see none until the end, and their writes
    /// wait. A transaction within another is a part of that one.
    ///
    /// ```
    /// use nearhop::{Index, Key, Metric};
    ///
    /// let index = Index::new(2, Metric::L2)?;
    /// index.add(&[0.0, 0.0])?;
    /// let failed = index.transaction(|| {
    ///     index.remove(&[Key::Int(0)])?;
    ///     index.add(&[f32::NAN, 1.0])
    /// });
    /// assert!(failed.is_err() && index.contains(&Key::Int(0)));
    /// # Ok::<(), nearhop::Error>(())
    /// ```
    pub fn transaction<R, E: From<Error>>(
        &self,
        changes: impl FnOnce() -> std::result::Result<R, E>,
    ) -> std::result::Result<R, E> {
        let transaction = Arc::new(Transaction::begin(self)?);
        let result = Transaction::run(std::slice::from_ref(&transaction), changes)?;
        transaction.commit(self, None)?;
        Ok(result)
    }

    /// That of this thread's transaction. Its callbacks are no part of it, and nor are the calls that a draft makes.
    #[inline]
    fn slot(&self) -> Option<Arc<Slot>> {
        let id = self.shared.id;
        JOINED.with_borrow(|slots| slots.iter().rfind(|slot| slot.index == id && !is_inside(id)).cloned())
    }

    /// Runs `call` if this thread is in a transaction.
    #[inline]
    pub(super) fn in_draft<R>(&self, call: impl FnOnce(&mut Draft) -> R) -> Option<R> {
        let slot = self.slot()?;
        let _entered = self.shared.enter();
        lock(slot.draft.get()).as_mut().map(call)
    }

    /// The same for a change.
    pub(super) fn change_draft<R>(&self, change: impl FnOnce(&mut Draft) -> Result<R>) -> Option<Result<R>> {
        self.in_draft(|draft| {
            // It stays set after a panic, and after the errors that can come in the middle of a change.
            let was_broken = std::mem::replace(&mut draft.is_broken, true);
            let outcome = change(draft);
            draft.is_broken =
                was_broken || matches!(outcome, Err(Error::Interrupted { .. } | Error::OutOfMemory { .. }));
            draft.changes += u64::from(outcome.is_ok());
            outcome
        })
    }

    pub(super) fn add_to_draft(&self, vectors: &[f32], options: Add) -> Result<Vec<Key>> {
        self.change_draft(|draft| draft.add(self, vectors, options)).unwrap_or_else(|| Err(ended()))
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        self.in_draft(|_| ()).is_some()
    }

    pub(super) fn refuse_in_transaction(&self, call: &str) -> Result<()> {
        require!(!self.is_in_transaction(), "{call} is not possible inside a transaction; do it after that has ended");
        Ok(())
    }
}

impl Transaction {
    /// Waits for other writers, unless this thread is in a transaction of the index already.
    pub fn begin(index: &Index) -> Result<Self> {
        if let Some((slot, changes)) = index.slot().zip(index.in_draft(|draft| draft.changes)) {
            return Ok(Self { slot, outer_changes: Some(changes), has_ended: false.into() });
        }
        let slot = Slot { index: index.shared.id, draft: PerProcess::default() };
        *lock(slot.draft.get()) = Some(Draft::new(index)?);
        Ok(Self { slot: Arc::new(slot), outer_changes: None, has_ended: false.into() })
    }

    /// Makes the `calls` on this thread part of these transactions.
    pub fn run<R>(transactions: &[Arc<Self>], calls: impl FnOnce() -> R) -> R {
        let before = JOINED.with_borrow(Vec::len);
        JOINED.with_borrow_mut(|slots| slots.extend(transactions.iter().map(|one| one.slot.clone())));
        let _leave = scopeguard::guard((), |()| JOINED.with_borrow_mut(|slots| slots.truncate(before)));
        calls()
    }

    /// `progress` may stop it, which rolls it back.
    pub fn commit(&self, index: &Index, progress: Option<Progress>) -> Result<()> {
        self.has_ended.store(true, Relaxed);
        let mut slot = lock(self.slot.draft.get());
        if self.outer_changes.is_some() {
            return slot.as_ref().map(drop).ok_or_else(ended);
        }
        let draft = slot.take().ok_or_else(ended)?;
        drop(slot);
        draft.commit(index, progress)
    }

    /// A part of another transaction cannot be undone alone, so that one fails too if this changed anything.
    pub fn roll_back(&self) {
        if !self.has_ended.swap(true, Relaxed) {
            let mut slot = lock(self.slot.draft.get());
            match (self.outer_changes, slot.as_mut()) {
                (Some(changes), Some(draft)) => draft.is_broken |= draft.changes != changes,
                _ => *slot = None,
            }
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.roll_back();
    }
}

fn ended() -> Error {
    Error::Invalid("the transaction has ended, or belongs to the process that this one was forked from".into())
}
