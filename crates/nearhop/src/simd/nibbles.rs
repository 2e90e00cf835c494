//! Kernels on 4-bit codes.
//!
//! A line of a code holds 128 values: the first 64 in its low nibbles and the rest in its high ones.
//! A nibble `n` stands for `n - 7.5` steps.

use std::array::from_fn;

use super::{ROUNDER, Simd};
use crate::memory::Line;

/// The last 12 bytes of a code, as floats.
pub type Tail = [f32; 3];

#[inline(always)]
pub fn tail(code: &[Line]) -> Tail {
    bytemuck::pod_read_unaligned(&code[code.len() - 1].0[52..])
}

kernel! {
    /// For each of `ids`, `finish` of its code's dot product with `query` and of its tail.
    /// `query` has two lines of signed bytes for each line of a code.
    pub fn score_codes(
        query: &[Line],
        codes: &[Line],
        ids: &[u32],
        out: &mut Vec<f32>,
        finish: impl Fn(f32, Tail) -> f32,
    ) = |simd| {
        // Whole groups of eight are stored, and the surplus is cut off.
        out.resize(ids.len().next_multiple_of(8), 0.0);
        match query.len() {
            2 => score(simd, &query[..2], codes, ids, out, finish),
            4 => score(simd, &query[..4], codes, ids, out, finish),
            _ => score(simd, query, codes, ids, out, finish),
        }
        out.truncate(ids.len());
    }
}

#[inline(always)]
fn score<S: Simd>(
    simd: S,
    query: &[Line],
    codes: &[Line],
    ids: &[u32],
    out: &mut [f32],
    finish: impl Fn(f32, Tail) -> f32,
) {
    let lines = query.len() / 2;
    for (group, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let mut eight = [&codes[..0]; 8];
        for (at, code) in eight.iter_mut().enumerate() {
            let start = ids[(8 * group + at).min(ids.len() - 1)] as usize * lines;
            *code = &codes[start..start + lines];
        }
        let mut sums = [simd.no_sums(); 8];
        for line in 0..lines {
            for part in 0..64 / S::BYTES {
                let start = part * S::BYTES;
                let (low, high) =
                    (simd.bytes(&query[2 * line].0[start..]), simd.bytes(&query[2 * line + 1].0[start..]));
                for at in 0..8 {
                    sums[at] = simd.dot_nibbles(sums[at], simd.bytes(&eight[at][line].0[start..]), low, high);
                }
            }
        }
        let dots = simd.totals(sums);
        *out = from_fn(|at| finish(dots[at] as f32, tail(eight[at])));
    }
}

kernel! {
    /// Rounds `values` to nibbles of the given `step`, and writes to `decoded` what those stand for, in steps.
    pub fn pack_nibbles(values: &[f32], step: f32, code: &mut [Line], decoded: &mut [f32]) = |_| {
        let inverse = 1.0 / step;
        for (decoded, value) in decoded.iter_mut().zip(values) {
            *decoded = ((value * inverse + 7.5).clamp(0.0, 15.0) + ROUNDER) - ROUNDER - 7.5;
        }
        let nibble = |decoded: f32| (decoded + 7.5 + ROUNDER).to_bits() as u8 & 15;
        for (line, decoded) in code.iter_mut().zip(decoded.as_chunks::<128>().0) {
            for at in 0..64 {
                line.0[at] = nibble(decoded[at]) | nibble(decoded[64 + at]) << 4;
            }
        }
    }
}

kernel! {
    /// Turns a code into a query, in half steps, with zeros for the last `tail_bytes`. Returns the sum of its values.
    pub fn unpack_nibbles(code: &[Line], tail_bytes: usize, query: &mut [Line]) -> i32 = |simd| {
        let mut sums = [simd.no_sums(); 8];
        for (line, (packed, [low, high])) in code.iter().zip(query.as_chunks_mut::<2>().0).enumerate() {
            let used = if line + 1 == code.len() { 64 - tail_bytes as u8 } else { 64 };
            let (packed, mut halves) = (packed.0, [[0; 64]; 2]);
            for at in 0..64 {
                let keep = if (at as u8) < used { 0xff } else { 0 };
                halves[0][at] = (2 * (packed[at] & 15)).wrapping_sub(15) & keep;
                halves[1][at] = (2 * (packed[at] >> 4)).wrapping_sub(15) & keep;
            }
            [low.0, high.0] = halves;
            for part in halves.as_flattened().chunks_exact(S::BYTES) {
                sums[0] = simd.dot_bytes(sums[0], simd.repeat_four([1; 4]), simd.bytes(part));
            }
        }
        simd.totals(sums)[0]
    }
}
