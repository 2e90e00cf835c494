//! The primitives for AVX-512 with VNNI: Cascade Lake, Zen 4 and later.

use std::arch::x86_64::*;

use half::f16;

use super::avx2::Avx2;
use super::primitives::{Group, Simd, primitives};
use crate::memory::Line;

pub fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vnni")
}

#[inline(always)]
fn first_lanes(count: usize) -> u16 {
    ((1u32 << count.min(16)) - 1) as u16
}

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi2")]
    pub fn new() -> Self {
        Self(())
    }

    primitives! {
        fn fold_halves(a: __m512) -> __m256 { _mm256_add_ps(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps::<1>(a)) }
        fn fold_32(a: __m512i, b: __m512i) -> __m512i {
            _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b))
        }
        fn fold_64(a: __m512i, b: __m512i) -> __m512i {
            _mm512_add_epi32(_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b))
        }
    }
}

impl Simd for Avx512 {
    const BYTES: usize = 64;
    const TILE_ROWS: usize = 4;

    type Bytes = __m512i;
    type Sums = __m512i;
    type Floats = __m512;

    primitives! {
        fn bytes(from: &[u8]) -> __m512i { _mm512_loadu_si512(from[..64].as_ptr().cast()) }
        fn repeat_four(four: [u8; 4]) -> __m512i { _mm512_set1_epi32(i32::from_le_bytes(four)) }
        fn no_sums() -> __m512i { _mm512_setzero_si512() }
        fn dot_bytes(sums: __m512i, small: __m512i, signed: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(sums, small, signed)
        }
        fn dot_nibbles(sums: __m512i, packed: __m512i, low: __m512i, high: __m512i) -> __m512i {
            let nibble = _mm512_set1_epi8(15);
            let sums = _mm512_dpbusd_epi32(sums, _mm512_and_si512(packed, nibble), low);
            _mm512_dpbusd_epi32(sums, _mm512_and_si512(_mm512_srli_epi16::<4>(packed), nibble), high)
        }
        fn store_sums(sums: __m512i, into: &mut [i32]) { _mm512_storeu_si512(into[..16].as_mut_ptr().cast(), sums) }

        fn eight_ids(ids: &[u32], count: usize) -> [u32; 8] {
            let ids = _mm256_maskz_loadu_epi32(first_lanes(ids.len()) as u8, ids.as_ptr().cast());
            assert!(count > u32::MAX as usize || _mm256_cmpge_epu32_mask(ids, _mm256_set1_epi32(count as i32)) == 0);
            // Through memory, since taking lanes out of a register competes with the arithmetic.
            std::hint::black_box(bytemuck::cast(ids))
        }
        fn tails(lines: [&Line; 8]) -> [[f32; 8]; 3] { Avx2::new().tails(lines) }
        fn compress(keep: u8, values: [u32; 8]) -> [u32; 8] {
            bytemuck::cast(_mm256_maskz_compress_epi32(keep, bytemuck::cast(values)))
        }

        fn halves(from: &[f16]) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(from[..16].as_ptr().cast())) }
        fn floats(from: &[f32]) -> __m512 { _mm512_loadu_ps(from[..16].as_ptr()) }
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn sub(a: __m512, b: __m512) -> __m512 { _mm512_sub_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn total(a: __m512) -> f32 { Avx2::new().total(Avx512::new().fold_halves(a)) }
        fn float_totals(sums: [__m512; 8]) -> [f32; 8] {
            let mut halves = [_mm256_setzero_ps(); 8];
            for (half, sum) in halves.iter_mut().zip(sums) {
                *half = Avx512::new().fold_halves(sum);
            }
            Avx2::new().float_totals(halves)
        }
        fn less(a: __m512, b: __m512) -> u32 { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b).into() }

        fn shift_in(group: &mut Group, before: f64, entry: f64) -> f64 {
            let entry = _mm512_set1_pd(entry);
            let pairs = group.0.as_flattened_mut().as_chunks_mut::<8>().0;
            let last = _mm512_castpd_si512(_mm512_loadu_pd(pairs[3].as_ptr()));
            let rotated = _mm512_castsi512_pd(_mm512_alignr_epi64::<7>(last, last));
            // A register holds two rows, and only the second of `previous` is read.
            let mut previous = _mm512_castpd_si512(_mm512_mask_blend_pd(1 << 4, rotated, _mm512_set1_pd(before)));
            for pair in pairs {
                let here = _mm512_loadu_pd(pair.as_ptr());
                let shifted = _mm512_castsi512_pd(_mm512_alignr_epi64::<4>(_mm512_castpd_si512(here), previous));
                _mm512_storeu_pd(pair.as_mut_ptr(), _mm512_max_pd(shifted, _mm512_min_pd(here, entry)));
                previous = _mm512_castpd_si512(here);
            }
            _mm512_cvtsd_f64(rotated)
        }
        fn even_entries(group: &Group) -> u32 {
            let mut by_row = 0;
            for (at, pair) in group.0.as_flattened().as_chunks::<8>().0.iter().enumerate() {
                let even = _mm512_testn_epi64_mask(_mm512_loadu_si512(pair.as_ptr().cast()), _mm512_set1_epi64(1));
                by_row |= u32::from(even) << (8 * at);
            }
            (0..4).fold(0, |mask, column| mask | _pext_u32(by_row, 0x1111_1111 << column) << (8 * column))
        }
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d, e, f, g, h]: [__m512i; 8]) -> [i32; 8] {
        let first = self.fold_64(self.fold_32(a, b), self.fold_32(c, d));
        let second = self.fold_64(self.fold_32(e, f), self.fold_32(g, h));
        // SAFETY: `self` proves that the CPU has the instructions.
        bytemuck::cast(unsafe {
            let low = _mm512_permutex2var_epi64(first, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), second);
            let high = _mm512_permutex2var_epi64(first, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), second);
            let halves = _mm512_add_epi32(low, high);
            _mm256_add_epi32(_mm512_castsi512_si256(halves), _mm512_extracti64x4_epi64::<1>(halves))
        })
    }

    #[inline(always)]
    fn some_floats(self, from: &[f32]) -> __m512 {
        // SAFETY: `self` proves that the CPU has the instruction, and lanes past the slice are masked off.
        unsafe { _mm512_maskz_loadu_ps(first_lanes(from.len()), from.as_ptr()) }
    }
}
