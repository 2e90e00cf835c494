//! The header, and the sizes that follow from it.

use std::io::{self, Read, Write};

use crate::Result;
use crate::binary::bytes::take;
use crate::error::refuse;
use crate::input::check_dim;

pub(super) const HEADER_BYTES: u64 = 96;
pub(super) const DELETED_FLAG: u8 = 1;

pub(super) struct Header {
    pub capacity: u64,
    pub slots: u64,
    pub dim: usize,
    /// -1 in an empty index.
    pub top_layer: i32,
    pub entry: u32,
    /// Places for links on the upper layers, and on layer 0.
    pub m: usize,
    pub m0: usize,
    pub ef_construction: u64,
}

pub(super) fn list_bytes(places: usize) -> usize {
    4 + 4 * places
}

/// The file has no magic number, but the sizes in its header must agree with each other.
pub(crate) fn recognises(mut head: &[u8]) -> bool {
    Header::read(&mut head).is_ok()
}

impl Header {
    pub fn vector_offset(&self) -> usize {
        list_bytes(self.m0)
    }

    pub fn label_offset(&self) -> usize {
        self.vector_offset() + 4 * self.dim
    }

    pub fn record_bytes(&self) -> usize {
        self.label_offset() + 8
    }

    pub fn read(file: &mut impl Read) -> Result<Self> {
        let mut words = [0; HEADER_BYTES as usize / 8];
        for word in &mut words {
            *word = u64::from_le_bytes(take(file)?);
        }
        let [links_at, capacity, slots, record, label_at, vector_at, entry, m, m0, _, _, ef_construction] = words;
        let consistent = links_at == 0
            && slots <= capacity
            && m.max(m0) <= u16::MAX.into()
            && vector_at == list_bytes(m0 as usize) as u64
            && label_at > vector_at
            && label_at % 4 == 0
            && record.checked_sub(8) == Some(label_at);
        if !consistent {
            refuse!("this is not an hnswlib index, or its header is damaged");
        }
        let dim = check_dim((label_at - vector_at) / 4)?;
        let top_layer = entry as i32;
        let entry = (entry >> 32) as u32;
        Ok(Self { capacity, slots, dim, top_layer, entry, m: m as usize, m0: m0 as usize, ef_construction })
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let level_multiplier = 1.0 / (self.m as f64).ln();
        let words = [
            0,
            self.capacity,
            self.slots,
            self.record_bytes() as u64,
            self.label_offset() as u64,
            self.vector_offset() as u64,
            u64::from(self.entry) << 32 | u64::from(self.top_layer as u32),
            self.m as u64,
            self.m0 as u64,
            self.m as u64,
            level_multiplier.to_bits(),
            self.ef_construction,
        ];
        out.write_all(words.map(u64::to_le_bytes).as_flattened())
    }
}
