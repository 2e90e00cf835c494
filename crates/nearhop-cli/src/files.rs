//! Loads and replaces index files, one writer at a time.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nearhop::internal::{FileLock, MAGIC, MANIFEST, Searchable, follow_links};
use nearhop::{Index, ShardedIndex};
use same_file::is_same_file;

use crate::output;

/// Puts the file's name before an error.
pub(crate) fn in_file<T>(path: &Path, result: nearhop::Result<T>) -> Result<T> {
    result.map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
}

pub(crate) fn load_index(path: &Path) -> Result<Index> {
    ensure!(!path.is_dir(), "{}: this is a folder, and only search, pairs and inspect take shards", path.display());
    in_file(path, Index::load(path))
}

/// Whether this is an index file or a folder of shards, whole or not.
pub(crate) fn is_index(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.join(MANIFEST).is_file()
        || path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC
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
    _lock: FileLock,
}

impl Writer {
    /// Waits for any other writer.
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        let cannot_write = || format!("{}: cannot write there", path.display());
        // Writers that come through a symbolic link must meet at the same lock.
        let real = follow_links(path).with_context(cannot_write)?;
        let Some(name) = real.file_name().filter(|_| !real.is_dir()) else {
            bail!("{}: this is a folder, not an index file", path.display());
        };
        let lock_path = real.with_file_name(OsString::from_iter([".".as_ref(), name, ".lock".as_ref()]));
        let announce = || {
            output::notes(path, &["waiting for another command that is changing it"]);
            Ok(())
        };
        Ok(Self { path: path.to_owned(), _lock: FileLock::acquire(&lock_path, announce).with_context(cannot_write)? })
    }

    pub(crate) fn save(self, index: &Index) -> Result<()> {
        in_file(&self.path, index.save(&self.path))
    }
}
