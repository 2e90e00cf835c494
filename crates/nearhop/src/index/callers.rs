//! Which indexes a thread is in the middle of a call to, so that a write from a callback fails where it would deadlock.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use once_cell::race::OnceBox;

use crate::base::{Result, lock, require};
use crate::memory::PerProcess;

thread_local! {
    static ENTERED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// While it lives, this thread is in a call to the index of this id.
pub struct Entered(());

impl Entered {
    #[inline]
    pub fn new(index: u64) -> Self {
        ENTERED.with_borrow_mut(|entered| entered.push(index));
        Self(())
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}

/// Before this thread enters a call: whether a callback is making it.
pub fn is_in_callback() -> bool {
    ENTERED.with_borrow(|entered| !entered.is_empty())
}

/// Whether this thread is in a call to the index of this id.
pub fn is_inside(index: u64) -> bool {
    ENTERED.with_borrow(|entered| entered.contains(&index))
}

/// A write to one index from the callbacks of others, which cannot go on until it ends.
pub struct NestedWrite(Arc<Wait>);

struct Wait {
    held: Vec<u64>,
    wanted: u64,
}

fn waits() -> &'static Mutex<Vec<Arc<Wait>>> {
    static WAITS: OnceBox<PerProcess<Mutex<Vec<Arc<Wait>>>>> = OnceBox::new();
    WAITS.get_or_init(Box::default).get()
}

impl NestedWrite {
    /// None outside any callback. It fails if the write would wait for a call that waits for this thread.
    pub fn begin(index: u64) -> Result<Option<Self>> {
        let held = ENTERED.with_borrow(Vec::clone);
        if held.is_empty() {
            return Ok(None);
        }
        require!(!held.contains(&index), "the index cannot be changed or saved from its own callback");
        let mut waits = lock(waits());
        require!(
            !leads_to(&waits, index, &held),
            "the index cannot be changed or saved from this callback, since a callback of its own is waiting for this one"
        );
        let wait = Arc::new(Wait { held, wanted: index });
        waits.push(wait.clone());
        Ok(Some(Self(wait)))
    }
}

/// Whether a call to `index` waits for one of `ends`. It ends, since no wait that closes a circle is ever listed.
fn leads_to(waits: &[Arc<Wait>], index: u64, ends: &[u64]) -> bool {
    ends.contains(&index) || waits.iter().any(|wait| wait.held.contains(&index) && leads_to(waits, wait.wanted, ends))
}

impl Drop for NestedWrite {
    fn drop(&mut self) {
        lock(waits()).retain(|wait| !Arc::ptr_eq(wait, &self.0));
    }
}
