//! word2vec's binary format: a line with the count and the dimension, then each word, a space and its floats.

use std::io::{BufRead, BufReader, Read};

use super::element::Kind;
use crate::error::refuse;
use crate::input::{Input, Source};
use crate::stream::{Bytes, Stream};
use crate::{Place, Result, Vectors};

/// Reads the first line of a word2vec file, text or binary: the number of words and the dimension.
pub(crate) fn parse_header(line: &[u8]) -> Option<(u64, u64)> {
    let (words, dim) = str::from_utf8(line).ok()?.trim().split_once(' ')?;
    Some((words.parse().ok()?, dim.parse().ok()?))
}

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.split(|&byte| byte == b'\n').next().and_then(parse_header).is_some()
}

pub(crate) fn open(stream: &Stream) -> Result<Input> {
    let mut file = BufReader::with_capacity(1 << 18, stream.bytes()?);
    let mut bytes = Vec::new();
    file.read_until(b'\n', &mut bytes)?;
    let Some((words, dim)) = parse_header(&bytes) else { refuse!("this is not a word2vec file") };
    Input::new(dim, words, Words { file, words, row: 0, bytes })
}

struct Words {
    file: BufReader<Bytes>,
    words: u64,
    row: u64,
    bytes: Vec<u8>,
}

impl Words {
    /// The next word, without the line break that some writers put after a vector.
    fn read_word(&mut self) -> Result<&[u8]> {
        self.bytes.clear();
        self.file.read_until(b' ', &mut self.bytes)?;
        Ok(self.bytes.trim_ascii())
    }

    fn read_row(&mut self, into: &mut Vectors) -> Result<()> {
        into.keys_mut().push(String::from_utf8_lossy(self.read_word()?).as_ref().into());
        self.bytes.resize(4 * into.dim, 0);
        self.file.read_exact(&mut self.bytes)?;
        Kind::F32.decode(&self.bytes, &mut into.values);
        Ok(())
    }
}

impl Source for Words {
    fn read(&mut self, _limit: usize, into: &mut Vectors) -> Result<()> {
        if self.row < self.words {
            self.read_row(into).map_err(|error| error.at(Place::Row(self.row)))?;
            self.row += 1;
        } else if !self.read_word()?.is_empty() {
            refuse!("more data follows the {} words that the first line promises", self.words);
        }
        Ok(())
    }
}
