//! Kernels for exact distances.

use std::ops::Range;

use super::dispatch::kernel;
use super::primitives::Simd;
use super::stored::Row;
use crate::base::{Form, inversion, unit_scale};

/// Above this, an angular distance is taken from the dot product. Below it that would cancel too many digits.
const NEARLY_PARALLEL: f32 = 0.05;
/// A correction that takes back this many times what it leaves has cancelled too many digits.
const MOST_CANCELLED: f32 = 4.0;

/// What is summed over the values `x` of a query and `y` of a row.
#[derive(Clone, Copy)]
enum Terms {
    /// `x * y`, and `y * y`.
    Products,
    /// `(x - y * scale)²`, and `y * y`.
    Gaps(f32),
}

/// The lanes of both sums for each row. Reading several rows at once keeps more of them in flight from memory, and gives
/// the same bits as reading one. A sum that the caller ignores is compiled away.
#[inline(always)]
fn sums<S: Simd, const ROWS: usize>(
    simd: S,
    terms: Terms,
    query: &[f32],
    rows: [impl Row; ROWS],
) -> [[S::Floats; 2]; ROWS] {
    let mut lanes = [[[simd.splat(0.0); 2]; 2]; ROWS];
    let whole = query.len() - query.len() % (2 * S::LANES);
    assert!(rows.iter().all(|row| row.len() >= query.len()));
    for start in (0..whole).step_by(2 * S::LANES) {
        for half in 0..2 {
            let at = start + half * S::LANES;
            for (lanes, row) in lanes.iter_mut().zip(rows) {
                // SAFETY: the register ends within `whole`, and the rows are at least as long as the query.
                unsafe { std::hint::assert_unchecked(at < at + S::LANES && at + S::LANES <= query.len()) };
                // SAFETY: as above.
                unsafe { std::hint::assert_unchecked(at <= row.len() && row.len() - at >= S::LANES) };
                add_terms(simd, terms, simd.floats(&query[at..at + S::LANES]), row.load(simd, at), &mut lanes[half]);
            }
        }
    }
    let mut sums = [[simd.splat(0.0); 2]; ROWS];
    for (number, both) in sums.iter_mut().enumerate() {
        // Zipping arrays of the widest registers is not inlined.
        let [even, odd] = lanes[number];
        let row = rows[number];
        *both = [simd.add(even[0], odd[0]), simd.add(even[1], odd[1])];
        for at in (whole..query.len()).step_by(S::LANES) {
            add_terms(simd, terms, simd.some_floats(&query[at..]), row.load(simd, at), both);
        }
    }
    sums
}

/// Both sums for up to eight `rows`, as numbered by `row`.
#[inline(always)]
fn eight_sums<S: Simd, V: Row>(
    simd: S,
    terms: Terms,
    query: &[f32],
    rows: Range<usize>,
    row: &impl Fn(usize) -> V,
) -> [[f32; 8]; 2] {
    let mut sums = eight_loaded_sums(simd, terms, query, rows.clone(), row);
    if V::HAS_CORRECTIONS {
        for (at, number) in rows.enumerate() {
            [sums[0][at], sums[1][at]] = corrected([sums[0][at], sums[1][at]], terms, query, row(number));
        }
    }
    sums
}

/// Both sums with a row's corrections made. The first is NaN if those leave it imprecise.
#[inline(always)]
fn corrected([first, second]: [f32; 2], terms: Terms, query: &[f32], row: impl Row) -> [f32; 2] {
    let mut wrong = [0.0; 2];
    let mut right = [0.0; 2];
    for (at, loaded, value) in row.corrections() {
        for (sums, y) in [(&mut wrong, loaded), (&mut right, value)] {
            sums[0] += if let Terms::Gaps(scale) = terms { (query[at] - y * scale).powi(2) } else { query[at] * y };
            sums[1] += y * y;
        }
    }
    let first = first - wrong[0] + right[0];
    let is_imprecise = matches!(terms, Terms::Gaps(_)) && wrong[0] > MOST_CANCELLED * first;
    [if is_imprecise { f32::NAN } else { first }, second - wrong[1] + right[1]]
}

/// The same of the values as they are loaded.
#[inline(always)]
fn eight_loaded_sums<S: Simd, V: Row>(
    simd: S,
    terms: Terms,
    query: &[f32],
    rows: Range<usize>,
    row: &impl Fn(usize) -> V,
) -> [[f32; 8]; 2] {
    if query.len() <= S::LANES {
        return short_sums::<S, V, 1>(simd, terms, query, rows, row);
    }
    if query.len() <= 2 * S::LANES {
        return short_sums::<S, V, 2>(simd, terms, query, rows, row);
    }
    let mut lanes = [[simd.splat(0.0); 2]; 8];
    let mut done = 0;
    while done < rows.len() {
        let next = rows.start + done;
        let lanes = &mut lanes[done..];
        done += match (rows.len() - done).min(S::TILE_ROWS) {
            4 => fill(lanes, sums(simd, terms, query, [row(next), row(next + 1), row(next + 2), row(next + 3)])),
            2 | 3 => fill(lanes, sums(simd, terms, query, [row(next), row(next + 1)])),
            _ => fill(lanes, sums(simd, terms, query, [row(next)])),
        };
    }
    totals(simd, lanes)
}

/// The same for rows that take so many `REGISTERS`.
#[inline(always)]
fn short_sums<S: Simd, V: Row, const REGISTERS: usize>(
    simd: S,
    terms: Terms,
    query: &[f32],
    rows: Range<usize>,
    row: &impl Fn(usize) -> V,
) -> [[f32; 8]; 2] {
    let mut lanes = [[simd.splat(0.0); 2]; 8];
    for (at, both) in lanes.iter_mut().enumerate() {
        // Repeating the last row costs less than a branch.
        let y = row((rows.start + at).min(rows.end - 1));
        for start in (0..REGISTERS).map(|register| register * S::LANES) {
            add_terms(simd, terms, simd.some_floats(&query[start..]), y.load(simd, start), both);
        }
    }
    totals(simd, lanes)
}

#[inline(always)]
fn totals<S: Simd>(simd: S, lanes: [[S::Floats; 2]; 8]) -> [[f32; 8]; 2] {
    [simd.float_totals(lanes.map(|both| both[0])), simd.float_totals(lanes.map(|both| both[1]))]
}

#[inline(always)]
fn fill<T: Copy, const N: usize>(into: &mut [T], items: [T; N]) -> usize {
    into[..N].copy_from_slice(&items);
    N
}

#[inline(always)]
fn add_terms<S: Simd>(simd: S, terms: Terms, x: S::Floats, y: S::Floats, [first, second]: &mut [S::Floats; 2]) {
    *second = simd.mul_add(y, y, *second);
    *first = match terms {
        Terms::Products => simd.mul_add(x, y, *first),
        Terms::Gaps(scale) => {
            let gap = simd.sub(x, simd.mul(y, simd.splat(scale)));
            simd.mul_add(gap, gap, *first)
        }
    };
}

kernel! {
    pub fn dot(a: &[f32], b: &[f32]) -> f32 = |simd| { simd.total(sums(simd, Terms::Products, a, [b])[0][0]) }
}

kernel! {
    pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 = |simd| {
        simd.total(sums(simd, Terms::Gaps(1.0), a, [b])[0][0])
    }
}

kernel! {
    /// Fills `out` with the distance from a prepared `query` to each `row(i)`, or with NaN where a row's corrections
    /// would make it imprecise.
    pub fn distances<V: Row>(form: Form, query: &[f32], row: impl Fn(usize) -> V, out: &mut [f32]) = |simd| {
        let weight = if form == Form::Inverted { inversion(dot(query, query)) } else { 1.0 };
        for (out, first) in out.chunks_mut(8).zip((0..).step_by(8)) {
            let rows = first..first + out.len();
            let mut eight = [0.0; 8];
            match form {
                Form::Squared => eight = eight_sums(simd, Terms::Gaps(1.0), query, rows, &row)[0],
                Form::Dot => eight = eight_sums(simd, Terms::Products, query, rows, &row)[0].map(|dot| 0.0 - dot),
                Form::Inverted => {
                    let [squares, lengths] = eight_sums(simd, Terms::Gaps(1.0), query, rows, &row);
                    for at in 0..8 {
                        eight[at] = (squares[at] * (weight * inversion(lengths[at]))).clamp(0.0, 1e37);
                    }
                }
                Form::Angular => {
                    let [dots, lengths] = eight_sums(simd, Terms::Products, query, rows, &row);
                    for at in 0..8 {
                        eight[at] = 2.0 - 2.0 * dots[at] * unit_scale(lengths[at]);
                    }
                    for at in 0..out.len() {
                        if eight[at] < NEARLY_PARALLEL {
                            let terms = Terms::Gaps(unit_scale(lengths[at]));
                            let row = row(first + at);
                            let [gaps, _] = sums(simd, terms, query, [row])[0];
                            eight[at] = corrected([simd.total(gaps), 0.0], terms, query, row)[0];
                        }
                    }
                }
            }
            match out.first_chunk_mut() {
                Some(whole) => *whole = eight,
                None => out.copy_from_slice(&eight[..out.len()]),
            }
        }
    }
}
