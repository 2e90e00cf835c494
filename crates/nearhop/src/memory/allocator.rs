//! An allocator for the command line, whose file readers use libraries that would abort for lack of memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::base::is_in_trial;

static EXITS: AtomicBool = AtomicBool::new(false);

/// The system's allocator, which can end the process as a failed command does.
#[derive(Debug)]
pub struct CommandAllocator;

impl CommandAllocator {
    /// From now on, a failed allocation prints one line and exits with status 1.
    pub fn exit_on_failure() {
        EXITS.store(true, Relaxed);
    }
}

#[inline]
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && EXITS.load(Relaxed) && !is_in_trial() {
        // It stays locked, so threads that fail together print once.
        let mut errors = std::io::stderr().lock();
        let _ = errors.write_all(b"error: there is not enough memory\n");
        std::process::exit(1);
    }
    memory
}

// SAFETY: every call goes to `System` unchanged, and nothing here unwinds.
unsafe impl GlobalAlloc for CommandAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract, which is the same for `System`.
        checked(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
