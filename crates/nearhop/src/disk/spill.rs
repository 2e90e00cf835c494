//! Moving vectors out of memory during a long write, into the file that is to be the next checkpoint.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::container::ALIGNMENT;
use super::replace::Replacement;
use super::save::write_index;
use crate::base::{Error, Result};
use crate::graph::Numbering;
use crate::memory::Mapped;
use crate::state::{Change, State};
use crate::store::{Format, Vectors};

/// Where the vectors start in an index file.
const START: u64 = ALIGNMENT as u64;
const BUFFER_BYTES: usize = 1 << 20;

/// The next version of an index file, which may already hold the vectors.
pub struct Spill {
    path: PathBuf,
    written: Option<(Replacement, Arc<Mapped>)>,
}

impl Spill {
    /// It makes no file until it is used.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), written: None }
    }

    /// The file and its bytes of vectors, if those are the state's mapped rows.
    fn take_written(&mut self, state: &State) -> Option<(Replacement, usize)> {
        let (replacement, mapped) = self.written.take()?;
        state
            .vectors
            .mapped()
            .is_some_and(|own| Arc::ptr_eq(own, &mapped))
            .then_some((replacement, mapped.unverified().len()))
    }

    /// Writes the vectors that it does not hold yet, in this `format`, and maps them all.
    pub fn take_vectors(&mut self, state: &State, format: Format) -> Result<Change<'static>> {
        let old = &state.vectors;
        if let Some((mut replacement, bytes)) = self.take_written(state).filter(|_| format.narrow == old.format.narrow)
        {
            replacement.file().write_all(old.recent().all())?;
            let mapped = self.map(replacement, bytes + old.recent().bytes())?;
            return old.remapped(mapped).map(Change::ReplaceVectors);
        }
        let mut replacement = Replacement::new(&self.path)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, replacement.file());
        out.seek(SeekFrom::Start(START))?;
        let mut row = vec![0; format.row_bytes()];
        for node in 0..state.graph.slots() as u32 {
            old.converted(node, format, &mut row);
            out.write_all(&row)?;
        }
        out.into_inner().map_err(io::IntoInnerError::into_error)?;
        old.intact()?;
        let mapped = self.map(replacement, state.graph.slots() * format.row_bytes())?;
        Ok(Change::ReplaceVectors(Vectors::in_file(format, mapped)))
    }

    fn map(&mut self, mut replacement: Replacement, bytes: usize) -> Result<Arc<Mapped>> {
        let mapped = Arc::new(Mapped::verified(replacement.file(), START, bytes)?);
        self.written = Some((replacement, mapped.clone()));
        Ok(mapped)
    }

    /// Writes the rest of the index as [`write_index`] does, and replaces the file.
    pub fn install(mut self, state: &State, numbering: &Numbering, commit: Option<u64>) -> Result<()> {
        let is_in_place = state.vectors.is_in_order() && state.nodes() == state.graph.slots();
        let (mut replacement, bytes) = match self.take_written(state).filter(|_| is_in_place) {
            Some(written) => written,
            None => (Replacement::new(&self.path)?, 0),
        };
        let out = Skipping { file: replacement.file(), position: 0, end: START + bytes as u64 };
        write_index(state, numbering, commit, out).map_err(Error::from_io)?;
        Ok(replacement.install()?)
    }
}

/// Writes a file from its start, but for the vectors up to `end`, which it holds already.
struct Skipping<'a> {
    file: &'a mut File,
    position: u64,
    end: u64,
}

impl Write for Skipping<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let up_to = |end: u64| bytes.len().min((end - self.position) as usize);
        let mut write = |bytes| positioned_io::WriteAt::write_at(self.file, self.position, bytes);
        let done = match self.position {
            ..START => write(&bytes[..up_to(START)])?,
            position if position < self.end => up_to(self.end),
            _ => write(bytes)?,
        };
        self.position += done as u64;
        Ok(done)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
