//! NumPy's `.npz`: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use nearhop::Key;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::matrix::{self, KeyArray, Matrix};
use super::npy::{self, Header};
use crate::columns::{choose_arrays, matrix_shape};
use crate::error::refuse;
use crate::input::Input;
use crate::stream::{self, Bytes};
use crate::{Error, Options, Place, Result};

impl From<ZipError> for Error {
    fn from(error: ZipError) -> Self {
        Self::new(format!("it cannot be read as a zip archive ({error})"))
    }
}

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(path)?))?;
    let mut arrays = Vec::new();
    let mut members = Vec::new();
    for member in 0..archive.len() {
        let name = archive.name_for_index(member).transpose()?.unwrap_or_default().into_owned();
        if let Some(name) = name.strip_suffix(".npy") {
            arrays.push((name.to_owned(), open_member(path, &mut archive, member)?.0.shape));
            members.push(member);
        }
    }
    if arrays.is_empty() {
        refuse!(
            "this is a zip archive with no .npy file in it (as .xlsx and .pt are); save the vectors as .npy or CSV"
        );
    }
    let chosen = choose_arrays(&arrays, None, options)?;
    let (header, bytes) = open_member(path, &mut archive, members[chosen.vectors])?;
    let shape = matrix_shape(&header.shape).unwrap_or_default();
    let vectors = header.matrix(|kind| Matrix::streamed(bytes, shape, kind))?;
    let keys = chosen.keys.map(|keys| key_array(open_member(path, &mut archive, members[keys])?, shape.0));
    Ok(chosen.label(matrix::input(vectors, keys.transpose()?)?))
}

/// The library's own reader borrows the archive, and the vectors and the keys are read side by side.
fn open_member(path: &Path, archive: &mut ZipArchive<BufReader<File>>, member: usize) -> Result<(Header, Bytes)> {
    let entry = archive.by_index_raw(member)?;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(entry.data_start().unwrap_or_default()))?;
    let stored = file.take(entry.compressed_size());
    let bytes: Bytes = match entry.compression() {
        CompressionMethod::STORE => Box::new(stored),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
        other => refuse!("it is compressed by {other}, which NumPy does not write"),
    };
    let mut bytes = Checked { bytes: CrcReader::new(bytes), left: entry.size(), checksum: entry.crc32() };
    Ok((npy::read_header(&mut bytes)?, Box::new(BufReader::new(bytes))))
}

/// Fails at the last byte unless the checksum matches.
struct Checked {
    bytes: CrcReader<Bytes>,
    left: u64,
    checksum: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.left = self.left.saturating_sub(length as u64);
        if self.left == 0 && self.bytes.crc().sum() != self.checksum {
            return Err(io::Error::other("it is damaged: an array does not match its checksum"));
        }
        Ok(length)
    }
}

fn key_array((header, bytes): (Header, Bytes), rows: u64) -> Result<Box<dyn KeyArray>> {
    Ok(match header.element() {
        Some((false, 'U', length)) => Box::new(Strings { bytes, width: 4 * length as usize, is_utf32: true }),
        Some((_, 'S', length)) => Box::new(Strings { bytes, width: length as usize, is_utf32: false }),
        Some((_, 'i' | 'u', _)) => Box::new(header.matrix(|kind| Matrix::streamed(bytes, (rows, 1), kind))?),
        _ => refuse!("the keys are neither integers nor text; save them with .astype(str), or pass --no-keys"),
    })
}

/// Strings that are padded with zeros to one width.
struct Strings {
    bytes: Bytes,
    width: usize,
    is_utf32: bool,
}

impl KeyArray for Strings {
    fn read_keys(&mut self, rows: Range<u64>, out: &mut Vec<Key>) -> Result<()> {
        for row in rows {
            let cell = stream::head(&mut self.bytes, self.width)?;
            let is_whole = cell.len() == self.width;
            let text = match self.is_utf32 {
                true => cell.as_chunks().0.iter().map(|&code| char::from_u32(u32::from_le_bytes(code))).collect(),
                false => String::from_utf8(cell).ok(),
            };
            let text =
                text.filter(|_| is_whole).ok_or_else(|| Error::new("the key is not text").at(Place::Row(row)))?;
            out.push(text.trim_end_matches('\0').into());
        }
        Ok(())
    }
}
