//! A record for each key, in one run of bytes whose start may be left in a file.

use std::sync::Arc;

use super::encoding::{append, take};
use super::record::{Field, fields};
use crate::base::{Result, reserve};
use crate::memory::{Mapped, Rows};
use crate::store::{Address, Keys, TIERS};

/// The most bytes that a record's length takes.
const LENGTH_BYTES: usize = 10;
/// Less garbage than this is not worth a pass over the keys.
const LEAST_GARBAGE: usize = 1 << 16;

pub struct Records {
    /// By tier and row: one more than where the record's length stands, or 0 if there is no record.
    starts: [Vec<u64>; 2],
    mapped: Option<Arc<Mapped>>,
    /// What follows the mapped bytes. Records are appended, and never changed.
    bytes: Rows<u8>,
    /// How much of that no key has any more.
    garbage: usize,
}

impl Default for Records {
    fn default() -> Self {
        Self::new(Default::default(), None, Rows::new(1))
    }
}

impl Records {
    pub fn new(starts: [Vec<u64>; 2], mapped: Option<Mapped>, bytes: Rows<u8>) -> Self {
        Self { starts, mapped: mapped.map(Arc::new), bytes, garbage: 0 }
    }

    fn mapped_len(&self) -> usize {
        self.mapped.as_ref().map_or(0, |mapped| mapped.unverified().len())
    }

    #[inline]
    fn start(&self, address: Address) -> Option<usize> {
        self.starts[address.tier as usize].get(address.row as usize)?.checked_sub(1).map(|start| start as usize)
    }

    /// Up to `len` bytes from `start`.
    #[inline]
    fn read(&self, start: usize, len: usize) -> &[u8] {
        match (&self.mapped, start.checked_sub(self.mapped_len())) {
            (Some(mapped), None) => mapped.read(start..self.mapped_len().min(start.saturating_add(len))),
            (_, start) => {
                let rest = self.bytes.all().get(start.unwrap_or(0)..).unwrap_or_default();
                &rest[..len.min(rest.len())]
            }
        }
    }

    /// The record with its length before it, as it is saved. Empty if there is none.
    #[inline]
    pub fn framed(&self, address: Address) -> &[u8] {
        let Some(start) = self.start(address) else { return &[] };
        let head = self.read(start, LENGTH_BYTES);
        let mut rest = head;
        let len: usize = take(&mut rest).unwrap_or(0);
        self.read(start, len.saturating_add(head.len() - rest.len()))
    }

    #[inline]
    pub fn fields(&self, address: Address) -> impl Iterator<Item = Field<'_>> + Clone {
        fields(take(&mut self.framed(address)).unwrap_or_default())
    }

    /// Starts reading what is in memory of a record.
    pub fn prefetch(&self, address: Address) {
        if let Some(start) = self.start(address).filter(|&start| start >= self.mapped_len()) {
            crate::memory::prefetch(self.read(start, 128));
        }
    }

    /// Fails once a read has met a damaged part of a mapped file.
    pub fn intact(&self) -> Result<()> {
        self.mapped.as_ref().map_or(Ok(()), |mapped| mapped.intact())
    }

    pub fn mapped(&self) -> Option<&Mapped> {
        self.mapped.as_deref()
    }

    /// Gets the memory for `count` records of `bytes` in all, below so many `rows` of each tier.
    pub fn reserve(&mut self, rows: [usize; 2], count: usize, bytes: usize) -> Result<()> {
        for (starts, rows) in self.starts.iter_mut().zip(rows) {
            reserve(starts, rows.saturating_sub(starts.len()))?;
        }
        self.bytes.reserve(self.bytes.bytes() + bytes + count * LENGTH_BYTES)
    }

    pub fn clear(&mut self, address: Address) {
        if self.start(address).is_some_and(|start| start >= self.mapped_len()) {
            self.garbage += self.framed(address).len();
        }
        self.replace_start(address, 0);
    }

    /// For an address that has no record. It fails only if there was no [`Self::reserve`] for it.
    pub fn set(&mut self, address: Address, record: &[u8]) -> Result<()> {
        if !record.is_empty() {
            let mut length = Vec::new();
            append(&record.len(), &mut length);
            let start = self.push(&[&length, record])?;
            self.replace_start(address, start);
        }
        Ok(())
    }

    /// Returns the entry for [`Self::starts`].
    fn push(&mut self, parts: &[&[u8]]) -> Result<u64> {
        let start = self.mapped_len() + self.bytes.bytes() + 1;
        for part in parts {
            let end = self.bytes.bytes();
            self.bytes.grow(end + part.len())?;
            self.bytes.all_mut()[end..].copy_from_slice(part);
        }
        Ok(start as u64)
    }

    fn replace_start(&mut self, address: Address, start: u64) -> u64 {
        let starts = &mut self.starts[address.tier as usize];
        if start > 0 {
            starts.resize(starts.len().max(address.row as usize + 1), 0);
        }
        starts.get_mut(address.row as usize).map_or(0, |old| std::mem::replace(old, start))
    }

    /// Moves a record to an address that has none.
    pub fn relocate(&mut self, from: Address, to: Address) {
        let start = self.replace_start(from, 0);
        self.replace_start(to, start);
    }

    pub fn has_much_garbage(&self) -> bool {
        let starts = size_of_val(&self.starts[0][..]);
        self.garbage > LEAST_GARBAGE + starts + self.bytes.bytes().saturating_sub(self.garbage)
    }

    /// The records of `keys` with no garbage between them. If `renumber`, they take the rows of a new [`Keys`].
    pub fn compacted(&self, keys: &Keys, renumber: bool) -> Result<Self> {
        let mut records = Self { mapped: self.mapped.clone(), ..Self::default() };
        let rows = TIERS.map(|tier| {
            let held = self.starts[tier as usize].len();
            if renumber { held.min(keys.rows(tier).len()) } else { held }
        });
        records.reserve(rows, 0, self.bytes.bytes().saturating_sub(self.garbage))?;
        let mut counts = [0; 2];
        for address in keys.addresses() {
            let start = match self.start(address) {
                Some(start) if start < self.mapped_len() => start as u64 + 1,
                Some(_) => records.push(&[self.framed(address)])?,
                None => 0,
            };
            let count = &mut counts[address.tier as usize];
            records.replace_start(if renumber { Address { row: *count, ..address } } else { address }, start);
            *count += 1;
        }
        Ok(records)
    }

    pub fn bytes(&self) -> usize {
        self.bytes.bytes() + self.starts.iter().map(|starts| size_of_val(&starts[..])).sum::<usize>()
    }
}
