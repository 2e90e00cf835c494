//! The lock that keeps two processes from changing one file or folder.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::sync::unless_refused;

/// A lock on a file that exists only while it is held. The system frees it if the process dies.
///
/// On a mount that has no locks it keeps nobody out.
#[derive(Debug)]
pub struct FileLock {
    path: PathBuf,
    _handle: Handle,
}

impl FileLock {
    /// If another holds the lock, calls `before_waiting`, which may fail instead.
    pub fn acquire(path: &Path, before_waiting: impl FnOnce() -> io::Result<()>) -> io::Result<Self> {
        let mut before_waiting = Some(before_waiting);
        loop {
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => unless_refused(Err(error))?,
                Err(TryLockError::WouldBlock) => {
                    before_waiting.take().map_or(Ok(()), |call| call())?;
                    file.lock()?;
                }
            }
            // The last holder deletes the file, and a lock on a deleted file keeps nobody out.
            let handle = Handle::from_file(file)?;
            match Handle::from_path(path) {
                Ok(current) if current == handle => return Ok(Self { path: path.to_owned(), _handle: handle }),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holders_take_turns_and_leave_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let count = folder.path().join("count");
        fs::write(&count, []).unwrap();
        let add_one = || {
            let _lock = FileLock::acquire(&path, || Ok(())).unwrap();
            assert!(FileLock::acquire(&path, || Err(io::ErrorKind::ResourceBusy.into())).is_err());
            fs::write(&count, vec![0; fs::read(&count).unwrap().len() + 1]).unwrap();
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50).for_each(|_| add_one()));
            }
        });
        assert_eq!(fs::read(&count).unwrap().len(), 200);
        assert!(!path.exists());
    }
}
