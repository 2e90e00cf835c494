//! The few operations that each instruction set supplies.

use std::ops::{Index, IndexMut};

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::memory::Line;

/// A sorted list moves in groups of this many entries, two of which fill eight of the widest registers.
pub const GROUP: usize = 32;

/// Its entries run down four columns of eight, so that moving them all up a place is mostly a move from one register to
/// the next. Indexing goes by place in the list.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Group(pub(super) [[f64; 4]; 8]);

impl Group {
    pub const EMPTY: Self = Self([[f64::INFINITY; 4]; 8]);
}

impl Index<usize> for Group {
    type Output = f64;

    #[inline(always)]
    fn index(&self, place: usize) -> &f64 {
        &self.0[place % 8][place / 8]
    }
}

impl IndexMut<usize> for Group {
    #[inline(always)]
    fn index_mut(&mut self, place: usize) -> &mut f64 {
        &mut self.0[place % 8][place / 8]
    }
}

/// The last 12 bytes of a code, as floats.
pub type Tail = [f32; 3];

#[inline(always)]
pub fn tail(code: &[Line]) -> Tail {
    bytemuck::pod_read_unaligned(&code[code.len() - 1].0[52..])
}

/// The primitives of one instruction set. A value of the type proves that the CPU has that set.
///
/// Loads read from the start of a slice and panic if it is shorter than a register.
pub trait Simd: Copy {
    /// The size of a register.
    const BYTES: usize;
    /// How many 32-bit values a register holds.
    const LANES: usize = Self::BYTES / 4;
    /// How many rows of four accumulators fit in the register file.
    const TILE_ROWS: usize;

    type Bytes: Copy;
    type Sums: Copy;
    type Floats: Copy;

    fn bytes(self, from: &[u8]) -> Self::Bytes;
    fn repeat_four(self, four: [u8; 4]) -> Self::Bytes;
    fn no_sums(self) -> Self::Sums;
    /// Adds four products to each lane. `small` holds 0..=127, which no CPU's multiply saturates on.
    fn dot_bytes(self, sums: Self::Sums, small: Self::Bytes, signed: Self::Bytes) -> Self::Sums;
    /// Adds the products of the low nibbles with `low` and of the high nibbles with `high`, both signed.
    fn dot_nibbles(self, sums: Self::Sums, packed: Self::Bytes, low: Self::Bytes, high: Self::Bytes) -> Self::Sums;
    fn store_sums(self, sums: Self::Sums, into: &mut [i32]);
    /// The total of each register's lanes.
    fn totals(self, sums: [Self::Sums; 8]) -> [i32; 8];

    fn floats(self, from: &[f32]) -> Self::Floats;
    fn splat(self, value: f32) -> Self::Floats;
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sub(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    fn total(self, a: Self::Floats) -> f32;
    /// A bit for each lane in which `a < b`.
    fn less(self, a: Self::Floats, b: Self::Floats) -> u32;

    /// Loads up to a register of values and fills the other lanes with zeros.
    #[inline(always)]
    fn some_floats(self, from: &[f32]) -> Self::Floats {
        if from.len() >= Self::LANES {
            return self.floats(from);
        }
        let mut padded = [0.0; 16];
        padded[..from.len()].copy_from_slice(from);
        self.floats(&padded)
    }

    /// As [`Self::dot_bytes`] for values within ±15, up to 64 times. The sums are in a form of the
    /// CPU's own until [`Self::finish_small`].
    #[inline(always)]
    fn dot_small(self, sums: Self::Sums, small: Self::Bytes, signed: Self::Bytes) -> Self::Sums {
        self.dot_bytes(sums, small, signed)
    }

    #[inline(always)]
    fn finish_small(self, sums: Self::Sums) -> Self::Sums {
        sums
    }

    /// Loads a register of half floats.
    #[inline(always)]
    fn halves(self, from: &[f16]) -> Self::Floats {
        let mut floats = [0.0; 16];
        from[..Self::LANES].convert_to_f32_slice(&mut floats[..Self::LANES]);
        self.floats(&floats)
    }

    /// The same bits as [`Self::total`] of each register.
    #[inline(always)]
    fn float_totals(self, sums: [Self::Floats; 8]) -> [f32; 8] {
        sums.map(|sum| self.total(sum))
    }

    /// The first eight `ids`, padded with zeros. It panics unless they are all below `count`.
    #[inline(always)]
    fn eight_ids(self, ids: &[u32], count: usize) -> [u32; 8] {
        let mut eight = [0; 8];
        for (at, id) in eight.iter_mut().enumerate() {
            *id = ids.get(at).copied().unwrap_or(0);
            assert!((*id as usize) < count);
        }
        eight
    }

    /// The last three floats of eight lines, transposed.
    #[inline(always)]
    fn tails(self, lines: [&Line; 8]) -> [[f32; 8]; 3] {
        let mut columns = [[0.0; 8]; 3];
        for (at, line) in lines.into_iter().enumerate() {
            [columns[0][at], columns[1][at], columns[2][at]] = tail(std::slice::from_ref(line));
        }
        columns
    }

    /// Moves to the front those of `values` whose bit is set.
    #[inline(always)]
    fn compress(self, keep: u8, values: [u32; 8]) -> [u32; 8] {
        let mut kept = [0; 8];
        for (kept, at) in kept.iter_mut().zip(SET_BITS[usize::from(keep)]) {
            *kept = values[usize::from(at) % 8];
        }
        kept
    }

    /// One group's share of inserting `entry` into a sorted list, in which `before` precedes the group.
    /// Returns what was its last value.
    #[inline(always)]
    fn shift_in(self, group: &mut Group, before: f64, entry: f64) -> f64 {
        let [a, b, c, last] = group.0[7];
        let mut previous = [before, a, b, c];
        for row in &mut group.0 {
            let here = *row;
            for column in 0..4 {
                let lower = if here[column] < entry { here[column] } else { entry };
                row[column] = if previous[column] > lower { previous[column] } else { lower };
            }
            previous = here;
        }
        last
    }

    /// A bit for each entry whose lowest bit is clear.
    #[inline(always)]
    fn even_entries(self, group: &Group) -> u32 {
        let mut odd = [0; 4];
        for row in group.0.iter().rev() {
            for column in 0..4 {
                odd[column] = odd[column] << 1 | row[column].to_bits() & 1;
            }
        }
        !u32::from_le_bytes(odd.map(|column| column as u8))
    }
}

/// For each byte, the positions of its set bits.
pub static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 1usize;
    while byte < 256 {
        // Those of the byte without its lowest bit, moved up to make room for that bit.
        let rest = u64::from_le_bytes(table[byte & (byte - 1)]);
        table[byte] = (rest << 8 | byte.trailing_zeros() as u64).to_le_bytes();
        byte += 1;
    }
    table
};

/// Implements primitives that are one expression over intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! primitives {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $out:ty)? $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: $type),*) $(-> $out)? {
            // SAFETY: `self` proves that the CPU has the instructions. Every pointer comes from a slice or array
            // that is cut to the length of the access, or the access is masked to that length.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use primitives;
