//! Opening and locking index files.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, ensure};
use nearhop::internal::{IndexLock, MAGIC, MANIFEST, Searchable, replace_file};
use nearhop::{Index, Open, ShardedIndex};
use same_file::is_same_file;

use crate::output;

/// Puts the file's name before an error.
pub(crate) fn in_file<T>(path: &Path, result: nearhop::Result<T>) -> Result<T> {
    result.map_err(|error| anyhow::anyhow!("{}: {error}", path.display()))
}

fn refuse_folder(path: &Path) -> Result<()> {
    ensure!(
        !path.is_dir(),
        "{}: this is a folder, and only search, pairs, inspect and export to Parquet take shards",
        path.display()
    );
    Ok(())
}

pub(crate) fn load_index(path: &Path) -> Result<Index> {
    refuse_folder(path)?;
    in_file(path, Index::load(path))
}

/// For changing an index, whose vectors may not fit in memory.
pub(crate) fn open_index(path: &Path) -> Result<Index> {
    refuse_folder(path)?;
    in_file(path, Index::open_with(path, Open { mmap: true, before_waiting: announce_wait, ..Open::default() }))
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

/// Replaces the file with what `fill` writes, unless that fails.
pub(crate) fn write_file(path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let mut failure = None;
    let replaced = replace_file(path, |file| {
        failure = fill(file).err();
        failure.as_ref().map_or(Ok(()), |_| Err(io::ErrorKind::Other.into()))
    });
    failure.map_or_else(|| replaced.with_context(|| format!("{}: cannot write there", path.display())), Err)
}

/// Waits for any other writer.
pub(crate) fn lock_index(path: &Path) -> Result<IndexLock> {
    ensure!(!path.is_dir(), "{}: this is a folder, not an index file", path.display());
    IndexLock::acquire(path, &mut || announce_wait(path))
        .with_context(|| format!("{}: cannot write there", path.display()))
}

pub(crate) fn announce_wait(path: &Path) -> nearhop::Result<()> {
    static ANNOUNCED: Once = Once::new();
    ANNOUNCED.call_once(|| output::notes(path, &["waiting for another writer that is changing it"]));
    Ok(())
}

/// Puts the index's name before an error of the index itself, as opposed to one of an input.
pub(crate) fn in_index<T>(path: &Path, result: Result<T>) -> Result<T> {
    result.or_else(|error| in_file(path, Err(error.downcast()?)))
}
