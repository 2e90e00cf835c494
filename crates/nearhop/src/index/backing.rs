//! The file that an open index lives in, and how far this handle has read it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use arc_swap::ArcSwapOption;

use crate::base::{Error, Result, Settings};
use crate::disk::{Keeper, Position};

/// A log may grow to a part of the file, but always to this. A longer one means fewer checkpoints and a slower `open`.
const LEAST_LOG_BYTES: u64 = if cfg!(test) { 16 << 10 } else { 8 << 20 };
const FILE_PER_LOG: u64 = 2;
/// Beside a mapped file the logged rows are in memory, so there it is a smaller part, but always this.
const LEAST_MAPPED_LOG_BYTES: u64 = 64 << 20;
const MAPPED_FILE_PER_LOG: u64 = 16;
/// The system takes milliseconds to free a deleted file of this size.
const SLOW_TO_FREE_BYTES: u64 = 16 << 20;

/// The options of [`Index::open_with`](crate::Index::open_with). End a literal with `..Open::default()`.
#[derive(Clone, Debug)]
pub struct Open {
    /// With these, a missing index is created, and one that has other settings is refused.
    pub settings: Option<Settings>,
    /// Refuse every change, and write nothing.
    pub readonly: bool,
    /// Leave the vectors and long attributes in the file, where all processes share them.
    pub mmap: bool,
    /// Wait for the disk at each commit, which is the default. Without it, a commit survives a killed process but not
    /// a power cut.
    pub sync: bool,
    /// Called before waiting for another writer, and after each signal. An error ends the wait.
    #[doc(hidden)]
    pub before_waiting: fn(&Path) -> Result<()>,
}

impl Default for Open {
    fn default() -> Self {
        Self { settings: None, readonly: false, mmap: false, sync: true, before_waiting: |_| Ok(()) }
    }
}

pub struct Backing {
    /// Absolute, with no symbolic link at its end.
    pub path: PathBuf,
    pub options: Open,
    pub lock_file: Arc<Keeper>,
    /// None once the index is closed.
    position: ArcSwapOption<Position>,
    /// Whether the state may hold more than the position does. Unless a change is under way, it must be loaded again.
    is_ahead: AtomicBool,
    pub has_written: AtomicBool,
    /// After a checkpoint has failed, how long the log must be for the next try.
    pub retry_bytes: AtomicU64,
}

impl Backing {
    pub fn new(path: PathBuf, options: Open, position: Position) -> Self {
        Self {
            path,
            options,
            lock_file: Arc::default(),
            position: ArcSwapOption::from_pointee(position),
            is_ahead: false.into(),
            has_written: false.into(),
            retry_bytes: 0.into(),
        }
    }

    pub fn position(&self) -> Result<Position> {
        self.position.load().as_deref().cloned().ok_or_else(closed)
    }

    pub fn require_open(&self) -> Result<()> {
        self.position.load().as_ref().map(drop).ok_or_else(closed)
    }

    /// Whether the state is what the disk holds.
    pub fn is_current(&self) -> Result<bool> {
        Ok(self.position.load().as_ref().ok_or_else(closed)?.is_current()? && !self.is_ahead())
    }

    pub fn is_ahead(&self) -> bool {
        self.is_ahead.load(SeqCst)
    }

    /// Before the state changes.
    pub fn leave_position(&self) {
        self.is_ahead.store(true, SeqCst);
    }

    /// Once the state is that of `position`.
    pub fn arrive_at(&self, position: Position) {
        let position = Arc::new(position);
        let old = self.position.swap(Some(position.clone()));
        self.is_ahead.store(false, SeqCst);
        if let Some(old) = old.filter(|old| !old.has_file_of(&position)) {
            drop_aside(old.file_bytes(), old);
        }
    }

    pub fn close(&self) {
        self.position.store(None);
        self.lock_file.clear();
    }

    pub fn before_waiting(&self) -> Result<()> {
        (self.options.before_waiting)(&self.path)
    }

    /// Past this a checkpoint is due, and a commit that is larger is itself made as one.
    pub fn most_log_bytes(&self) -> Result<u64> {
        let file_bytes = self.position()?.file_bytes();
        let most = LEAST_LOG_BYTES.max(file_bytes / FILE_PER_LOG);
        Ok(if self.options.mmap {
            most.min(LEAST_MAPPED_LOG_BYTES.max(file_bytes / MAPPED_FILE_PER_LOG))
        } else {
            most
        })
    }
}

fn closed() -> Error {
    Error::Invalid("the index is closed".into())
}

/// Drops what may be the last hold on a replaced file, without making the caller wait.
pub fn drop_aside(file_bytes: u64, held: impl Send + 'static) {
    if file_bytes >= SLOW_TO_FREE_BYTES {
        let _ = thread::Builder::new().spawn(move || drop(held));
    }
}
