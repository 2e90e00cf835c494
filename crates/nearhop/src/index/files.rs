//! Saving and loading.

use std::fs::File;
use std::io::{self, Cursor, Write};
use std::path::Path;

use super::handle::Index;
use crate::base::{Error, Result, reserve};
use crate::disk::{read_index, replace_file, write_index};

impl Index {
    /// Writes the index to `path`, replacing any file there in one step. If that fails, the old file stays whole.
    ///
    /// It waits for a write that is under way; searches go on meanwhile.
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
        self.check_mapped()?;
        self.read_swept(|state| {
            let numbering = state.numbering()?;
            Ok(replace_file(path.as_ref(), |file| write_index(state, &numbering, file))?)
        })
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check_mapped()?;
        let mut bytes = Buffer::default();
        self.read_swept(|state| write_index(state, &state.numbering()?, &mut bytes).map_err(Error::from_io))?;
        Ok(bytes.0)
    }

    /// Reads and verifies a saved index. A damaged or foreign file gives [`Error::Corrupt`](crate::Error::Corrupt).
    pub fn load(path: impl AsRef<Path>) -> Result<Index> {
        read_index(&File::open(path)?, None).map(Index::from_contents)
    }

    /// Opens a saved index with its vectors and long attributes left on disk, each block verified as it is first read.
    ///
    /// The first `add` or `remove` brings the vectors into memory. Saving over the file is safe, but no other program may
    /// change or shorten it in place while the index is open.
    pub fn load_mapped(path: impl AsRef<Path>) -> Result<Index> {
        let file = File::open(path)?;
        read_index(&file, Some(&file)).map(Index::from_contents)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Index> {
        read_index(Cursor::new(bytes), None).map(Index::from_contents)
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
