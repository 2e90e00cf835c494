//! Kernels on sets of rows, a bit for each.

use super::dispatch::kernel;

/// A byte for each of [`TILE_ROWS`] rows. Row `r` is at `[r % 8][r / 8]`, so that testing them needs no shuffle.
pub type Tile = [[u8; 64]; 8];
pub const TILE_ROWS: usize = 512;

kernel! {
    /// Sets the bit of each row whose byte is one of the `count` from `first`, and clears the others.
    pub fn bytes_within(tiles: &[Tile], first: u8, count: u8, bits: &mut [[u8; 64]]) = |_| {
        for (tile, bits) in tiles.iter().zip(bits) {
            let mut found = [0; 64];
            for (bit, bytes) in tile.iter().enumerate() {
                for at in 0..64 {
                    found[at] |= if bytes[at].wrapping_sub(first) < count { 1 << bit } else { 0 };
                }
            }
            *bits = found;
        }
    }
}

kernel! {
    pub fn count_ones(words: &[usize]) -> usize = |_| { words.iter().map(|word| word.count_ones() as usize).sum() }
}

kernel! {
    /// The positions of the set bits, of which there are `count`.
    pub fn list_ones(words: &[usize], count: usize) -> Vec<u32> = |_| {
        // Writing a few more than a word has costs less than a branch that cannot be predicted.
        const AT_ONCE: usize = 4;
        let mut list = vec![0; count + AT_ONCE];
        let mut len = 0;
        for (&(mut word), start) in words.iter().zip((0..).step_by(64)) {
            let end = len + word.count_ones() as usize;
            loop {
                for position in &mut list[len..len + AT_ONCE] {
                    *position = start + word.trailing_zeros();
                    word &= word.wrapping_sub(1);
                }
                len += AT_ONCE;
                if word == 0 {
                    break;
                }
            }
            len = end;
        }
        list.truncate(count);
        list
    }
}
