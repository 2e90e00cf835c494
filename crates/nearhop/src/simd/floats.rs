//! Kernels on float32 vectors: exact distances, and rounding to bytes.

use super::Simd;
use crate::distance::{Form, inversion, unit_scale};

/// Above this, an angular distance is taken from the dot product. Below it that would cancel too many digits.
const NEARLY_PARALLEL: f32 = 0.05;

/// What is summed over the values `x` of a query and `y` of a row.
#[derive(Clone, Copy)]
enum Terms {
    /// `x * y`, and `y * y`.
    Products,
    /// `(x - y * scale)²`, and `y * y`.
    Gaps(f32),
}

/// Both sums for each row. Reading several rows at once keeps more of them in flight from memory, and gives the same
/// bits as reading one. A sum that the caller ignores is compiled away.
#[inline(always)]
fn sums<S: Simd, const ROWS: usize>(simd: S, terms: Terms, query: &[f32], rows: [&[f32]; ROWS]) -> [(f32, f32); ROWS] {
    let mut lanes = [[[simd.splat(0.0); 2]; 2]; ROWS];
    let whole = query.len() - query.len() % (2 * S::LANES);
    assert!(rows.iter().all(|row| row.len() == query.len()));
    for start in (0..whole).step_by(2 * S::LANES) {
        for half in 0..2 {
            let at = start + half * S::LANES..start + (half + 1) * S::LANES;
            for (lanes, row) in lanes.iter_mut().zip(rows) {
                // SAFETY: `at` ends within `whole`, and the rows are as long as the query.
                let (x, y) = unsafe { (query.get_unchecked(at.clone()), row.get_unchecked(at.clone())) };
                add_terms(simd, terms, simd.floats(x), simd.floats(y), &mut lanes[half]);
            }
        }
    }
    let mut totals = [(0.0, 0.0); ROWS];
    for ((total, [even, odd]), row) in totals.iter_mut().zip(lanes).zip(rows) {
        let mut both = [simd.add(even[0], odd[0]), simd.add(even[1], odd[1])];
        for at in (whole..query.len()).step_by(S::LANES) {
            add_terms(simd, terms, simd.some_floats(&query[at..]), simd.some_floats(&row[at..]), &mut both);
        }
        *total = (simd.total(both[0]), simd.total(both[1]));
    }
    totals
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
    pub fn dot(a: &[f32], b: &[f32]) -> f32 = |simd| { sums(simd, Terms::Products, a, [b])[0].0 }
}

kernel! {
    pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 = |simd| { sums(simd, Terms::Gaps(1.0), a, [b])[0].0 }
}

kernel! {
    /// Fills `out` with the distance from a prepared `query` to each of `rows`.
    pub fn distances(form: Form, query: &[f32], rows: &[&[f32]], out: &mut [f32]) = |simd| {
        let mut done = 0;
        while done < rows.len() {
            let (rows, out) = (&rows[done..], &mut out[done..]);
            done += match rows.len().min(S::TILE_ROWS) {
                4 => first_distances::<S, 4>(simd, form, query, rows, out),
                2 | 3 => first_distances::<S, 2>(simd, form, query, rows, out),
                _ => first_distances::<S, 1>(simd, form, query, rows, out),
            };
        }
    }
}

#[inline(always)]
fn first_distances<S: Simd, const ROWS: usize>(
    simd: S,
    form: Form,
    query: &[f32],
    rows: &[&[f32]],
    out: &mut [f32],
) -> usize {
    let (rows, out) = (rows.as_chunks::<ROWS>().0[0], &mut out.as_chunks_mut::<ROWS>().0[0]);
    match form {
        Form::Squared => *out = sums(simd, Terms::Gaps(1.0), query, rows).map(|(squared, _)| squared),
        Form::Dot => *out = sums(simd, Terms::Products, query, rows).map(|(dot, _)| 0.0 - dot),
        Form::Inverted => {
            let weight = inversion(dot(query, query));
            let invert = |(squared, length): (f32, f32)| (squared * (weight * inversion(length))).min(1e37);
            *out = sums(simd, Terms::Gaps(1.0), query, rows).map(invert);
        }
        Form::Angular => {
            for (at, (dot, length)) in sums(simd, Terms::Products, query, rows).into_iter().enumerate() {
                out[at] = 2.0 - 2.0 * dot * unit_scale(length);
                if out[at] < NEARLY_PARALLEL {
                    out[at] = sums(simd, Terms::Gaps(unit_scale(length)), query, [rows[at]])[0].0;
                }
            }
        }
    }
    ROWS
}

kernel! {
    /// `out = a * a_scale - b * b_scale`.
    pub fn difference(a: &[f32], a_scale: f32, b: &[f32], b_scale: f32, out: &mut [f32]) = |_| {
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            *out = a * a_scale - b * b_scale;
        }
    }
}

kernel! {
    /// `sums += values * scale`.
    pub fn accumulate(sums: &mut [f32], values: &[f32], scale: f32) = |_| {
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += value * scale;
        }
    }
}

kernel! {
    /// The largest absolute value, or NaN if there is one.
    pub fn magnitude(values: &[f32]) -> f32 = |_| {
        // Without their sign, floats order as their bits do.
        f32::from_bits(values.iter().fold(0, |most, value| most.max(value.abs().to_bits())))
    }
}

/// Adding this to a small float leaves the nearest integer in its low bits.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// Values as whole multiples of `step`.
#[derive(Clone, Copy, Default)]
pub struct Rounding {
    pub step: f32,
    /// The sum of the multiples.
    pub sum: i32,
}

kernel! {
    /// Rounds `values` to signed bytes within `±levels`, and leaves in `values` what the rounding lost.
    pub fn round_to_bytes(values: &mut [f32], levels: f32, out: &mut [u8]) -> Rounding = |_| {
        let step = (magnitude(values) / levels).max(f32::MIN_POSITIVE);
        let (inverse, mut sum) = (1.0 / step, 0);
        for (out, value) in out.iter_mut().zip(values) {
            let shifted = *value * inverse + ROUNDER;
            *out = shifted.to_bits() as u8;
            *value -= (shifted - ROUNDER) * step;
            sum += i32::from(*out as i8);
        }
        Rounding { step, sum }
    }
}

kernel! {
    /// `out = offset + step * bytes`, the bytes unsigned.
    pub fn widen_bytes(bytes: &[u8], offset: f32, step: f32, out: &mut [f32]) = |_| {
        for (out, &byte) in out.iter_mut().zip(bytes) {
            *out = offset + step * f32::from(byte);
        }
    }
}

kernel! {
    /// `values = offset + step * values`.
    pub fn stretch(values: &mut [f32], offset: f32, step: f32) = |_| {
        for value in values {
            *value = offset + step * *value;
        }
    }
}
