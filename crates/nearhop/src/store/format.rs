//! The bytes of one stored vector.
//!
//! A float32 row is the values themselves, as bytes for as long as they all are. An `f16` or `i8` row is an offset
//! and a step, then its outliers, then a number per value, which stands for `offset + step * number`. So no value is
//! out of range, a constant on every coordinate costs no precision, and neither do a few huge coordinates.

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::base::{Settings, Storage};
use crate::simd::{self, Outlier, Scaled};

#[derive(Clone, Copy)]
pub struct Format {
    pub dim: usize,
    pub storage: Storage,
    /// Float32 values that are whole numbers from 0 to 255, such as pixels, take a byte each and are read sooner.
    pub narrow: bool,
}

impl Format {
    pub fn new(settings: &Settings, narrow: bool) -> Self {
        Self { dim: settings.dim, storage: settings.storage, narrow: narrow && settings.storage == Storage::F32 }
    }

    /// Whether narrow rows would hold all of `vectors`, and would be worth it.
    pub fn could_narrow(&self, vectors: &[f32]) -> bool {
        self.storage == Storage::F32
            && self.dim > simd::BYTE_PADDING
            && vectors.chunks(1024).all(|values| simd::narrow_to_bytes(values, &mut [0; 1024]))
    }

    fn outliers(&self) -> usize {
        (self.dim / 8).min(if self.dim < 512 { 4 } else { 8 })
    }

    fn header_bytes(&self) -> usize {
        8 + self.outliers() * size_of::<Outlier>()
    }

    pub fn row_bytes(&self) -> usize {
        match self.storage {
            Storage::F32 if self.narrow => self.dim.next_multiple_of(simd::BYTE_PADDING),
            Storage::F32 => 4 * self.dim,
            Storage::F16 => (self.header_bytes() + 2 * self.dim).next_multiple_of(4),
            Storage::I8 => (self.header_bytes() + self.dim).next_multiple_of(4),
        }
    }

    /// Fills a zeroed row.
    pub fn encode(&self, values: &[f32], row: &mut [u8]) {
        if self.narrow {
            simd::narrow_to_bytes(values, row);
            return;
        }
        if self.storage == Storage::F32 {
            return row.copy_from_slice(bytemuck::cast_slice(values));
        }
        let (header, numbers) = row.split_at_mut(self.header_bytes());
        let (scaling, outliers) = header.split_at_mut(8);
        let (low, high) = set_aside(values, bytemuck::cast_slice_mut(outliers));
        let (offset, step);
        if self.storage == Storage::I8 {
            // Whole numbers that fit in a byte, such as pixels, are kept exactly.
            let whole = high - low <= 255.0 && values.iter().all(|value| value.fract() == 0.0);
            offset = low;
            step = if whole { 1.0 } else { ((high - low) / 255.0).max(f32::MIN_POSITIVE) };
            numbers.iter_mut().zip(values).for_each(|(byte, value)| *byte = ((value - offset) / step + 0.5) as u8);
        } else {
            // Values that were half floats are kept exactly; the step is a power of two, which rounds nothing.
            let halves = values.iter().all(|&value| f16::from_f32(value).to_f32() == value);
            offset = if !halves && low.signum() == high.signum() { low.midpoint(high) } else { 0.0 };
            let extent = (high - offset).max(offset - low).max(1e-30);
            step = if halves { 1.0 } else { f32::from_bits(extent.to_bits() & 0x7f80_0000) / 16_384.0 };
            let scaled: Vec<f32> = values.iter().map(|value| (value.clamp(low, high) - offset) / step).collect();
            bytemuck::cast_slice_mut::<_, f16>(numbers)[..self.dim].convert_from_f32_slice(&scaled);
        }
        scaling.copy_from_slice(bytemuck::cast_slice(&[offset, step]));
    }

    /// The parts of an `f16` or `i8` row.
    #[inline(always)]
    pub fn scaled<'a, N: bytemuck::Pod>(&self, row: &'a [u8]) -> Scaled<'a, N> {
        let (header, numbers) = row.split_at(self.header_bytes());
        let [offset, step] = bytemuck::pod_read_unaligned(&header[..8]);
        let numbers = &bytemuck::cast_slice(numbers)[..self.dim];
        Scaled { offset, step, outliers: bytemuck::cast_slice(&header[8..]), numbers }
    }

    /// The values of a row, which starts on a multiple of four bytes.
    #[inline]
    pub fn decode<'a>(&self, row: &'a [u8], scratch: &'a mut Vec<f32>) -> &'a [f32] {
        if self.storage == Storage::F32 && !self.narrow {
            return bytemuck::cast_slice(row);
        }
        scratch.resize(self.dim, 0.0);
        if self.narrow {
            simd::widen_bytes(row, 0.0, 1.0, scratch);
            return scratch;
        }
        let Scaled { offset, step, outliers, numbers } = self.scaled::<u8>(row);
        if self.storage == Storage::I8 {
            simd::widen_bytes(numbers, offset, step, scratch);
        } else {
            simd::widen_halves(self.scaled(row).numbers, offset, step, scratch);
        }
        for outlier in outliers {
            if let Some(value) = scratch.get_mut(usize::from(outlier.position)) {
                *value = outlier.value;
            }
        }
        scratch
    }
}

/// Fills `outliers` with the values farthest from the median, and returns the range of the rest.
fn set_aside(values: &[f32], outliers: &mut [Outlier]) -> (f32, f32) {
    let mut rest: Vec<Outlier> = values.iter().zip(0..).map(|(&value, position)| Outlier { position, value }).collect();
    if !outliers.is_empty() {
        let median = rest.select_nth_unstable_by(values.len() / 2, |a, b| { a.value }.total_cmp(&{ b.value })).1.value;
        rest.select_nth_unstable_by_key(outliers.len(), |one| (!(one.value - median).abs().to_bits(), one.position));
        outliers.copy_from_slice(&rest[..outliers.len()]);
    }
    let rest = rest[outliers.len()..].iter().map(|one| one.value);
    rest.fold((f32::INFINITY, f32::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}
