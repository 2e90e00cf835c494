//! Opening a text file, and reading a list of keys from one.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use nearhop::Key;

use crate::{Error, Result};

pub(super) type Text = Box<dyn Read + Send>;

/// The file's text, without its byte-order mark.
pub(super) fn open(path: &Path) -> io::Result<Text> {
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?)))
}

/// The file's rows, if all are as long as the `rows` that take up `bytes`.
pub(super) fn estimate_rows(path: &Path, rows: usize, bytes: u64) -> io::Result<u64> {
    Ok(path.metadata()?.len().saturating_mul(rows as u64).div_ceil(bytes.max(1)))
}

/// The integer key that `text` spells. `007` and `+7` spell none, since they would not come back as written.
pub fn parse_key(text: &str) -> Option<Key> {
    let plain = text == "0" || !text.starts_with(['0', '+']);
    text.parse().ok().filter(|_| plain).map(Key::Int)
}

/// The lines of a text file, such as a list of keys.
pub fn read_lines(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    let text = open(path).and_then(io::read_to_string).map_err(|error| Error::from(error).in_file(path))?;
    Ok(text.lines().map(str::to_owned).collect())
}
