//! The primitives in plain Rust, for any CPU.

use std::array::from_fn;

use super::primitives::Simd;

#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    const BYTES: usize = 16;
    const TILE_ROWS: usize = 2;

    type Bytes = [u8; 16];
    type Sums = [i32; 4];
    type Floats = [f32; 4];

    #[inline(always)]
    fn bytes(self, from: &[u8]) -> [u8; 16] {
        bytemuck::pod_read_unaligned(&from[..16])
    }

    #[inline(always)]
    fn repeat_four(self, four: [u8; 4]) -> [u8; 16] {
        bytemuck::cast([four; 4])
    }

    #[inline(always)]
    fn no_sums(self) -> [i32; 4] {
        [0; 4]
    }

    #[inline(always)]
    fn dot_bytes(self, sums: [i32; 4], small: [u8; 16], signed: [u8; 16]) -> [i32; 4] {
        let products: [i16; 16] = from_fn(|at| i16::from(small[at]) * i16::from(signed[at] as i8));
        from_fn(|lane| products[4 * lane..][..4].iter().fold(sums[lane], |sum, &product| sum + i32::from(product)))
    }

    #[inline(always)]
    fn dot_nibbles(self, sums: [i32; 4], packed: [u8; 16], low: [u8; 16], high: [u8; 16]) -> [i32; 4] {
        let sums = self.dot_bytes(sums, from_fn(|at| packed[at] & 15), low);
        self.dot_bytes(sums, from_fn(|at| packed[at] >> 4), high)
    }

    #[inline(always)]
    fn store_sums(self, sums: [i32; 4], into: &mut [i32]) {
        into[..4].copy_from_slice(&sums);
    }

    #[inline(always)]
    fn totals(self, sums: [[i32; 4]; 8]) -> [i32; 8] {
        from_fn(|at| sums[at].iter().sum())
    }

    #[inline(always)]
    fn floats(self, from: &[f32]) -> [f32; 4] {
        let from = &from[..4];
        from_fn(|lane| from[lane])
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; 4] {
        [value; 4]
    }

    #[inline(always)]
    fn add(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn sub(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|lane| a[lane] - b[lane])
    }

    #[inline(always)]
    fn mul(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|lane| a[lane] * b[lane])
    }

    #[inline(always)]
    fn mul_add(self, a: [f32; 4], b: [f32; 4], c: [f32; 4]) -> [f32; 4] {
        self.add(self.mul(a, b), c)
    }

    #[inline(always)]
    fn total(self, a: [f32; 4]) -> f32 {
        (a[0] + a[2]) + (a[1] + a[3])
    }

    #[inline(always)]
    fn less(self, a: [f32; 4], b: [f32; 4]) -> u32 {
        (0..4).fold(0, |mask, lane| mask | u32::from(a[lane] < b[lane]) << lane)
    }
}
