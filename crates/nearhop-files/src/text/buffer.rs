//! The unread part of a text, of which enough is in memory to parse one record.

use std::io::Read;

use crate::error::refuse;
use crate::stream::Bytes;
use crate::{Error, Place, Result};

const CHUNK: usize = 1 << 20;
/// A quote or a bracket that is never closed must not draw a whole file into memory.
pub const LONGEST_RECORD: usize = 128 << 20;

pub struct Buffer {
    text: Bytes,
    bytes: Vec<u8>,
    start: usize,
    line_end: u8,
    /// Whether [`Self::rest`] is all that is left.
    pub is_final: bool,
    /// Where that starts.
    pub line: u64,
    pub offset: u64,
}

impl Buffer {
    pub fn new(text: Bytes, line_end: u8) -> Self {
        Self { text, bytes: Vec::new(), start: 0, line_end, is_final: false, line: 1, offset: 0 }
    }

    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn consume(&mut self, length: usize) {
        self.line += memchr::memchr_iter(self.line_end, &self.rest()[..length]).count() as u64;
        self.offset += length as u64;
        self.start += length;
    }

    /// At least doubles the rest, so that parsing it again and again takes linear time.
    pub fn grow(&mut self) -> Result<()> {
        self.read_more().map_err(|error: Error| error.at(Place::Line(self.line)))
    }

    fn read_more(&mut self) -> Result<()> {
        if self.rest().len() > LONGEST_RECORD {
            refuse!("the row is longer than {} MB", LONGEST_RECORD >> 20);
        }
        self.bytes.drain(..std::mem::take(&mut self.start));
        let wanted = CHUNK.max(self.bytes.len());
        self.is_final = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;
        Ok(())
    }

    /// The position in the rest of the first byte that is not `skipped`, or None if there is none up to the end.
    pub fn find_other(&mut self, skipped: impl Fn(u8) -> bool) -> Result<Option<usize>> {
        loop {
            let found = self.rest().iter().position(|&byte| !skipped(byte));
            if found.is_some() || self.is_final {
                return Ok(found);
            }
            self.grow()?;
        }
    }
}
