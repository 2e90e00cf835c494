//! Saving and loading.

use std::io::{self, Cursor, Write};
use std::path::Path;

use super::add::Adder;
use super::callers::NestedWrite;
use super::commit::Commit;
use super::handle::Index;
use super::writer::Writer;
use crate::base::{Error, Result, Workers, reserve};
use crate::disk::{IndexLock, Position, Spill, read_alone, real_path, remove_log, write_index};
use crate::graph::Extent;
use crate::state::State;

impl Index {
    /// Writes the index to `path`, replacing any file there in one step. If that fails, the old file stays whole.
    ///
    /// It waits for a write that is under way; searches go on meanwhile. It refuses a file that this index was loaded
    /// from or saved to if others have committed to that since. An index that was [opened](Self::open) writes a copy,
    /// or to its own path a [`checkpoint`](Self::checkpoint).
    ///
    /// ```
    /// use nearhop::{Index, Key, Metric};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("points.nearhop");
    /// let index = Index::new(2, Metric::L2)?;
    /// index.add(&[3.0, 4.0])?;
    /// index.save(&path)?;
    /// assert_eq!(Index::load(&path)?.get(&[Key::Int(0)])?, [3.0, 4.0]);
    /// # Ok::<(), nearhop::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path.as_ref(), &mut || Ok(()))
    }

    /// Calls `before_waiting` as [`IndexLock::acquire`] does.
    #[doc(hidden)]
    pub fn save_with(&self, path: &Path, before_waiting: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.refuse_in_transaction("save")?;
        let _nested = NestedWrite::begin(self.shared.id)?;
        if self.backing.as_ref().is_some_and(|backing| real_path(path).is_ok_and(|path| path == backing.path)) {
            return self.checkpoint();
        }
        self.save_under(&IndexLock::acquire(path, before_waiting)?)
    }

    /// For a caller that has held the lock since it read the file.
    #[doc(hidden)]
    pub fn save_under(&self, lock: &IndexLock) -> Result<()> {
        self.read_swept(&mut |state| self.install(state, Spill::new(lock.path()), lock))
    }

    /// Adds rows to a new index and saves it, with few of its vectors in memory at a time.
    #[doc(hidden)]
    pub fn build<R, E: From<Error>>(
        &self,
        path: &Path,
        before_waiting: &mut dyn FnMut() -> Result<()>,
        load: impl FnOnce(Adder) -> std::result::Result<R, E>,
    ) -> std::result::Result<R, E> {
        let mut commit = Commit::new(self, self.lock_for_writing()?)?;
        commit.spill = Some(Spill::new(path));
        let result = commit.add_all(load)?;
        Writer::new(&mut commit, Workers::new(None)?).sweep(Extent::Clean)?;
        let spill = commit.spill.take().unwrap_or_else(|| Spill::new(path));
        self.install(&self.shared.read(), spill, &IndexLock::acquire(path, before_waiting)?)?;
        Ok(result)
    }

    fn install(&self, state: &State, spill: Spill, lock: &IndexLock) -> Result<()> {
        self.origins.check(lock.path())?;
        spill.install(state, &state.numbering()?, None)?;
        remove_log(lock.path());
        self.origins.note(lock.path(), None);
        Ok(())
    }

    /// Reads a verified state with no write under way and no removed node left in it. Searches go on meanwhile.
    pub(super) fn read_swept<R>(&self, read: &mut dyn FnMut(&State) -> Result<R>) -> Result<R> {
        self.refuse_in_transaction("copying the index")?;
        if let Some(backing) = &self.backing {
            // Sweeping the index itself would be a commit, which a reader may not make.
            backing.require_open()?;
            return Self::load_mapped(&backing.path)?.read_swept(read);
        }
        self.check_mapped()?;
        self.write(Workers::new(None)?, |writer| {
            writer.sweep(Extent::Clean)?;
            read(&writer.state())
        })
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Buffer::default();
        self.write_to(&mut bytes).map(|()| bytes.0)
    }

    /// Writes the same bytes to `out`, without holding them all in memory.
    pub fn write_to(&self, out: &mut dyn Write) -> Result<()> {
        self.read_swept(&mut |state| write_index(state, &state.numbering()?, None, &mut *out).map_err(Error::from_io))
    }

    /// Reads and verifies a saved index, with every change that has been committed to it. Later changes to either do
    /// not reach the other. A damaged or foreign file gives [`Error::Corrupt`](crate::Error::Corrupt).
    pub fn load(path: impl AsRef<Path>) -> Result<Index> {
        Self::load_from(path.as_ref(), false)
    }

    /// The same with its vectors and long attributes left on disk, each block verified as it is first read.
    ///
    /// Saving over the file is safe, but no other program may change or shorten it in place while the index is in use.
    pub fn load_mapped(path: impl AsRef<Path>) -> Result<Index> {
        Self::load_from(path.as_ref(), true)
    }

    fn load_from(path: &Path, mmap: bool) -> Result<Index> {
        let mut position = Position::open(path)?;
        let index = Index::from_state(position.load(mmap)?);
        index.origins.note(path, position.last_commit());
        Ok(index)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Index> {
        read_alone(Cursor::new(bytes)).map(Index::from_state)
    }
}

/// Bytes in memory, where a lack of it is an error.
#[derive(Default)]
struct Buffer(Vec<u8>);

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        reserve(&mut self.0, bytes.len()).map_err(|_| io::ErrorKind::OutOfMemory)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
