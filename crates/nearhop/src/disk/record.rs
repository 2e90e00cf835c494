//! The frame around one commit in a log: a header, the entries padded to whole words, and the header's id again.

use std::io;

use bytemuck::{Pod, Zeroable, bytes_of};

pub const WORD: u64 = size_of::<u64>() as u64;

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// Where it stands in the log, by which it can be found after damage.
    pub offset: u64,
    /// Of the entries.
    pub bytes: u64,
    pub id: u64,
    pub entries_crc: u32,
    /// Of the log's id and the fields above.
    crc: u32,
}

impl Header {
    pub const BYTES: u64 = size_of::<Self>() as u64;
    /// No file is as long, so sums of lengths below this cannot overflow.
    const MOST_BYTES: u64 = 1 << 56;

    pub fn new(log: u64, offset: u64, entries: &[u8]) -> io::Result<Self> {
        let bytes = entries.len() as u64;
        let header = Self { offset, bytes, id: new_id()?, entries_crc: crc32fast::hash(entries), crc: 0 };
        Ok(Self { crc: header.checksum(log), ..header })
    }

    fn checksum(&self, log: u64) -> u32 {
        let mut crc = crc32fast::Hasher::new();
        crc.update(bytes_of(&log));
        crc.update(&bytes_of(self)[..std::mem::offset_of!(Self, crc)]);
        crc.finalize()
    }

    /// Whether it was written at this `offset` of this `log`.
    pub fn is_valid(&self, log: u64, offset: u64) -> bool {
        self.offset == offset && self.bytes < Self::MOST_BYTES && self.crc == self.checksum(log)
    }

    /// Where the next record starts.
    pub fn end(&self) -> u64 {
        self.offset + Self::BYTES + self.bytes.next_multiple_of(WORD) + WORD
    }

    /// The whole record.
    pub fn frame(&self, entries: &[u8]) -> Vec<u8> {
        let padding = &[0; WORD as usize][..(self.bytes.wrapping_neg() % WORD) as usize];
        [bytes_of(self), entries, padding, bytes_of(&self.id)].concat()
    }
}

/// For a commit or a log. It is from the system, so that forked processes draw different ones.
pub fn new_id() -> io::Result<u64> {
    Ok(getrandom::u64()?)
}
