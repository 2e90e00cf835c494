//! The primitives for AVX2 with FMA: Haswell, Zen and later. Where `VNNI` is set they use AVX-VNNI, as Alder Lake has.

use std::arch::x86_64::*;

use half::f16;

use super::primitives::{Group, SET_BITS, Simd, primitives};
use crate::memory::Line;

pub fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[derive(Clone, Copy)]
pub struct Avx2<const VNNI: bool = false>(());

impl Avx2<true> {
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
    pub fn with_vnni() -> Self {
        Self(())
    }
}

impl Avx2<false> {
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn new() -> Self {
        Self(())
    }

    primitives! {
        fn first_lanes(count: usize) -> __m256i {
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count.min(8) as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
        }
    }
}

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const BYTES: usize = 32;
    const TILE_ROWS: usize = 2;

    type Bytes = __m256i;
    type Sums = __m256i;
    type Floats = __m256;

    primitives! {
        fn bytes(from: &[u8]) -> __m256i { _mm256_loadu_si256(from[..32].as_ptr().cast()) }
        fn repeat_four(four: [u8; 4]) -> __m256i { _mm256_set1_epi32(i32::from_le_bytes(four)) }
        fn no_sums() -> __m256i { _mm256_setzero_si256() }
        fn dot_bytes(sums: __m256i, small: __m256i, signed: __m256i) -> __m256i {
            if VNNI {
                return _mm256_dpbusd_avx_epi32(sums, small, signed);
            }
            _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(small, signed), _mm256_set1_epi16(1)))
        }
        fn dot_nibbles(sums: __m256i, packed: __m256i, low: __m256i, high: __m256i) -> __m256i {
            let nibble = _mm256_set1_epi8(15);
            let lower = _mm256_and_si256(packed, nibble);
            let upper = _mm256_and_si256(_mm256_srli_epi16::<4>(packed), nibble);
            if VNNI {
                return _mm256_dpbusd_avx_epi32(_mm256_dpbusd_avx_epi32(sums, lower, low), upper, high);
            }
            let products = _mm256_add_epi16(_mm256_maddubs_epi16(lower, low), _mm256_maddubs_epi16(upper, high));
            _mm256_add_epi32(sums, _mm256_madd_epi16(products, _mm256_set1_epi16(1)))
        }
        fn dot_small(sums: __m256i, small: __m256i, signed: __m256i) -> __m256i {
            if VNNI {
                return _mm256_dpbusd_avx_epi32(sums, small, signed);
            }
            _mm256_add_epi16(sums, _mm256_maddubs_epi16(small, signed))
        }
        fn finish_small(sums: __m256i) -> __m256i { if VNNI { sums } else { _mm256_madd_epi16(sums, _mm256_set1_epi16(1)) } }
        fn store_sums(sums: __m256i, into: &mut [i32]) { _mm256_storeu_si256(into[..8].as_mut_ptr().cast(), sums) }
        fn totals(sums: [__m256i; 8]) -> [i32; 8] {
            let [a, b, c, d, e, f, g, h] = sums;
            let first = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
            let second = _mm256_hadd_epi32(_mm256_hadd_epi32(e, f), _mm256_hadd_epi32(g, h));
            let low = _mm256_permute2x128_si256::<0x20>(first, second);
            bytemuck::cast(_mm256_add_epi32(low, _mm256_permute2x128_si256::<0x31>(first, second)))
        }

        fn tails(lines: [&Line; 8]) -> [[f32; 8]; 3] {
            let mut pairs = [_mm256_setzero_ps(); 4];
            for (at, pair) in pairs.iter_mut().enumerate() {
                // Volatile, or the compiler splits these loads and needs twice the shuffles. A line is aligned for them.
                let low = lines[at].0[48..].as_ptr().cast::<__m128>().read_volatile();
                *pair = _mm256_set_m128(lines[at + 4].0[48..].as_ptr().cast::<__m128>().read_volatile(), low);
            }
            let [a, b, c, d] = pairs;
            let lengths = _mm256_shuffle_ps::<0b11_10_11_10>(_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
            let first = _mm256_unpackhi_ps(a, b);
            let second = _mm256_unpackhi_ps(c, d);
            let norms = _mm256_shuffle_ps::<0b01_00_01_00>(first, second);
            bytemuck::cast([lengths, norms, _mm256_shuffle_ps::<0b11_10_11_10>(first, second)])
        }

        fn eight_ids(ids: &[u32], count: usize) -> [u32; 8] {
            let ids = _mm256_maskload_epi32(ids.as_ptr().cast(), Avx2::new().first_lanes(ids.len()));
            let within = _mm256_min_epu32(ids, _mm256_set1_epi32(count.saturating_sub(1).min(u32::MAX as usize) as i32));
            assert!(count > 0 && _mm256_movemask_epi8(_mm256_cmpeq_epi32(ids, within)) == -1);
            // Through memory, since taking lanes out of a register competes with the arithmetic.
            std::hint::black_box(bytemuck::cast(ids))
        }
        fn compress(keep: u8, values: [u32; 8]) -> [u32; 8] {
            let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(SET_BITS[usize::from(keep)])));
            bytemuck::cast(_mm256_permutevar8x32_epi32(bytemuck::cast(values), order))
        }

        fn halves(from: &[f16]) -> __m256 { _mm256_cvtph_ps(_mm_loadu_si128(from[..8].as_ptr().cast())) }
        fn floats(from: &[f32]) -> __m256 { _mm256_loadu_ps(from[..8].as_ptr()) }
        fn splat(value: f32) -> __m256 { _mm256_set1_ps(value) }
        fn add(a: __m256, b: __m256) -> __m256 { _mm256_add_ps(a, b) }
        fn sub(a: __m256, b: __m256) -> __m256 { _mm256_sub_ps(a, b) }
        fn mul(a: __m256, b: __m256) -> __m256 { _mm256_mul_ps(a, b) }
        fn mul_add(a: __m256, b: __m256, c: __m256) -> __m256 { _mm256_fmadd_ps(a, b, c) }
        fn total(a: __m256) -> f32 {
            let pairs = _mm256_add_ps(a, _mm256_movehdup_ps(a));
            let fours = _mm256_add_ps(pairs, _mm256_unpackhi_ps(pairs, pairs));
            _mm256_cvtss_f32(fours) + _mm_cvtss_f32(_mm256_extractf128_ps::<1>(fours))
        }
        fn float_totals(sums: [__m256; 8]) -> [f32; 8] {
            let [a, b, c, d, e, f, g, h] = sums;
            let first = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
            let second = _mm256_hadd_ps(_mm256_hadd_ps(e, f), _mm256_hadd_ps(g, h));
            let low = _mm256_permute2f128_ps::<0x20>(first, second);
            bytemuck::cast(_mm256_add_ps(low, _mm256_permute2f128_ps::<0x31>(first, second)))
        }
        fn less(a: __m256, b: __m256) -> u32 { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(a, b)) as u32 }

        fn shift_in(group: &mut Group, before: f64, entry: f64) -> f64 {
            let entry = _mm256_set1_pd(entry);
            let rotated = _mm256_permute4x64_pd::<0b10_01_00_11>(bytemuck::cast(group.0[7]));
            let mut previous = _mm256_blend_pd::<1>(rotated, _mm256_set1_pd(before));
            for row in &mut group.0 {
                let here = bytemuck::cast(*row);
                *row = bytemuck::cast(_mm256_max_pd(previous, _mm256_min_pd(here, entry)));
                previous = here;
            }
            _mm256_cvtsd_f64(rotated)
        }
        fn even_entries(group: &Group) -> u32 {
            let mut odd = _mm256_setzero_si256();
            for (at, &row) in (0..).zip(&group.0) {
                let places = _mm256_setr_epi64x(at, 8 + at, 16 + at, 24 + at);
                let bits = _mm256_and_si256(bytemuck::cast(row), _mm256_set1_epi64x(1));
                odd = _mm256_or_si256(odd, _mm256_sllv_epi64(bits, places));
            }
            !bytemuck::cast::<_, [u64; 4]>(odd).into_iter().fold(0, |all, column| all | column) as u32
        }
    }

    #[inline(always)]
    fn some_floats(self, from: &[f32]) -> __m256 {
        // SAFETY: `self` proves that the CPU has the instruction, and lanes past the slice are masked off.
        unsafe { _mm256_maskload_ps(from.as_ptr(), Avx2::new().first_lanes(from.len())) }
    }
}
