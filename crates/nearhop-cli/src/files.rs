//! Loads and replaces index files, one writer at a time.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nearhop::{Index, Searchable, ShardedIndex};
use same_file::{Handle, is_same_file};

use crate::output;

/// Puts the file's name before an error.
pub(crate) fn in_file<T>(path: &Path, result: nearhop::Result<T>) -> Result<T> {
    result.map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
}

pub(crate) fn load_index(path: &Path) -> Result<Index> {
    ensure!(!path.is_dir(), "{}: this is a folder, and only search and inspect take shards", path.display());
    in_file(path, Index::load(path))
}

/// Opens an index file or a folder of shards.
pub(crate) fn load_searchable(path: &Path, mmap: bool) -> Result<Box<dyn Searchable>> {
    Ok(if path.is_dir() {
        Box::new(in_file(path, if mmap { ShardedIndex::load_mapped(path) } else { ShardedIndex::load(path) })?)
    } else {
        Box::new(in_file(path, if mmap { Index::load_mapped(path) } else { Index::load(path) })?)
    })
}

/// Refuses an output that would replace the command's own input.
pub(crate) fn check_distinct(input: &Path, output: &Path) -> Result<()> {
    // Comparing opens both, which would block on a pipe.
    let same = output.is_file() && input.is_file() && is_same_file(input, output)?;
    ensure!(!same, "{}: this is the input too; choose another output", output.display());
    Ok(())
}

/// The sole right to replace an index file, held from before it is loaded until it is saved.
///
/// Saving swaps the index file for a new one, so the lock is on a hidden file beside it. Readers need no lock.
pub(crate) struct Writer {
    path: PathBuf,
    lock_path: PathBuf,
    _lock: Handle,
}

impl Writer {
    /// Waits for any other writer.
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        // Writers that come through a symbolic link must meet at the same lock.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let Some(name) = real.file_name().filter(|_| !real.is_dir()) else {
            bail!("{}: this is a folder, not an index file", path.display());
        };
        let lock_path = real.with_file_name(OsString::from_iter([".".as_ref(), name, ".lock".as_ref()]));
        let lock = acquire(&lock_path, path).with_context(|| format!("{}: cannot write there", path.display()))?;
        Ok(Self { path: path.to_owned(), lock_path, _lock: lock })
    }

    pub(crate) fn save(self, index: &Index) -> Result<()> {
        in_file(&self.path, index.save(&self.path))
    }
}

fn acquire(lock_path: &Path, index: &Path) -> io::Result<Handle> {
    let mut announced = false;
    loop {
        let file = File::options().write(true).create(true).truncate(false).open(lock_path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                if !std::mem::replace(&mut announced, true) {
                    output::notes(index, &["waiting for another command that is changing it"]);
                }
                file.lock()?;
            }
            other => other?,
        }
        // The last holder deletes the file, and a lock on a deleted file keeps nobody out.
        let handle = Handle::from_file(file)?;
        match Handle::from_path(lock_path) {
            Ok(current) if current == handle => return Ok(handle),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.lock_path);
    }
}
