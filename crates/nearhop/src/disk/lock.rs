//! The lock that keeps two processes from changing one file or folder.

use std::cell::RefCell;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use same_file::Handle;

use super::replace::{follow_links, regular_file};
use super::sync::unless_refused;
use crate::base::{Error, Result, lock, require};
use crate::memory::{PerProcess, Uninherited};

/// Of an index's name, in that of its lock. Indexes whose names differ only after that share a lock.
const MOST_NAME_BYTES: usize = 240;

thread_local! {
    static HELD: RefCell<Vec<Weak<Uninherited>>> = const { RefCell::new(Vec::new()) };
}

/// A lock on a file that exists only while it is in use. The system frees it if the process dies.
///
/// On a mount that has no locks it keeps nobody out.
pub struct FileLock {
    path: PathBuf,
    /// None once it is dropped.
    file: Option<Arc<Uninherited>>,
    keeper: Option<Arc<Keeper>>,
}

/// Keeps a lock's file between uses, since making and deleting it takes half as long as a sync.
#[derive(Default)]
pub struct Keeper(PerProcess<Mutex<Option<(PathBuf, Uninherited)>>>);

/// For a lock that is wanted only if it is free.
pub fn never_wait() -> Result<()> {
    Err(Error::Interrupted { added: 0 })
}

impl FileLock {
    /// If another holds the lock, calls `before_waiting`, which may fail instead. It does so again after each signal.
    pub fn acquire(path: &Path, before_waiting: &mut dyn FnMut() -> Result<()>) -> Result<Self> {
        Self::acquire_from(None, path, before_waiting)
    }

    /// Tries a file that is `open` already, before any other.
    fn acquire_from(
        mut open: Option<Uninherited>,
        path: &Path,
        before_waiting: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let mut has_waited = false;
        loop {
            let file = open.take().map_or_else(|| Uninherited::open(|| open_or_create(path)), Ok)?;
            let Some(handle) = file.handle() else { continue };
            match handle.as_file().try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => unless_refused(Err(error))?,
                Err(TryLockError::WouldBlock) => {
                    if !has_waited {
                        before_waiting()?;
                    }
                    let outcome = handle.as_file().lock();
                    has_waited = outcome.is_ok();
                    match outcome {
                        Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                        outcome => outcome?,
                    }
                }
            }
            // The last holder may have deleted the file, and a lock on a deleted file keeps nobody out.
            match Handle::from_path(path) {
                Ok(current) if current == *handle => return Ok(Self::held(path, file)),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
    }

    fn held(path: &Path, file: Uninherited) -> Self {
        let file = Arc::new(file);
        // It fails only on a thread that is ending.
        let _ = HELD.try_with(|held| {
            held.borrow_mut().retain(|other| other.strong_count() > 0);
            held.borrow_mut().push(Arc::downgrade(&file));
        });
        Self { path: path.to_owned(), file: Some(file), keeper: None }
    }
}

/// One that another user left can be locked without the right to write to it.
fn open_or_create(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path).or_else(|error| File::open(path).or(Err(error)))
}

fn is_held_by_this_thread(path: &Path) -> bool {
    let Ok(handle) = Handle::from_path(path) else { return false };
    HELD.with_borrow(|held| held.iter().filter_map(Weak::upgrade).any(|file| file.handle() == Some(&handle)))
}

impl std::fmt::Debug for FileLock {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("FileLock").field(&self.path).finish()
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let Some(file) = self.file.take() else { return };
        let Some(handle) = file.handle() else { return };
        match &self.keeper {
            Some(keeper) if handle.as_file().unlock().is_ok() => {
                *lock(keeper.0.get()) = Arc::into_inner(file).map(|file| (self.path.clone(), file));
            }
            _ => drop(fs::remove_file(&self.path)),
        }
    }
}

impl Keeper {
    fn take(&self) -> Option<(PathBuf, Uninherited)> {
        lock(self.0.get()).take()
    }

    /// Deletes the file, unless another writer holds its lock.
    pub fn clear(&self) {
        if let Some((path, file)) = self.take() {
            let _ = FileLock::acquire_from(Some(file), &path, &mut never_wait);
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.clear();
    }
}

/// The sole right to change an index file and its log. Readers need none.
///
/// A checkpoint swaps the file for a new one, so the lock is on a hidden file beside it.
pub struct IndexLock {
    path: PathBuf,
    lock: FileLock,
}

impl IndexLock {
    /// Waits for any other writer, as [`FileLock::acquire`] does.
    pub fn acquire(path: &Path, before_waiting: &mut dyn FnMut() -> Result<()>) -> Result<Self> {
        regular_file(path)?;
        // Writers that come through a symbolic link must meet at the same lock.
        Self::acquire_at(follow_links(path)?, None, before_waiting)
    }

    /// For a path whose links have been followed, and a writer that will come again.
    pub(crate) fn acquire_kept(
        path: &Path,
        keeper: &Arc<Keeper>,
        before_waiting: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let mut held = Self::acquire_at(path.to_owned(), keeper.take().map(|(_, file)| file), before_waiting)?;
        held.lock.keeper = Some(keeper.clone());
        Ok(held)
    }

    fn acquire_at(
        path: PathBuf,
        open: Option<Uninherited>,
        before_waiting: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = &name[..name.floor_char_boundary(MOST_NAME_BYTES)];
        let [lock, queue] = ["lock", "queue"].map(|kind| path.with_file_name(format!(".{name}.{kind}")));
        if !queue.exists()
            && let Ok(lock) = FileLock::acquire_from(open, &lock, &mut never_wait)
        {
            return Ok(Self { lock, path });
        }
        require!(
            !is_held_by_this_thread(&lock),
            "this thread is already changing that file, through another index or in another task's transaction"
        );
        // A writer in a loop would win the lock again before a waiting one had woken, so it must pass this one first.
        let _queue = FileLock::acquire(&queue, before_waiting)?;
        Ok(Self { lock: FileLock::acquire(&lock, before_waiting)?, path })
    }

    /// That of the index file, with no symbolic link at its end.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holders_take_turns_and_leave_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let count = folder.path().join("count");
        fs::write(&count, []).unwrap();
        let add_one = || {
            let _lock = IndexLock::acquire(&count, &mut || Ok(())).unwrap();
            assert!(IndexLock::acquire(&count, &mut || Ok(())).is_err());
            fs::write(&count, vec![0; fs::read(&count).unwrap().len() + 1]).unwrap();
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50).for_each(|_| add_one()));
            }
        });
        assert_eq!(fs::read(&count).unwrap().len(), 200);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
