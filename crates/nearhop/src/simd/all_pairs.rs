//! Comparing many one-line codes with many, and keeping the nearest few for each.

use super::dispatch::kernel;
use super::panels::{PANEL, dot_tile};
use crate::memory::Line;

/// A row's number is kept in the lowest bits of its distance.
pub const MOST_RANKED_ROWS: usize = 1024;

/// The fours of nibbles in each half of a one-line code, short of its tail.
const HALF_FOURS: usize = 14;
/// Its values, in that order.
pub type CodeRow = [[u8; 4 * HALF_FOURS]; 2];
/// The same of 64 codes, laid out as a panel.
pub type CodePanel = [Line; size_of::<CodeRow>()];

/// What a row's distance takes beside its dot product. With the column's own scale and norm, that is
/// `(norm + column norm - (dot - bias) * step * column scale) * weight`.
#[derive(Clone, Copy)]
pub struct RowTerms {
    pub bias: f32,
    pub step: f32,
    pub norm: f32,
    pub weight: f32,
}

kernel! {
    pub fn set_code_column(code: &Line, column: usize, panel: &mut CodePanel) = |_| {
        let cells: &mut [[u32; PANEL]; 2 * HALF_FOURS] = bytemuck::cast_mut(panel);
        for (at, four) in bytemuck::cast::<_, [u32; 16]>(code.0).into_iter().take(HALF_FOURS).enumerate() {
            cells[at][column % PANEL] = four & 0x0f0f_0f0f;
            cells[HALF_FOURS + at][column % PANEL] = four >> 4 & 0x0f0f_0f0f;
        }
    }
}

kernel! {
    /// Fills `ranked[i][c]` with the number of the row that is `i`-th nearest to column `c`. `rows` are unpacked codes,
    /// at least as many as the ranks. `columns` has their scales, then their norms.
    pub fn rank_rows(
        rows: &[CodeRow],
        terms: &[RowTerms],
        panel: &CodePanel,
        columns: &[[f32; PANEL]; 2],
        ranked: &mut [[i32; PANEL]],
    ) = |simd| {
        ranked.fill([i32::MAX; PANEL]);
        let mut row = 0;
        while row < terms.len() {
            let bytes = bytemuck::cast_slice(&rows[row..]);
            row += match (terms.len() - row).min(S::TILE_ROWS) {
                4 => rank(dot_tile::<S, 4, 4, true>(simd, bytes, panel), row, terms, columns, ranked),
                2 | 3 => rank(dot_tile::<S, 2, 4, true>(simd, bytes, panel), row, terms, columns, ranked),
                _ => rank(dot_tile::<S, 1, 4, true>(simd, bytes, panel), row, terms, columns, ranked),
            };
        }
        ranked.as_flattened_mut().iter_mut().for_each(|key| *key &= MOST_RANKED_ROWS as i32 - 1);
    }
}

/// Passes the rows from `first` down the ranks, with no branch. Returns how many they are.
#[inline(always)]
fn rank<const ROWS: usize>(
    mut keys: [[i32; PANEL]; ROWS],
    first: usize,
    terms: &[RowTerms],
    [scales, norms]: &[[f32; PANEL]; 2],
    ranked: &mut [[i32; PANEL]],
) -> usize {
    for (keys, row) in keys.iter_mut().zip(first..) {
        let RowTerms { bias, step, norm, weight } = terms[row];
        for at in 0..PANEL {
            let distance = (norm + norms[at] - (keys[at] as f32 - bias) * step * scales[at]) * weight;
            // Floats above zero order as their bits do, and those below it come first.
            keys[at] = distance.to_bits() as i32 & -(MOST_RANKED_ROWS as i32) | row as i32;
        }
    }
    for rank in ranked {
        for at in 0..PANEL {
            let mut least = rank[at];
            for keys in &mut keys {
                (least, keys[at]) = (least.min(keys[at]), least.max(keys[at]));
            }
            rank[at] = least;
        }
    }
    ROWS
}
