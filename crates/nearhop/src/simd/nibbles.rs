//! Kernels on 4-bit codes.
//!
//! A line of a code holds 128 values: the first 64 in its low nibbles and the rest in its high ones.
//! A nibble `n` stands for `n - 7.5` steps.

use std::mem::MaybeUninit;

use super::dispatch::kernel;
use super::floats::ROUNDER;
use super::primitives::{Simd, Tail};
use crate::memory::{Fetcher, Line};

kernel! {
    /// Replaces `out` with `finish` of each id's dot product with `query` and of its code's tail. Meanwhile it fetches
    /// the `upcoming` codes. `query` has two lines of signed bytes for each line of a code.
    pub fn score_codes(
        query: &[Line],
        codes: &[Line],
        ids: &[u32],
        upcoming: &[u32],
        out: &mut Vec<f32>,
        finish: impl Fn(f32, Tail) -> f32,
    ) = |simd| {
        // Whole groups of eight are stored, and the surplus is left out.
        out.clear();
        out.reserve(ids.len() + 7);
        let groups = &mut out.spare_capacity_mut().as_chunks_mut::<8>().0[..ids.len().div_ceil(8)];
        // With the common sizes as constants, the query stays in registers.
        match query.len() {
            2 => score(simd, &query[..2], codes, ids, upcoming, groups, finish),
            4 => score(simd, &query[..4], codes, ids, upcoming, groups, finish),
            6 => score(simd, &query[..6], codes, ids, upcoming, groups, finish),
            _ => score(simd, query, codes, ids, upcoming, groups, finish),
        }
        // SAFETY: `score` wrote every group, and the groups cover `ids`.
        unsafe { out.set_len(ids.len()) };
    }
}

#[inline(always)]
fn score<S: Simd>(
    simd: S,
    query: &[Line],
    codes: &[Line],
    ids: &[u32],
    upcoming: &[u32],
    groups: &mut [[MaybeUninit<f32>; 8]],
    finish: impl Fn(f32, Tail) -> f32,
) {
    let lines = query.len() / 2;
    let count = codes.len() / lines;
    let fetcher = Fetcher::new(codes, lines, usize::MAX);
    let (first, mut upcoming) = upcoming.split_at(upcoming.len().saturating_sub(8 * groups.len()));
    fetcher.fetch_all(first);
    for (group, out) in groups.iter_mut().enumerate() {
        if !upcoming.is_empty() {
            fetcher.fetch_all(&simd.eight_ids(upcoming, usize::MAX));
            upcoming = &upcoming[upcoming.len().min(8)..];
        }
        let ids = simd.eight_ids(&ids[8 * group..], count);
        // SAFETY: every id is below `count`, so each code lies within `codes`.
        let code = |at: usize| unsafe { codes.get_unchecked(ids[at] as usize * lines..(ids[at] as usize + 1) * lines) };
        let mut sums = [simd.no_sums(); 8];
        for line in 0..lines {
            for part in 0..64 / S::BYTES {
                let start = part * S::BYTES;
                let low = simd.bytes(&query[2 * line].0[start..]);
                let high = simd.bytes(&query[2 * line + 1].0[start..]);
                for (at, sum) in sums.iter_mut().enumerate() {
                    *sum = simd.dot_nibbles(*sum, simd.bytes(&code(at)[line].0[start..]), low, high);
                }
            }
        }
        let mut ends = [&query[0]; 8];
        for (at, end) in ends.iter_mut().enumerate() {
            *end = &code(at)[lines - 1];
        }
        let dots = simd.totals(sums);
        let [lengths, norms, scales] = simd.tails(ends);
        for at in 0..8 {
            out[at].write(finish(dots[at] as f32, [lengths[at], norms[at], scales[at]]));
        }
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
            let packed = packed.0;
            let mut halves = [[0; 64]; 2];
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
