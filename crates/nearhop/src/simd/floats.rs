//! Kernels that go through a vector value by value: sums, scaling, and conversion to and from bytes.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::dispatch::kernel;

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
        let inverse = 1.0 / step;
        let mut sum = 0;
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
    /// Writes `values` as bytes, and returns whether those stand for the very same floats.
    pub fn narrow_to_bytes(values: &[f32], out: &mut [u8]) -> bool = |_| {
        let mut differences = 0;
        for (out, value) in out.iter_mut().zip(values) {
            *out = (value + ROUNDER).to_bits() as u8;
            differences |= f32::from(*out).to_bits() ^ value.to_bits();
        }
        differences == 0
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
    /// `out = offset + step * halves`.
    pub fn widen_halves(halves: &[f16], offset: f32, step: f32, out: &mut [f32]) = |_| {
        halves[..out.len()].convert_to_f32_slice(out);
        stretch(out, offset, step);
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
