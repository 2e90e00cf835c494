//! The primitives for AVX-512 with VNNI: Cascade Lake, Zen 4 and later.

use std::arch::x86_64::*;

use super::{Group, Simd, primitives};

pub fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vnni")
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
        fn first_lanes(count: usize) -> u16 { _bzhi_u32(0xffff, count.min(16) as u32) as u16 }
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

        fn floats(from: &[f32]) -> __m512 { _mm512_loadu_ps(from[..16].as_ptr()) }
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn sub(a: __m512, b: __m512) -> __m512 { _mm512_sub_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn total(a: __m512) -> f32 { _mm512_reduce_add_ps(a) }
        fn less(a: __m512, b: __m512) -> u32 { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b).into() }

        fn shift_in(group: &mut Group, before: f64, entry: f64) {
            let entry = _mm512_set1_pd(entry);
            let mut previous = _mm512_castpd_si512(_mm512_set1_pd(before));
            for eight in group.0.as_chunks_mut::<8>().0 {
                let here = _mm512_loadu_pd(eight.as_ptr());
                let shifted = _mm512_castsi512_pd(_mm512_alignr_epi64::<7>(_mm512_castpd_si512(here), previous));
                _mm512_storeu_pd(eight.as_mut_ptr(), _mm512_max_pd(shifted, _mm512_min_pd(here, entry)));
                previous = _mm512_castpd_si512(here);
            }
        }
        fn even_entries(group: &Group) -> u32 {
            let mut mask = 0;
            for (at, eight) in group.0.as_chunks::<8>().0.iter().enumerate() {
                let even = _mm512_testn_epi64_mask(_mm512_loadu_si512(eight.as_ptr().cast()), _mm512_set1_epi64(1));
                mask |= u32::from(even) << (8 * at);
            }
            mask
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
        unsafe { _mm512_maskz_loadu_ps(self.first_lanes(from.len()), from.as_ptr()) }
    }

    #[inline(always)]
    fn clear_bits(self, words: &[u32], ids: &[u32]) -> u64 {
        assert!(!words.is_empty());
        let mut mask = 0;
        for (at, ids) in ids.chunks(16).enumerate() {
            let lanes = self.first_lanes(ids.len());
            // SAFETY: `self` proves that the CPU has the instructions. Lanes past `ids` are masked off, and each
            // gathered index is non-negative and at most `words.len() - 1`.
            let clear = unsafe {
                let ids = _mm512_maskz_loadu_epi32(lanes, ids.as_ptr().cast());
                let index = _mm512_and_si512(_mm512_srli_epi32::<5>(ids), _mm512_set1_epi32((words.len() - 1) as i32));
                let found =
                    _mm512_mask_i32gather_epi32::<4>(_mm512_setzero_si512(), lanes, index, words.as_ptr().cast());
                _mm512_mask_testn_epi32_mask(lanes, found, _mm512_rolv_epi32(_mm512_set1_epi32(1), ids))
            };
            mask |= u64::from(clear) << (16 * at);
        }
        mask
    }
}
