//! Kernels for a walk's bookkeeping: its sorted list and its visited bits.

use std::mem::MaybeUninit;

use super::dispatch::kernel;
use super::primitives::{GROUP, Group, Simd};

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
        let mut len = len;
        let mut entry = entry;
        let mut changed = usize::MAX;
        for (chunk, distances) in distances.chunks(64).enumerate() {
            let mut below = 0;
            for (at, lanes) in distances.chunks(S::LANES).enumerate() {
                below |= u64::from(simd.less(simd.some_floats(lanes), simd.splat(bound))) << (at * S::LANES);
            }
            let mut entries = [MaybeUninit::uninit(); 64];
            let mut count = 0;
            for at in ones(below & first_bits(distances.len())) {
                entries[count % 64].write(entry(64 * chunk + at));
                count += 1;
            }
            // SAFETY: the first `count` were written just now.
            let entries = unsafe { entries[..count].assume_init_mut() };
            len = limit.min(len + count);
            // The entries before `carried` belong in the groups so far, or have been pushed out of them.
            let mut carried = 0;
            let used = len.div_ceil(GROUP);
            for (pair, first) in groups[..used].chunks_mut(2).zip((0..).step_by(2)) {
                if first + 2 < used {
                    let waiting = carried..count;
                    for at in waiting {
                        entries.swap(at, carried);
                        carried += usize::from(entries[carried] < pair[1][GROUP - 1]);
                    }
                } else {
                    carried = count;
                }
                // Only the widest registers hold two groups.
                match pair.first_chunk_mut::<2>().filter(|_| S::BYTES == 64) {
                    Some(both) => pass_through(simd, both, &mut entries[..carried]),
                    None => {
                        for group in pair {
                            pass_through(simd, std::array::from_mut(group), &mut entries[..carried]);
                        }
                    }
                }
                changed = changed.min(if carried > 0 { first } else { usize::MAX });
            }
        }
        (len, changed)
    }
}

/// Inserts every entry into a few groups, which stay in registers meanwhile, so no branch depends on where one lands.
/// Each entry is replaced by the value that it pushed out of them.
#[inline(always)]
fn pass_through<S: Simd, const N: usize>(simd: S, groups: &mut [Group; N], entries: &mut [f64]) {
    let mut held = *groups;
    for entry in entries {
        let mut last = f64::NEG_INFINITY;
        for group in &mut held {
            last = simd.shift_in(group, last, *entry);
        }
        *entry = if last > *entry { last } else { *entry };
    }
    *groups = held;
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
    /// Sets the bit of each id in `rows`, and appends to `fresh` those that were clear. A row ends early at its padding.
    /// `words` is a power of two long, and ids wrap around it.
    ///
    /// Bits are tested one by one, since gathers are no faster, and slow on CPUs that guard them against leaks.
    pub fn mark(words: &mut [u32], rows: &[(&[u32], u32)], fresh: &mut Vec<u32>) = |simd| {
        let wrap = words.len().checked_sub(1).expect("there is a word");
        let mut visit = |id: u32| {
            // SAFETY: `wrap` is the last word.
            let word = unsafe { words.get_unchecked_mut((id as usize / 32) & wrap) };
            let marked = *word | 1 << (id % 32);
            std::mem::replace(word, marked) < marked
        };
        for &(row, padding) in rows {
            fresh.reserve(row.len());
            let (eights, rest) = row.as_chunks::<8>();
            for part in eights.chunks(4) {
                // Neighbours often share a word, so the CPU learns to hold each read until it knows where all earlier
                // writes go. So the whole part is tested before any write whose address depends on a test.
                let mut new = 0;
                for (at, eight) in part.iter().take_while(|eight| eight[0] != padding).enumerate() {
                    new |= eight.iter().rev().fold(0, |new, &id| 2 * new + u32::from(visit(id))) << (8 * at);
                }
                let out = fresh.as_mut_ptr();
                let mut len = fresh.len();
                for &eight in part {
                    // SAFETY: there is room for the whole row.
                    unsafe { out.add(len).cast::<[u32; 8]>().write(simd.compress(new as u8, eight)) };
                    len += (new as u8).count_ones() as usize;
                    new >>= 8;
                }
                // SAFETY: every item below `len` has been written.
                unsafe { fresh.set_len(len) };
            }
            fresh.extend(rest.iter().filter(|&&id| visit(id)));
        }
    }
}

kernel! {
    /// How many positions have `a * scale < b`.
    pub fn count_less(a: &[f32], scale: f32, b: &[f32]) -> usize = |_| {
        a.iter().zip(b).map(|(a, b)| u32::from(a * scale < *b)).sum::<u32>() as usize
    }
}

kernel! {
    /// Drops from `b` and `ids` the positions that have `a * scale < b`, and returns how many are left.
    pub fn drop_less(a: &[f32], scale: f32, b: &mut [f32], ids: &mut [u32]) -> usize = |simd| {
        let whole = a.len() / 8 * 8;
        let mut left = 0;
        let b: &mut [u32] = bytemuck::cast_slice_mut(b);
        for start in (0..whole).step_by(8) {
            let mut dropped = 0;
            for at in (start..start + 8).step_by(S::LANES) {
                let scaled = simd.mul(simd.some_floats(&a[at..start + 8]), simd.splat(scale));
                dropped |= simd.less(scaled, simd.some_floats(bytemuck::cast_slice(&b[at..start + 8]))) << (at - start);
            }
            for values in [&mut *ids, &mut *b] {
                let kept = simd.compress(!dropped as u8, bytemuck::cast_slice(&values[start..start + 8])[0]);
                values[left..left + 8].copy_from_slice(&kept);
            }
            left += (!dropped as u8).count_ones() as usize;
        }
        for at in whole..a.len() {
            let dropped = a[at] * scale < f32::from_bits(b[at]);
            ids[left] = ids[at];
            b[left] = b[at];
            left += usize::from(!dropped);
        }
        left
    }
}
