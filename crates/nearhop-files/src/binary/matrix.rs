//! Rectangular arrays that can be read a range of rows at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use nearhop::Key;

use super::element::Kind;
use crate::error::refuse;
use crate::input::{Input, Source, check_dim};
use crate::stream::{Bytes, spool};
use crate::{Place, Result, Vectors};

/// Its rows are asked for in order.
pub trait Array: Send + 'static {
    /// Rows, and numbers per row.
    fn shape(&self) -> (u64, u64);
    fn read_values(&mut self, rows: Range<u64>, out: &mut Vec<f32>) -> Result<()>;
}

pub trait KeyArray: Send {
    fn read_keys(&mut self, rows: Range<u64>, out: &mut Vec<Key>) -> Result<()>;
}

/// Reads an array of vectors, and one of their keys, side by side.
pub fn input(vectors: impl Array, keys: Option<Box<dyn KeyArray>>) -> Result<Input> {
    let (rows, dim) = vectors.shape();
    Input::new(dim, rows, Arrays { vectors, keys, unread: 0..rows })
}

struct Arrays<A> {
    vectors: A,
    keys: Option<Box<dyn KeyArray>>,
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

enum Location {
    File(File),
    /// Being unpacked, so it can only be read in order.
    Stream(Bytes),
}

/// Numbers that lie one after another, from byte `start` on.
pub struct Matrix {
    location: Location,
    start: u64,
    rows: u64,
    dim: usize,
    kind: Kind,
    pub big_endian: bool,
    column_major: bool,
    bytes: Vec<u8>,
}

impl Matrix {
    /// Fails unless the file is long enough to hold it.
    pub fn open(path: &Path, start: u64, shape: (u64, u64), kind: Kind) -> Result<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let matrix = Self { start, ..Self::new(Location::File(file), shape, kind)? };
        let present = length.saturating_sub(start) / (matrix.dim * kind.size()) as u64;
        if present < matrix.rows {
            refuse!("the file is cut short: its header promises {} rows, and there is room for {present}", matrix.rows);
        }
        Ok(matrix)
    }

    pub fn streamed(bytes: Bytes, shape: (u64, u64), kind: Kind) -> Result<Self> {
        Self::new(Location::Stream(bytes), shape, kind)
    }

    fn new(location: Location, (rows, dim): (u64, u64), kind: Kind) -> Result<Self> {
        let dim = check_dim(dim)?;
        if rows.checked_mul((dim * kind.size()) as u64).is_none() {
            refuse!("its header is damaged: it promises {rows} rows");
        }
        Ok(Self { location, start: 0, rows, dim, kind, big_endian: false, column_major: false, bytes: Vec::new() })
    }

    /// Its numbers lie column after column, so they are not read in order.
    pub fn set_column_major(&mut self) -> Result<()> {
        self.column_major = true;
        if let Location::Stream(bytes) = &mut self.location {
            self.location = Location::File(spool(bytes)?);
        }
        Ok(())
    }

    /// The offset of the first byte after it.
    pub fn end(&self) -> u64 {
        self.start + self.rows * (self.dim * self.kind.size()) as u64
    }

    /// Fills the buffer with `count` little-endian numbers, from the `first` on.
    fn load(&mut self, first: u64, count: usize) -> Result<()> {
        self.bytes.resize(count * self.kind.size(), 0);
        match &mut self.location {
            Location::File(file) => {
                file.seek(SeekFrom::Start(self.start + first * self.kind.size() as u64))?;
                file.read_exact(&mut self.bytes)?;
            }
            Location::Stream(stream) => stream.read_exact(&mut self.bytes)?,
        }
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
}

impl KeyArray for Matrix {
    fn read_keys(&mut self, rows: Range<u64>, out: &mut Vec<Key>) -> Result<()> {
        self.load(rows.start, (rows.end - rows.start) as usize)?;
        decode_keys(self.kind, &self.bytes, rows, out)
    }
}
