//! What a forked child must not inherit: locks that other threads held, and a change that was half made.

use std::cell::Cell;
use std::io;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

use once_cell::race::OnceBox;
use same_file::Handle;

static GENERATION: AtomicU64 = AtomicU64::new(0);
/// The latest generation whose forking thread had a [`Borrow`], which lives on in the child.
static FORKED_WITH_BORROW: AtomicU64 = AtomicU64::new(0);
/// Threads that are in `fork`, and threads that are in [`delay_forks`]. Never both at once, but for a moment.
static FORKING: AtomicUsize = AtomicUsize::new(0);
static DELAYING: AtomicUsize = AtomicUsize::new(0);

/// The descriptors of [`Uninherited`] files. It is locked only within [`delay_forks`], so a child finds it free.
#[cfg(unix)]
static CLOSED_IN_CHILD: std::sync::Mutex<Vec<i32>> = std::sync::Mutex::new(Vec::new());

thread_local! {
    static BORROWS: Cell<usize> = const { Cell::new(0) };
}

/// How many forks lie between the first process and this one.
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// A value that a forked child gets afresh.
pub struct PerProcess<T> {
    generation: u64,
    value: T,
    in_child: OnceBox<PerProcess<T>>,
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        watch_forks();
        Self { generation: GENERATION.load(Relaxed), value: T::default(), in_child: OnceBox::new() }
    }
}

impl<T: Default> PerProcess<T> {
    #[inline]
    pub fn get(&self) -> &T {
        let mut current = self;
        while current.generation != GENERATION.load(Relaxed) {
            current = current.in_child.get_or_init(Box::default);
        }
        &current.value
    }

    /// Whether a [`Borrow`] may have come into this process from one that had this value too.
    pub(super) fn may_have_inherited_borrow(&self) -> bool {
        self.generation < FORKED_WITH_BORROW.load(Relaxed)
    }
}

/// Notes that this thread is reading under a lock, which a child of it would know nothing of.
pub(super) struct Borrow(PhantomData<*const ()>);

impl Borrow {
    #[inline]
    pub fn new() -> Self {
        BORROWS.set(BORROWS.get() + 1);
        Self(PhantomData)
    }
}

impl Drop for Borrow {
    #[inline]
    fn drop(&mut self) {
        BORROWS.set(BORROWS.get() - 1);
    }
}

/// An open file that a forked child closes at once. The child would otherwise keep a lock on it alive.
#[derive(Debug)]
pub struct Uninherited {
    handle: ManuallyDrop<Handle>,
    generation: u64,
}

impl Uninherited {
    pub fn open(open: impl FnOnce() -> io::Result<std::fs::File>) -> io::Result<Self> {
        watch_forks();
        delay_forks(|| {
            let handle = Handle::from_file(open()?)?;
            #[cfg(unix)]
            crate::base::lock(&CLOSED_IN_CHILD).push(std::os::fd::AsRawFd::as_raw_fd(&handle));
            Ok(Self { handle: ManuallyDrop::new(handle), generation: GENERATION.load(Relaxed) })
        })
    }

    /// None in a forked child.
    pub fn handle(&self) -> Option<&Handle> {
        (self.generation == GENERATION.load(Relaxed)).then_some(&self.handle)
    }
}

impl Drop for Uninherited {
    fn drop(&mut self) {
        if self.handle().is_some() {
            delay_forks(|| {
                #[cfg(unix)]
                crate::base::lock(&CLOSED_IN_CHILD)
                    .retain(|&open| open != std::os::fd::AsRawFd::as_raw_fd(&*self.handle));
                // SAFETY: it is dropped here alone, and never used again.
                unsafe { ManuallyDrop::drop(&mut self.handle) };
            });
        }
    }
}

/// Runs `change` with no fork in the middle of it. It must be short, and wait for no other thread.
pub fn delay_forks<R>(change: impl FnOnce() -> R) -> R {
    struct Delay;
    impl Drop for Delay {
        fn drop(&mut self) {
            DELAYING.fetch_sub(1, SeqCst);
        }
    }
    loop {
        DELAYING.fetch_add(1, SeqCst);
        let delay = Delay;
        if FORKING.load(SeqCst) == 0 {
            return change();
        }
        drop(delay);
        while FORKING.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
    }
}

#[cfg(unix)]
fn watch_forks() {
    use std::sync::atomic::AtomicBool;

    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        while DELAYING.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
    }
    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKING.store(0, SeqCst);
        DELAYING.store(0, SeqCst);
        let generation = GENERATION.fetch_add(1, SeqCst) + 1;
        if BORROWS.get() > 0 {
            FORKED_WITH_BORROW.store(generation, SeqCst);
        }
        for descriptor in crate::base::lock(&CLOSED_IN_CHILD).drain(..) {
            // SAFETY: its `Uninherited` is of an earlier generation, so it neither lends nor closes it any more.
            unsafe { libc::close(descriptor) };
        }
    }
    // Threads that race here each register the handlers, which does no harm.
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.load(SeqCst) {
        // SAFETY: the handlers neither allocate nor wait, so they may run in the child of a threaded process.
        let failure = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        WATCHING.store(failure == 0, SeqCst);
    }
}

#[cfg(not(unix))]
fn watch_forks() {}
