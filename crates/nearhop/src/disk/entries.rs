//! Reading the entries of one record from the file. Little of a large one is in memory at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};

use positioned_io::Cursor;

use super::record::Header;
use crate::base::{Result, reserve, verify};

const BUFFER_BYTES: u64 = 128 << 10;

pub struct Entries<'a> {
    source: BufReader<Take<Cursor<&'a File>>>,
    /// Of the bytes that are left.
    len: u64,
    crc: crc32fast::Hasher,
    expected_crc: u32,
}

impl<'a> Entries<'a> {
    pub fn new(file: &'a File, header: Header) -> Self {
        let source = Cursor::new_pos(file, header.offset + Header::BYTES).take(header.bytes);
        let source = BufReader::with_capacity(header.bytes.min(BUFFER_BYTES) as usize, source);
        Self { source, len: header.bytes, crc: crc32fast::Hasher::new(), expected_crc: header.entries_crc }
    }

    /// Whether they match their checksum, with any that have been read.
    pub fn are_whole(mut self) -> io::Result<bool> {
        while let bytes @ [_, ..] = self.source.fill_buf()? {
            let len = bytes.len();
            self.crc.update(bytes);
            self.source.consume(len);
            self.len -= len as u64;
        }
        Ok(self.len == 0 && self.crc.finalize() == self.expected_crc)
    }

    /// Puts the next in `entry`. False after the last.
    pub fn read_next(&mut self, entry: &mut Vec<u8>) -> Result<bool> {
        if self.len == 0 {
            return Ok(false);
        }
        let mut len = [0; size_of::<u64>()];
        self.fill(&mut len)?;
        let len = u64::from_le_bytes(len);
        verify!(len <= self.len, "an entry is longer than its record");
        entry.clear();
        reserve(entry, len as usize)?;
        entry.resize(len as usize, 0);
        self.fill(entry).map(|()| true)
    }

    /// For a table that follows its entry.
    pub fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        verify!(bytes.len() as u64 <= self.len, "a record ends in the middle of an entry");
        self.source.read_exact(bytes)?;
        self.crc.update(bytes);
        self.len -= bytes.len() as u64;
        Ok(())
    }
}
