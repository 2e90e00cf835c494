//! Bytes that are read from start to end, as often as need be: those of a file, unpacked, or of standard input.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// About how much numbers in text shrink, for a progress bar.
const COMPRESSION: u64 = 2;

pub type Bytes = Box<dyn Read + Send>;

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call an input.
pub fn name(path: &Path) -> &Path {
    if is_standard_input(path) { Path::new("standard input") } else { path }
}

/// A copy in a temporary file that has no name, and so is never left behind.
pub fn spool(mut bytes: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut bytes, &mut file).map(|_| file)
}

/// Its readers share one position, so each ends the one before.
pub struct Stream {
    file: File,
    compression: Option<Compression>,
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstd,
}

impl Stream {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = if is_standard_input(path) {
            spool(io::stdin().lock())?
        } else if path.metadata()?.is_file() {
            File::open(path)?
        } else {
            spool(File::open(path)?)?
        };
        let mut stream = Self { file, compression: None };
        stream.compression = match head(stream.bytes()?, 4)?[..] {
            [0x1f, 0x8b, 8, _] => Some(Compression::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd] => Some(Compression::Zstd),
            _ => None,
        };
        Ok(stream)
    }

    pub fn is_compressed(&self) -> bool {
        self.compression.is_some()
    }

    /// Its bytes, or a guess at them if it is compressed.
    pub fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len() * if self.is_compressed() { COMPRESSION } else { 1 })
    }

    pub fn bytes(&self) -> io::Result<Bytes> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ok(match self.compression {
            None => Box::new(file),
            Some(Compression::Gzip) => Box::new(MultiGzDecoder::new(file)),
            Some(Compression::Zstd) => Box::new(zstd::Decoder::new(file)?),
        })
    }

    /// The same as UTF-8, without a byte-order mark.
    pub fn text(&self) -> io::Result<Bytes> {
        Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.bytes()?)))
    }

    /// Its rows, if all are as long as the `rows` that take up `bytes`.
    pub fn estimate_rows(&self, rows: usize, bytes: u64) -> io::Result<u64> {
        Ok(self.length()?.saturating_mul(rows as u64).div_ceil(bytes.max(1)))
    }
}

/// At most the first `length` bytes.
pub fn head(bytes: impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(length as u64).read_to_end(&mut head).map(|_| head)
}
