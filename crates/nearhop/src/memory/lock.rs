use std::cell::UnsafeCell;
use std::ops::Deref;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use super::fork::{Borrow, PerProcess, delay_forks};
use crate::base::{Result, require};

/// A read-write lock that a forked child finds free, with its value whole.
pub struct ForkSafeLock<T> {
    value: UnsafeCell<T>,
    lock: PerProcess<RwLock<()>>,
}

// SAFETY: the value is reached only under the lock, as in `RwLock`.
unsafe impl<T: Send + Sync> Sync for ForkSafeLock<T> {}

impl<T> std::panic::RefUnwindSafe for ForkSafeLock<T> {}

impl<T> ForkSafeLock<T> {
    pub fn new(value: T) -> Self {
        Self { value: UnsafeCell::new(value), lock: PerProcess::default() }
    }

    #[inline]
    pub fn read(&self) -> ReadGuard<'_, T> {
        let guard = self.lock.get().read().unwrap_or_else(PoisonError::into_inner);
        ReadGuard { value: &self.value, _guard: guard, _borrow: Borrow::new() }
    }

    /// Readers and forks wait for `change`, so it must be short.
    pub fn write<R>(&self, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        require!(
            !self.lock.may_have_inherited_borrow(),
            "this process was forked from an index's callback, so it can change only indexes that it makes or loads"
        );
        let _guard = self.lock.get().write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock keeps out this process's readers. Of its parent's threads only the one that forked lives
        // on, and that one was not reading.
        delay_forks(|| change(unsafe { &mut *self.value.get() }))
    }
}

pub struct ReadGuard<'a, T> {
    value: &'a UnsafeCell<T>,
    _guard: RwLockReadGuard<'a, ()>,
    _borrow: Borrow,
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: while the guard lives no writer holds the lock, and no fork comes in the middle of a write.
        unsafe { &*self.value.get() }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    /// Whether `check` holds in a forked child.
    fn holds_in_child(check: impl FnOnce() -> bool) -> bool {
        // SAFETY: the child only uses this lock, which allocates at most, and then exits without unwinding.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::_exit(i32::from(!check()));
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0) == child && status == 0
        }
    }

    #[test]
    fn a_child_finds_it_free_and_whole_whatever_other_threads_were_doing() {
        let lock = ForkSafeLock::new([0, 0]);
        let done = AtomicBool::new(false);
        let count = |pair: &mut [u64; 2]| {
            pair[0] += 1;
            std::thread::yield_now();
            pair[1] += 1;
            Ok(pair[0] == pair[1])
        };
        let whole = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) && lock.write(count).unwrap() {
                    std::thread::yield_now()
                }
            });
            scope.spawn(|| {
                while !done.load(Relaxed) && lock.read().iter().all(|&count| count < u64::MAX) {
                    std::hint::spin_loop()
                }
            });
            let whole = (0..50).all(|_| holds_in_child(|| matches!(lock.write(count), Ok(true))));
            done.store(true, Relaxed);
            whole
        });
        assert!(whole);
    }

    #[test]
    fn a_child_that_was_forked_in_the_middle_of_a_read_cannot_write() {
        let lock = ForkSafeLock::new(1);
        let guard = lock.read();
        let write = |lock: &ForkSafeLock<i32>| lock.write(|_| Ok(())).is_ok();
        assert!(holds_in_child(|| *lock.read() == *guard && !write(&lock) && write(&ForkSafeLock::new(2))));
    }
}
