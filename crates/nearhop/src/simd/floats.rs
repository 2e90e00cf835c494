//! Kernels on float32 vectors: exact distances, and rounding to bytes.

use super::Simd;
use crate::distance::{Form, inversion, unit_scale};

/// Sums `$term` over two vectors. A macro, since a closure would not be compiled for the kernel's instruction set.
macro_rules! sum_over {
    ($simd:ident, $a:expr, $b:expr, |$x:ident, $y:ident, $sum:ident| $term:expr) => {{
        let (mut a, mut b) = ($a, &$b[..$a.len()]);
        let mut sums = [$simd.splat(0.0); 4];
        while a.len() >= 4 * S::LANES {
            for at in 0..4 {
                let ($x, $y, $sum) = ($simd.floats(&a[at * S::LANES..]), $simd.floats(&b[at * S::LANES..]), sums[at]);
                sums[at] = $term;
            }
            (a, b) = (&a[4 * S::LANES..], &b[4 * S::LANES..]);
        }
        let mut $sum = $simd.add($simd.add(sums[0], sums[1]), $simd.add(sums[2], sums[3]));
        for (a, b) in a.chunks(S::LANES).zip(b.chunks(S::LANES)) {
            let ($x, $y) = ($simd.some_floats(a), $simd.some_floats(b));
            $sum = $term;
        }
        $simd.total($sum)
    }};
}

#[inline(always)]
fn dot_with<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    sum_over!(simd, a, b, |x, y, sum| simd.mul_add(x, y, sum))
}

/// The squared distance from `a` to `scale` times `b`.
#[inline(always)]
fn squared_with<S: Simd>(simd: S, a: &[f32], b: &[f32], scale: f32) -> f32 {
    let scale = simd.splat(scale);
    sum_over!(simd, a, b, |x, y, sum| {
        let gap = simd.sub(x, simd.mul(y, scale));
        simd.mul_add(gap, gap, sum)
    })
}

kernel! {
    pub fn dot(a: &[f32], b: &[f32]) -> f32 = |simd| { dot_with(simd, a, b) }
}

kernel! {
    pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 = |simd| { squared_with(simd, a, b, 1.0) }
}

kernel! {
    /// Calls `each` with the distance from a prepared `query` to each of `rows`.
    pub fn distances(
        form: Form,
        query: &[f32],
        rows: impl Iterator<Item = impl AsRef<[f32]>>,
        each: impl FnMut(f32),
    ) = |simd| {
        let mut each = each;
        let weight = if form == Form::Inverted { inversion(dot_with(simd, query, query)) } else { 1.0 };
        for row in rows {
            let row = row.as_ref();
            each(match form {
                Form::Squared => squared_with(simd, query, row, 1.0),
                Form::Angular => squared_with(simd, query, row, unit_scale(dot_with(simd, row, row))),
                Form::Dot => 0.0 - dot_with(simd, query, row),
                Form::Inverted => (squared_with(simd, query, row, 1.0) * (weight * inversion(dot_with(simd, row, row)))).min(1e37),
            });
        }
    }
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
