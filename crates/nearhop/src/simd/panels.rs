//! The 8-bit matrix product behind projections and exact search.

use super::dispatch::kernel;
use super::floats::{Rounding, round_to_bytes};
use super::lists::ones;
use super::primitives::Simd;
use crate::memory::Line;

/// The columns in a panel.
pub const PANEL: usize = 64;
/// Added to a column's values, so that they are the 0..=127 that every CPU multiplies exactly.
const BIAS: i32 = 64;
/// The longest ranking that [`ceilings`] keeps. Longer ones give lower ceilings, and take longer.
const MOST_RANKS: usize = 12;

/// Up to 64 columns of a matrix, rounded to 7 bits and interleaved four values at a time.
#[derive(Clone)]
pub struct Panel {
    pub lines: Vec<Line>,
    pub steps: [f32; PANEL],
}

impl Panel {
    /// A panel of all-zero columns.
    pub fn new(dim: usize) -> Self {
        Self { lines: vec![Line([BIAS as u8; 64]); dim.next_multiple_of(4)], steps: [0.0; PANEL] }
    }

    /// Sets a column, and leaves in `values` what the rounding lost.
    pub fn set(&mut self, column: usize, values: &mut [f32]) {
        let mut rounded = vec![0; self.lines.len()];
        self.steps[column] = round_to_bytes(values, 63.0, &mut rounded).step;
        let cells: &mut [[u8; 4]] = bytemuck::cast_slice_mut(&mut self.lines);
        for (cells, four) in cells.as_chunks_mut::<PANEL>().0.iter_mut().zip(rounded.as_chunks::<4>().0) {
            cells[column] = four.map(|byte| byte.wrapping_add(BIAS as u8));
        }
    }
}

/// Vectors rounded to signed bytes, to be multiplied by panels.
pub struct ByteRows {
    width: usize,
    bytes: Vec<u8>,
    roundings: Vec<Rounding>,
}

impl ByteRows {
    pub fn new(dim: usize, rows: usize) -> Self {
        let width = dim.next_multiple_of(4);
        Self { width, bytes: vec![0; rows * width], roundings: Vec::with_capacity(rows) }
    }

    /// Fills the next row, and leaves in `values` what the rounding lost.
    pub fn push(&mut self, values: &mut [f32]) {
        let row = &mut self.bytes[self.roundings.len() * self.width..][..self.width];
        self.roundings.push(round_to_bytes(values, 127.0, row));
    }
}

kernel! {
    /// Writes the product of row `r` with column `c` to `out[r * stride + c]`.
    pub fn multiply(rows: &ByteRows, panel: &Panel, out: &mut [f32], stride: usize) = |simd| {
        let mut row = 0;
        while row < rows.roundings.len() {
            let out = &mut out[row * stride..];
            row += match (rows.roundings.len() - row).min(S::TILE_ROWS) {
                4 => tile::<S, 4, 4>(simd, rows, row, panel, out, stride),
                2 | 3 => tile::<S, 2, 4>(simd, rows, row, panel, out, stride),
                // A lone row waits for the panel, which comes soonest when it is read straight through.
                _ if S::LANES <= 8 => tile::<S, 1, 8>(simd, rows, row, panel, out, stride),
                _ => tile::<S, 1, 4>(simd, rows, row, panel, out, stride),
            };
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const SUMS: usize>(
    simd: S,
    rows: &ByteRows,
    first: usize,
    panel: &Panel,
    out: &mut [f32],
    stride: usize,
) -> usize {
    let bytes = &rows.bytes[first * rows.width..];
    let dots = dot_tile::<S, ROWS, SUMS, false>(simd, bytes, &panel.lines);
    for (row, dots) in dots.iter().enumerate() {
        let Rounding { step, sum } = rows.roundings[first + row];
        for ((out, dot), column_step) in out[row * stride..][..PANEL].iter_mut().zip(dots).zip(&panel.steps) {
            *out = (dot - BIAS * sum) as f32 * step * column_step;
        }
    }
    ROWS
}

/// The products of the first rows of `bytes` with a panel's `lines`. `SMALL` is for [`Simd::dot_small`].
#[inline(always)]
pub(super) fn dot_tile<S: Simd, const ROWS: usize, const SUMS: usize, const SMALL: bool>(
    simd: S,
    bytes: &[u8],
    lines: &[Line],
) -> [[i32; PANEL]; ROWS] {
    let slabs: &[[u8; 4 * PANEL]] = bytemuck::cast_slice(lines);
    let fours: [&[[u8; 4]]; ROWS] = std::array::from_fn(|row| &bytes[row * lines.len()..].as_chunks().0[..slabs.len()]);
    let mut dots = [[0; PANEL]; ROWS];
    for part in 0..PANEL / (SUMS * S::LANES) {
        let mut sums = [[simd.no_sums(); SUMS]; ROWS];
        for (depth, slab) in slabs.iter().enumerate() {
            for (sums, fours) in sums.iter_mut().zip(fours) {
                let four = simd.repeat_four(fours[depth]);
                for (at, sum) in sums.iter_mut().enumerate() {
                    let columns = simd.bytes(&slab[(SUMS * part + at) * S::BYTES..]);
                    *sum =
                        if SMALL { simd.dot_small(*sum, columns, four) } else { simd.dot_bytes(*sum, columns, four) };
                }
            }
        }
        for (dots, sums) in dots.iter_mut().zip(sums) {
            for (at, sum) in sums.into_iter().enumerate() {
                simd.store_sums(
                    if SMALL { simd.finish_small(sum) } else { sum },
                    &mut dots[(SUMS * part + at) * S::LANES..],
                );
            }
        }
    }
    dots
}

kernel! {
    /// Calls `hit(r, c)` wherever `rows[r][0] < products[r][c] + columns[0][c] + Σ rows[r][i] * columns[i][c]`,
    /// summed over `i` in 1 and 2.
    pub fn for_each_above(
        products: &[[f32; PANEL]],
        rows: &[[f32; 3]],
        columns: &[[f32; PANEL]; 3],
        hit: impl FnMut(usize, usize),
    ) = |simd| {
        let mut hit = hit;
        for (row, (products, terms)) in products.iter().zip(rows).enumerate() {
            let mut mask = 0;
            for part in 0..PANEL / S::LANES {
                let at = part * S::LANES;
                let mut reach = simd.add(simd.floats(&products[at..]), simd.floats(&columns[0][at..]));
                reach = simd.mul_add(simd.splat(terms[1]), simd.floats(&columns[1][at..]), reach);
                reach = simd.mul_add(simd.splat(terms[2]), simd.floats(&columns[2][at..]), reach);
                mask |= u64::from(simd.less(simd.splat(terms[0]), reach)) << at;
            }
            for column in ones(mask) {
                hit(row, column);
            }
        }
    }
}

kernel! {
    /// For each column, a value that at least `k` of its rows are not above, of
    /// `rows[r][0] * stretch - products[r][c] + Σ rows[r][i] * columns[i][c]`, summed over `i` in 1 and 2.
    pub fn ceilings(
        products: &[[f32; PANEL]],
        rows: &[[f32; 3]],
        stretch: f32,
        columns: &[[f32; PANEL]; 3],
        k: usize,
    ) -> [f32; PANEL] = |_| {
        // Only the least of each part is ranked. With several parts for each of `k`, little is lost.
        let part = (rows.len() / (4 * k)).max(1);
        let lesser = |a: f32, b: f32| if a < b { a } else { b };
        // A long ranking is slow, so parts are dealt out to several short ones, whose ends are compared.
        let rankings = k.div_ceil(MOST_RANKS);
        let ranks = k.div_ceil(rankings);
        let mut ranked = vec![[f32::INFINITY; PANEL]; rankings * ranks];
        for (number, (products, rows)) in products.chunks(part).zip(rows.chunks(part)).enumerate() {
            let mut least = [f32::INFINITY; PANEL];
            for (products, [own, first, second]) in products.iter().zip(rows) {
                for at in 0..PANEL {
                    let value = own * stretch - products[at] + first * columns[1][at] + second * columns[2][at];
                    least[at] = lesser(value, least[at]);
                }
            }
            for rank in &mut ranked[number % rankings * ranks..][..ranks] {
                for at in 0..PANEL {
                    let greater = if least[at] > rank[at] { least[at] } else { rank[at] };
                    rank[at] = lesser(least[at], rank[at]);
                    least[at] = greater;
                }
            }
        }
        let ends = ranked.chunks(ranks).map(|ranking| ranking[ranks - 1]);
        ends.fold([f32::NEG_INFINITY; PANEL], |most, end| std::array::from_fn(|at| most[at].max(end[at])))
    }
}
