//! The bare formats of the benchmark sets, whose suffix alone gives the number type.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use super::bytes::take;
use super::element::Kind;
use super::matrix::{self, Matrix};
use crate::error::refuse;
use crate::input::{Input, Source, check_length};
use crate::{Place, Result, Vectors};

/// big-ann's `.fbin` family: the row count, the dimension, then the rows.
pub(crate) fn open_big_ann(path: &Path, kind: Kind) -> Result<Input> {
    let mut file = File::open(path)?;
    let rows = u32::from_le_bytes(take(&mut file)?);
    let dim = u32::from_le_bytes(take(&mut file)?);
    let vectors = Matrix::open(path, 8, (rows.into(), dim.into()), kind)?;
    if vectors.end() < file.metadata()?.len() {
        refuse!("the file is too long for {rows} rows of {dim} {}-byte values; is its suffix right?", kind.size());
    }
    matrix::input(vectors, None)
}

/// The `.fvecs` family: every row starts with its length.
pub(crate) fn open_vecs(path: &Path, kind: Kind) -> Result<Input> {
    let mut file = File::open(path)?;
    let dim = u64::from(u32::from_le_bytes(take(&mut file)?));
    let rows = file.metadata()?.len() / (4 + dim * kind.size() as u64);
    file.rewind()?;
    Input::new(dim, rows, Vecs { file: BufReader::with_capacity(1 << 18, file), kind, row: 0, bytes: Vec::new() })
}

struct Vecs {
    file: BufReader<File>,
    kind: Kind,
    row: u64,
    bytes: Vec<u8>,
}

impl Vecs {
    fn read_row(&mut self, into: &mut Vectors) -> Result<()> {
        check_length(u32::from_le_bytes(take(&mut self.file)?) as usize, into.dim)?;
        self.bytes.resize(into.dim * self.kind.size(), 0);
        self.file.read_exact(&mut self.bytes)?;
        self.kind.decode(&self.bytes, &mut into.values);
        Ok(())
    }
}

impl Source for Vecs {
    fn read(&mut self, _limit: usize, into: &mut Vectors) -> Result<()> {
        if !self.file.fill_buf()?.is_empty() {
            self.read_row(into).map_err(|error| error.at(Place::Row(self.row)))?;
            self.row += 1;
        }
        Ok(())
    }
}
