use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memmap2::{Mmap, MmapOptions};

use crate::base::{Error, Result};

/// The bytes under one checksum. Smaller blocks make a first read cheaper and the table of checksums longer.
pub const BLOCK: usize = 16 << 10;

/// A part of a file that is left on disk, and verified block by block as it is first read.
pub struct Mapped {
    map: Mmap,
    checksums: Vec<u32>,
    verified: Vec<AtomicBool>,
    damaged: AtomicBool,
}

impl Mapped {
    /// Maps `len` bytes from `offset`, with a checksum for each block of them.
    pub fn new(file: &File, offset: u64, len: usize, checksums: Vec<u32>) -> Result<Self> {
        // SAFETY: these bytes must not be changed in place while they are mapped, as `Index::load_mapped` tells its
        // callers. Saves and checkpoints never do that: they replace the file, and the map keeps the old one.
        let map = unsafe { MmapOptions::new().offset(offset).len(len).map(file) };
        let map = map.map_err(Error::from_io)?;
        let verified = checksums.iter().map(|_| AtomicBool::new(false)).collect();
        Ok(Self { map, checksums, verified, damaged: AtomicBool::new(false) })
    }

    /// Maps bytes that this process has just written, which need no verifying.
    pub fn verified(file: &File, offset: u64, len: usize) -> Result<Self> {
        let mapped = Self::new(file, offset, len, vec![0; len.div_ceil(BLOCK)])?;
        mapped.verified.iter().for_each(|verified| verified.store(true, Relaxed));
        Ok(mapped)
    }

    /// The bytes as they are on disk, for prefetching.
    pub fn unverified(&self) -> &[u8] {
        &self.map
    }

    /// Nothing computed from these bytes may be used until [`Self::intact`] has passed.
    pub fn read(&self, range: Range<usize>) -> &[u8] {
        for block in range.start / BLOCK..range.end.div_ceil(BLOCK) {
            if !self.verified[block].load(Relaxed) {
                let bytes = &self.map[block * BLOCK..self.map.len().min((block + 1) * BLOCK)];
                let whole = crc32fast::hash(bytes) == self.checksums[block];
                if whole { &self.verified[block] } else { &self.damaged }.store(true, Relaxed);
            }
        }
        &self.map[range]
    }

    /// Fails once any read has met a damaged block.
    pub fn intact(&self) -> Result<()> {
        match self.damaged.load(Relaxed) {
            true => Err(Error::corrupt("the mapped file does not match its checksums")),
            false => Ok(()),
        }
    }
}
