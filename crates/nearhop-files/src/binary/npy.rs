//! NumPy's `.npy`.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::bytes::take;
use super::element::Kind;
use super::matrix::{self, Matrix};
use crate::columns::matrix_shape;
use crate::error::refuse;
use crate::input::Input;
use crate::{Error, Result};

pub const MAGIC: &[u8; 6] = b"\x93NUMPY";
/// NumPy itself refuses headers above 10,000 bytes.
const LONGEST_HEADER: u64 = 1 << 16;

#[derive(Deserialize)]
pub struct Header {
    descr: Value,
    fortran_order: bool,
    pub shape: Vec<u64>,
}

impl Header {
    /// From a type such as `<f4`: whether it is big-endian, its class and its size.
    pub fn element(&self) -> Option<(bool, char, u32)> {
        let mut letters = self.descr.as_str()?.chars();
        Some((letters.next()? == '>', letters.next()?, letters.as_str().parse().ok()?))
    }

    /// Sets up the matrix that `open` gives for a type of number.
    pub fn matrix(&self, open: impl FnOnce(Kind) -> Result<Matrix>) -> Result<Matrix> {
        let element =
            self.element().and_then(|(big_endian, class, size)| Some((big_endian, Kind::from_code(class, size)?)));
        let Some((big_endian, kind)) = element else {
            refuse!(
                "the array's type is {}, not floats or integers; save np.stack(rows).astype('float32')",
                self.descr
            );
        };
        let mut matrix = open(kind)?;
        matrix.big_endian = big_endian;
        if self.fortran_order {
            matrix.set_column_major()?;
        }
        Ok(matrix)
    }
}

pub(crate) fn open(path: &Path) -> Result<Input> {
    let mut file = File::open(path)?;
    let header = read_header(&mut file)?;
    let shape = if let [dim] = header.shape[..] { Some((1, dim)) } else { matrix_shape(&header.shape) };
    let Some(shape) = shape else { refuse!("the array's shape is {:?}, not (rows, dimensions)", header.shape) };
    let vectors = header.matrix(|kind| Matrix::open(path, file.stream_position()?, shape, kind))?;
    if vectors.end() < file.metadata()?.len() {
        refuse!("more data follows the array, as when np.save is called twice on one open file; save a single array");
    }
    matrix::input(vectors, None)
}

pub fn read_header(file: &mut impl Read) -> Result<Header> {
    if take(file)? != *MAGIC {
        refuse!("this is not a .npy file");
    }
    let length = match take(file)? {
        [1, _] => u16::from_le_bytes(take(file)?).into(),
        _ => u32::from_le_bytes(take(file)?).into(),
    };
    let mut literal = String::new();
    file.take(LONGEST_HEADER.min(length)).read_to_string(&mut literal)?;
    // The header is a Python literal, which differs from JSON only in these spellings.
    let spellings = [
        (" ", ""),
        ("'", "\""),
        ("(", "["),
        (")", "]"),
        (",]", "]"),
        (",}", "}"),
        ("True", "true"),
        ("False", "false"),
    ];
    let json = spellings.iter().fold(literal, |text, (python, json)| text.replace(python, json));
    serde_json::from_str(&json).map_err(|_| Error::new("the .npy header is damaged"))
}

/// Writes a float32 matrix as `.npy`, some rows at a time.
pub struct NpyWriter<W> {
    out: W,
    values_left: u64,
}

impl<W: Write> NpyWriter<W> {
    /// Writes the header. Exactly `rows` rows must follow.
    pub fn new(mut out: W, rows: usize, dim: usize) -> io::Result<Self> {
        // Pads the header to 128 bytes, since the format aligns the data to 64.
        let literal = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {dim}), }}");
        let literal = format!("{literal:117}\n");
        out.write_all(&[MAGIC, &[1, 0][..], &(literal.len() as u16).to_le_bytes(), literal.as_bytes()].concat())?;
        Ok(Self { out, values_left: (rows as u64).saturating_mul(dim as u64) })
    }

    /// Appends rows. It buffers them itself.
    pub fn write(&mut self, values: &[f32]) -> io::Result<()> {
        self.values_left = self.values_left.checked_sub(values.len() as u64).ok_or_else(wrong_row_count)?;
        for chunk in values.chunks(1 << 16) {
            let bytes: Vec<_> = chunk.iter().map(|value| value.to_le_bytes()).collect();
            self.out.write_all(bytes.as_flattened())?;
        }
        Ok(())
    }

    /// Checks that every row was written, and flushes.
    pub fn finish(mut self) -> io::Result<()> {
        if self.values_left > 0 { Err(wrong_row_count()) } else { self.out.flush() }
    }
}

fn wrong_row_count() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the rows written do not match the .npy header")
}
