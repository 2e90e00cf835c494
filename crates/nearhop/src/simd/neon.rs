//! The primitives for 64-bit Arm, with the `sdot` instruction where `DOT` is set.

use std::arch::aarch64::*;
use std::arch::asm;

use super::primitives::{Simd, primitives};

#[derive(Clone, Copy)]
pub struct Neon<const DOT: bool>(());

impl Neon<false> {
    #[inline(always)]
    pub fn new() -> Self {
        Self(())
    }
}

impl Neon<true> {
    #[inline]
    #[target_feature(enable = "dotprod")]
    pub fn with_dot() -> Self {
        Self(())
    }
}

#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack));
    }
    sums
}

impl<const DOT: bool> Simd for Neon<DOT> {
    const BYTES: usize = 16;
    const TILE_ROWS: usize = 4;

    type Bytes = int8x16_t;
    type Sums = int32x4_t;
    type Floats = float32x4_t;

    primitives! {
        fn bytes(from: &[u8]) -> int8x16_t { vld1q_s8(from[..16].as_ptr().cast()) }
        fn repeat_four(four: [u8; 4]) -> int8x16_t { vreinterpretq_s8_s32(vdupq_n_s32(i32::from_le_bytes(four))) }
        fn no_sums() -> int32x4_t { vdupq_n_s32(0) }
        fn dot_bytes(sums: int32x4_t, small: int8x16_t, signed: int8x16_t) -> int32x4_t {
            if DOT {
                sdot(sums, small, signed)
            } else {
                let low = vmull_s8(vget_low_s8(small), vget_low_s8(signed));
                vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(small, signed)))
            }
        }
        fn dot_nibbles(sums: int32x4_t, packed: int8x16_t, low: int8x16_t, high: int8x16_t) -> int32x4_t {
            let lower = vandq_s8(packed, vdupq_n_s8(15));
            let upper = vreinterpretq_s8_u8(vshrq_n_u8::<4>(vreinterpretq_u8_s8(packed)));
            if DOT {
                sdot(sdot(sums, lower, low), upper, high)
            } else {
                let products = vmlal_high_s8(vmull_s8(vget_low_s8(lower), vget_low_s8(low)), lower, low);
                let products = vmlal_high_s8(vmlal_s8(products, vget_low_s8(upper), vget_low_s8(high)), upper, high);
                vpadalq_s16(sums, products)
            }
        }
        fn store_sums(sums: int32x4_t, into: &mut [i32]) { vst1q_s32(into[..4].as_mut_ptr(), sums) }
        fn totals(sums: [int32x4_t; 8]) -> [i32; 8] {
            let [a, b, c, d, e, f, g, h] = sums;
            let mut totals = [0; 8];
            vst1q_s32(totals[..4].as_mut_ptr(), vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d)));
            vst1q_s32(totals[4..].as_mut_ptr(), vpaddq_s32(vpaddq_s32(e, f), vpaddq_s32(g, h)));
            totals
        }

        fn floats(from: &[f32]) -> float32x4_t { vld1q_f32(from[..4].as_ptr()) }
        fn splat(value: f32) -> float32x4_t { vdupq_n_f32(value) }
        fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t { vaddq_f32(a, b) }
        fn sub(a: float32x4_t, b: float32x4_t) -> float32x4_t { vsubq_f32(a, b) }
        fn mul(a: float32x4_t, b: float32x4_t) -> float32x4_t { vmulq_f32(a, b) }
        fn mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t { vfmaq_f32(c, a, b) }
        fn total(a: float32x4_t) -> f32 { vaddvq_f32(a) }
        fn less(a: float32x4_t, b: float32x4_t) -> u32 {
            vaddvq_u32(vandq_u32(vcltq_f32(a, b), vld1q_u32([1, 2, 4, 8].as_ptr())))
        }
    }
}
