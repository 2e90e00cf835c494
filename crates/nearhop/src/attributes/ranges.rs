//! Finding the rows whose term lies in an interval, in a time that hardly depends on how many there are.
//!
//! Rows are kept in order of term, in blocks of about equal size, and a byte for each row names its block (a column
//! sketch). An interval is some whole blocks, found by one pass over the bytes, and a part of the block at each end.

use std::ops::Bound;

use fixedbitset::FixedBitSet;

use super::term::Term;
use crate::base::{Result, require_memory, reserve};
use crate::simd::{self, TILE_ROWS, Tile};
use crate::store::RowSet;

/// The byte of a row that has no term. Blocks are numbered below it.
const NO_BLOCK: u8 = u8::MAX;
/// A fresh index has this many blocks, and one that grows to twice its share is split.
const BLOCKS: usize = 200;
const LEAST_BLOCK: usize = 64;
/// Listing a row costs as much as testing the bytes of this many.
const BYTES_PER_LISTED_ROW: usize = 48;

pub type Interval = (Bound<Term>, Bound<Term>);

#[derive(Default)]
pub struct Ranges {
    /// None is empty. Entries are in order of term and then of row, within and across them.
    blocks: Vec<Block>,
    sketch: Vec<Tile>,
    len: usize,
}

#[derive(Default)]
struct Block {
    terms: Vec<Term>,
    rows: Vec<u32>,
}

impl Block {
    /// How many of its entries come before this one.
    fn position(&self, term: &Term, row: u32) -> usize {
        let start = self.terms.partition_point(|other| other < term);
        let equal = self.terms[start..].partition_point(|other| other == term);
        start + self.rows[start..start + equal].partition_point(|&other| other < row)
    }
}

impl Ranges {
    /// A row may have only one term.
    pub fn new(mut entries: Vec<(Term, u32)>) -> Result<Self> {
        entries.sort_unstable();
        require_memory(size_of_val(&entries[..]))?;
        let mut ranges = Self { len: entries.len(), ..Self::default() };
        ranges.cover(entries.iter().map(|entry| entry.1).max().unwrap_or(0))?;
        for entries in entries.chunks(ranges.block_size()) {
            let (terms, rows) = entries.iter().cloned().unzip();
            ranges.blocks.push(Block { terms, rows });
            ranges.mark(ranges.blocks.len() - 1);
        }
        Ok(ranges)
    }

    fn block_size(&self) -> usize {
        self.len.div_ceil(BLOCKS).max(LEAST_BLOCK)
    }

    /// Makes the sketch long enough for this row.
    fn cover(&mut self, row: u32) -> Result<()> {
        let more = (row as usize / TILE_ROWS + 1).saturating_sub(self.sketch.len());
        reserve(&mut self.sketch, more)?;
        self.sketch.extend(std::iter::repeat_n([[NO_BLOCK; 64]; 8], more));
        Ok(())
    }

    fn mark(&mut self, block: usize) {
        self.blocks[block].rows.iter().for_each(|&row| *byte_of(&mut self.sketch, row) = block as u8);
    }

    /// Moves the numbers of the blocks from `first` on.
    fn renumber(&mut self, first: usize, by: i8) {
        let first = first as u8;
        for byte in self.sketch.as_flattened_mut().as_flattened_mut() {
            *byte = byte.wrapping_add_signed(if (first..NO_BLOCK).contains(byte) { by } else { 0 });
        }
    }

    /// The block in which this entry is, or belongs.
    fn block_for(&self, term: &Term, row: u32) -> usize {
        self.blocks.partition_point(|block| (&block.terms[0], block.rows[0]) <= (term, row)).saturating_sub(1)
    }

    pub fn insert(&mut self, term: Term, row: u32) -> Result<()> {
        self.cover(row)?;
        let number = self.block_for(&term, row);
        self.blocks.resize_with(self.blocks.len().max(1), Block::default);
        let block = &mut self.blocks[number];
        reserve(&mut block.terms, 1)?;
        let at = block.position(&term, row);
        block.terms.insert(at, term);
        block.rows.insert(at, row);
        *byte_of(&mut self.sketch, row) = number as u8;
        self.len += 1;
        if self.blocks[number].rows.len() > 2 * self.block_size() {
            self.split(number);
        }
        Ok(())
    }

    fn split(&mut self, number: usize) {
        let block = &mut self.blocks[number];
        let half = block.rows.len() / 2;
        let upper = Block { terms: block.terms.split_off(half), rows: block.rows.split_off(half) };
        block.terms.shrink_to_fit();
        self.blocks.insert(number + 1, upper);
        self.renumber(number + 1, 1);
        self.mark(number + 1);
        if self.blocks.len() == usize::from(NO_BLOCK) {
            let size = |&lower: &usize| self.blocks[lower].rows.len() + self.blocks[lower + 1].rows.len();
            let lower = (0..self.blocks.len() - 1).min_by_key(size).unwrap_or(0);
            let mut upper = self.blocks.remove(lower + 1);
            self.blocks[lower].terms.append(&mut upper.terms);
            self.blocks[lower].rows.append(&mut upper.rows);
            self.renumber(lower + 1, -1);
        }
    }

    pub fn remove(&mut self, term: &Term, row: u32) {
        let number = self.block_for(term, row);
        let Some(block) = self.blocks.get_mut(number) else { return };
        let at = block.position(term, row);
        if block.rows.get(at) != Some(&row) {
            return;
        }
        block.terms.remove(at);
        block.rows.remove(at);
        *byte_of(&mut self.sketch, row) = NO_BLOCK;
        self.len -= 1;
        if block.rows.is_empty() {
            self.blocks.remove(number);
            self.renumber(number + 1, -1);
        }
    }

    /// The block and the position in it of the first entry whose term is not `before`.
    fn boundary(&self, before: impl Fn(&Term) -> bool) -> (usize, usize) {
        let block = self.blocks.partition_point(|block| before(&block.terms[0])).saturating_sub(1);
        (block, self.blocks.get(block).map_or(0, |block| block.terms.partition_point(before)))
    }

    pub fn rows(&self, (lower, upper): &Interval) -> RowSet {
        let (first, start) = self.boundary(|term| match lower {
            Bound::Included(bound) => term < bound,
            Bound::Excluded(bound) => term <= bound,
            Bound::Unbounded => false,
        });
        let (last, end) = self.boundary(|term| match upper {
            Bound::Included(bound) => term <= bound,
            Bound::Excluded(bound) => term < bound,
            Bound::Unbounded => true,
        });
        if (first, start) >= (last, end) {
            return RowSet::default();
        }
        if first == last {
            return RowSet::from_rows(self.blocks[first].rows[start..end].to_vec());
        }
        let ends = [&self.blocks[first].rows[start..], &self.blocks[last].rows[..end]];
        let whole = self.blocks[first + 1..last].iter().map(|block| &block.rows[..]);
        let span = self.sketch.len() * TILE_ROWS;
        if whole.clone().map(<[u32]>::len).sum::<usize>() * BYTES_PER_LISTED_ROW < span {
            return RowSet::from_rows(whole.chain(ends).collect::<Vec<_>>().concat());
        }
        let mut bits = FixedBitSet::with_capacity(span);
        let bytes = bytemuck::cast_slice_mut(bits.as_mut_slice());
        simd::bytes_within(&self.sketch, first as u8 + 1, whole.len() as u8, bytes);
        ends.into_iter().flatten().for_each(|&row| bits.insert(row as usize));
        RowSet::from_bits(bits)
    }

    pub fn bytes(&self) -> usize {
        let text: usize = self.blocks.iter().flat_map(|block| &block.terms).map(Term::heap_bytes).sum();
        size_of_val(&self.sketch[..]) + self.len * (size_of::<Term>() + size_of::<u32>()) + text
    }
}

fn byte_of(sketch: &mut [Tile], row: u32) -> &mut u8 {
    let row = row as usize;
    &mut sketch[row / TILE_ROWS][row % 8][row % TILE_ROWS / 8]
}

#[cfg(test)]
mod tests {
    use std::ops::RangeBounds;

    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    #[test]
    fn it_agrees_with_a_list_while_blocks_split_merge_and_empty() {
        let mut random = Pcg64::seed_from_u64(1);
        let mut terms: Vec<_> = (0..40_000).map(|row| (row % 2 == 0).then_some(Term::Date(row % 700))).collect();
        let entries = terms.iter().zip(0..).filter_map(|(term, row)| Some((term.clone()?, row)));
        let mut ranges = Ranges::new(entries.collect()).unwrap();
        let mut most_blocks = 0;
        for step in 0..150_000 {
            let row = random.random_range(0..terms.len());
            terms[row].take().inspect(|term| ranges.remove(term, row as u32));
            // Times that move on, among a value that many rows share.
            terms[row] = [None, Some(5), Some(step), Some(step)][random.random_range(0..4)].map(Term::Date);
            terms[row].clone().map(|term| ranges.insert(term, row as u32)).transpose().unwrap();
            most_blocks = most_blocks.max(ranges.blocks.len());
            if step % 500 == 0 {
                let near = random.random_range(0..step + 10);
                let mut bound = || {
                    let term = Term::Date([5, near, near + 300, near + 9000][random.random_range(0..4)]);
                    [Bound::Included(term.clone()), Bound::Excluded(term), Bound::Unbounded][random.random_range(0..3)]
                        .clone()
                };
                let interval = (bound(), bound());
                let within = |&row: &u32| terms[row as usize].as_ref().is_some_and(|term| interval.contains(term));
                assert!(ranges.rows(&interval).iter().eq((0..40_000).filter(within)), "{interval:?}");
            }
        }
        assert_eq!(most_blocks, 254);
    }
}
