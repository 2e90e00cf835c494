//! Keys as text.

use std::io;
use std::path::Path;

use nearhop::Key;

use crate::stream::{self, Stream};
use crate::{Error, Result};

/// The integer key that `text` spells. `007` and `+7` spell none, since they would not come back as written.
pub fn parse_key(text: &str) -> Option<Key> {
    let plain = text == "0" || !text.trim_start_matches('-').starts_with(['0', '+']);
    text.parse().map(Key::Int).or_else(|_| text.parse().map(Key::signed)).ok().filter(|_| plain)
}

/// The lines of a text file, such as a list of keys. `-` is standard input.
pub fn read_lines(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    let text = Stream::open(path).and_then(|stream| io::read_to_string(stream.text()?));
    Ok(text.map_err(|error| Error::from(error).in_file(stream::name(path)))?.lines().map(str::to_owned).collect())
}
