//! Rectangular arrays that can be read a range of rows at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use nearhop::Key;

use super::element::Kind;
use crate::error::refuse;
use crate::input::{Input, Source, check_dim};
use crate::{Place, Result, Vectors};

pub trait Array: Send + 'static {
    /// Rows, and numbers per row.
    fn shape(&self) -> (u64, u64);
    fn read_values(&mut self, rows: Range<u64>, out: &mut Vec<f32>) -> Result<()>;
    fn read_keys(&mut self, rows: Range<u64>, out: &mut Vec<Key>) -> Result<()>;
}

/// Reads an array of vectors, and one of their keys, side by side.
pub fn input<A: Array>(vectors: A, keys: Option<A>) -> Result<Input> {
    let (rows, dim) = vectors.shape();
    Input::new(dim, rows, Arrays { vectors, keys, unread: 0..rows })
}

struct Arrays<A> {
    vectors: A,
    keys: Option<A>,
    unread: Range<u64>,
}

impl<A: Array> Source for Arrays<A> {
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<()> {
        let rows = self.unread.start..self.unread.end.min(self.unread.start + limit as u64);
        if rows.is_empty() {
            return Ok(());
        }
        self.unread.start = rows.end;
        if let Some(keys) = &mut self.keys {
            keys.read_keys(rows.clone(), into.keys_mut())?;
        }
        self.vectors.read_values(rows, &mut into.values)
    }
}

pub fn decode_keys(kind: Kind, bytes: &[u8], rows: Range<u64>, out: &mut Vec<Key>) -> Result<()> {
    for (row, bytes) in rows.zip(bytes.chunks_exact(kind.size())) {
        out.push(kind.key(bytes).map_err(|error| error.at(Place::Row(row)))?);
    }
    Ok(())
}

/// Numbers that lie uncompressed in a file, from byte `start` on.
pub struct Matrix {
    file: File,
    start: u64,
    rows: u64,
    dim: usize,
    kind: Kind,
    pub big_endian: bool,
    pub column_major: bool,
    bytes: Vec<u8>,
}

impl Matrix {
    /// Fails unless the file is long enough to hold it.
    pub fn open(path: &Path, start: u64, (rows, dim): (u64, u64), kind: Kind) -> Result<Self> {
        let dim = check_dim(dim)?;
        let file = File::open(path)?;
        let present = file.metadata()?.len().saturating_sub(start) / (dim * kind.size()) as u64;
        if present < rows {
            refuse!("the file is cut short: its header promises {rows} rows, and there is room for {present}");
        }
        Ok(Self { file, start, rows, dim, kind, big_endian: false, column_major: false, bytes: Vec::new() })
    }

    /// The offset of the first byte after it.
    pub fn end(&self) -> u64 {
        self.start + self.rows * (self.dim * self.kind.size()) as u64
    }

    /// Fills the buffer with `count` little-endian numbers, from the `first` on.
    fn load(&mut self, first: u64, count: usize) -> Result<()> {
        self.bytes.resize(count * self.kind.size(), 0);
        self.file.seek(SeekFrom::Start(self.start + first * self.kind.size() as u64))?;
        self.file.read_exact(&mut self.bytes)?;
        if self.big_endian {
            self.kind.swap_bytes(&mut self.bytes);
        }
        Ok(())
    }
}

impl Array for Matrix {
    fn shape(&self) -> (u64, u64) {
        (self.rows, self.dim as u64)
    }

    fn read_values(&mut self, rows: Range<u64>, out: &mut Vec<f32>) -> Result<()> {
        let count = (rows.end - rows.start) as usize;
        if self.column_major {
            let mut columns = Vec::with_capacity(count * self.dim);
            for column in 0..self.dim as u64 {
                self.load(column * self.rows + rows.start, count)?;
                self.kind.decode(&self.bytes, &mut columns);
            }
            (0..count).for_each(|row| out.extend(columns[row..].iter().step_by(count)));
        } else {
            self.load(rows.start * self.dim as u64, count * self.dim)?;
            self.kind.decode(&self.bytes, out);
        }
        Ok(())
    }

    fn read_keys(&mut self, rows: Range<u64>, out: &mut Vec<Key>) -> Result<()> {
        self.load(rows.start, (rows.end - rows.start) as usize)?;
        decode_keys(self.kind, &self.bytes, rows, out)
    }
}
