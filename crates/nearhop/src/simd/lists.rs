//! Kernels for a walk's bookkeeping: its sorted list and its visited bits.

use super::Simd;

/// A sorted list moves in groups of this many entries. Larger groups cost more shifts and fewer branches.
pub const GROUP: usize = 32;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Group(pub [f64; GROUP]);

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn ones(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        at
    })
}

/// The lowest `count` bits, for a `count` from 1 to 64.
#[inline(always)]
fn first_bits(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}

kernel! {
    /// Inserts `entry(i)`, for each of `distances` below `bound`, into the sorted list of `len` entries in `groups`.
    /// Entries past `len` must be at least `bound`, and those pushed past `limit` are dropped.
    /// Returns the new length and the first group that changed.
    pub fn insert_below(
        groups: &mut [Group],
        len: usize,
        limit: usize,
        distances: &[f32],
        bound: f32,
        entry: impl FnMut(usize) -> f64,
    ) -> (usize, usize) = |simd| {
        let (mut len, mut entry, mut changed) = (len, entry, usize::MAX);
        for (chunk, distances) in distances.chunks(64).enumerate() {
            let mut below = 0;
            for (at, lanes) in distances.chunks(S::LANES).enumerate() {
                below |= u64::from(simd.less(simd.some_floats(lanes), simd.splat(bound))) << (at * S::LANES);
            }
            for at in ones(below & first_bits(distances.len())) {
                let entry = entry(64 * chunk + at);
                len = limit.min(len + 1);
                let mut group = (len - 1) / GROUP;
                loop {
                    let before = if group == 0 { f64::NEG_INFINITY } else { groups[group - 1].0[GROUP - 1] };
                    simd.shift_in(&mut groups[group], before, entry);
                    if group == 0 || before <= entry {
                        break;
                    }
                    group -= 1;
                }
                changed = changed.min(group);
            }
        }
        (len, changed)
    }
}

kernel! {
    /// From group `from` on, the first group with an entry whose lowest bit is clear, and a bit for each such entry
    /// in it and in the next group. The mask is empty if the first `len` entries have none.
    pub fn first_even(groups: &[Group], len: usize, from: usize) -> (usize, u64) = |simd| {
        let mut group = from;
        while group * GROUP < len {
            let here = simd.even_entries(&groups[group]);
            if here != 0 {
                let next = if let Some(next) = groups.get(group + 1) { simd.even_entries(next) } else { 0 };
                let both = u64::from(here) | u64::from(next) << GROUP;
                return (group, both & first_bits((len - group * GROUP).min(64)));
            }
            group += 1;
        }
        (group, 0)
    }
}

kernel! {
    /// Sets the bit of each of `ids`, which are distinct or already set, and appends to `fresh` those that were clear.
    /// `words` is a power of two long, and ids wrap around it.
    pub fn mark(words: &mut [u32], ids: &[u32], fresh: &mut Vec<u32>) = |simd| {
        let wrap = words.len() - 1;
        for ids in ids.chunks(64) {
            let mut clear = simd.clear_bits(words, ids);
            fresh.extend((0..clear.count_ones()).map(|_| {
                let id = ids[clear.trailing_zeros() as usize];
                clear &= clear - 1;
                words[(id as usize / 32) & wrap] |= 1 << (id % 32);
                id
            }));
        }
    }
}

kernel! {
    /// Sets in `masks`, 64 to a word, a bit for each position where `a * scale < b`. Returns how many there are.
    pub fn compare(a: &[f32], scale: f32, b: &[f32], masks: &mut Vec<u64>) -> usize = |simd| {
        masks.clear();
        let mut count = 0;
        for (a, b) in a.chunks(64).zip(b.chunks(64)) {
            let mut mask = 0;
            for (at, (a, b)) in a.chunks(S::LANES).zip(b.chunks(S::LANES)).enumerate() {
                let less = simd.less(simd.mul(simd.some_floats(a), simd.splat(scale)), simd.some_floats(b));
                mask |= u64::from(less) << (at * S::LANES);
            }
            count += mask.count_ones() as usize;
            masks.push(mask);
        }
        count
    }
}
