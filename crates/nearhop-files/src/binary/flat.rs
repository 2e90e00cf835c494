//! The bare formats of the benchmark sets, whose suffix alone gives the number type.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::bytes::take;
use super::element::Kind;
use super::matrix::{self, Matrix};
use crate::error::refuse;
use crate::input::{Input, Source, check_length};
use crate::stream::{Bytes, Stream};
use crate::{Place, Result, Vectors};

/// big-ann's `.fbin` family: the row count, the dimension, then the rows. A download that was `cropped` to some rows
/// may still have the count of all.
pub(crate) fn open_big_ann(path: &Path, kind: Kind, cropped: Option<u32>) -> Result<Input> {
    let mut file = File::open(path)?;
    let rows = u32::from_le_bytes(take(&mut file)?).min(cropped.unwrap_or(u32::MAX));
    let dim = u32::from_le_bytes(take(&mut file)?);
    let vectors = Matrix::open(path, 8, (rows.into(), dim.into()), kind)?;
    if vectors.end() < file.metadata()?.len() {
        refuse!("the file is too long for {rows} rows of {dim} {}-byte values; is its suffix right?", kind.size());
    }
    matrix::input(vectors, None)
}

/// The `.fvecs` family: every row starts with its length.
pub(crate) fn open_vecs(stream: &Stream, kind: Kind) -> Result<Input> {
    let dim = u64::from(u32::from_le_bytes(take(&mut stream.bytes()?)?));
    let rows = stream.estimate_rows(1, 4 + dim * kind.size() as u64)?;
    let file = stream.bytes()?;
    Input::new(dim, rows, Vecs { file: BufReader::with_capacity(1 << 18, file), kind, row: 0, bytes: Vec::new() })
}

struct Vecs {
    file: BufReader<Bytes>,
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
