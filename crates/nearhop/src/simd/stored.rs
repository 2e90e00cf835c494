//! The forms in which the kernels read a stored vector.

use half::f16;

use super::primitives::Simd;

/// A row of plain bytes is padded with zeros to a multiple of this.
pub const BYTE_PADDING: usize = 16;
/// The most values in a register.
const MOST_LANES: usize = 16;

pub trait Row: Copy {
    const HAS_CORRECTIONS: bool = false;

    fn len(self) -> usize;

    /// The register of values from `at`, which is within the row, with zeros for any past its end.
    fn load<S: Simd>(self, simd: S, at: usize) -> S::Floats;

    /// The positions that were loaded wrongly: each with the value that was loaded, and the true one.
    #[inline(always)]
    fn corrections(self) -> impl Iterator<Item = (usize, f32, f32)> {
        std::iter::empty()
    }
}

impl Row for &[f32] {
    #[inline(always)]
    fn len(self) -> usize {
        <[f32]>::len(self)
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, at: usize) -> S::Floats {
        simd.some_floats(&self[at..])
    }
}

impl Row for &[u8] {
    #[inline(always)]
    fn len(self) -> usize {
        <[u8]>::len(self)
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, at: usize) -> S::Floats {
        Number::load(simd, &self[at..])
    }
}

/// A value that is kept exactly, since it would coarsen the step for all the others.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed)]
pub struct Outlier {
    pub position: u16,
    pub value: f32,
}

/// Numbers that stand for `offset + step * number`, but for the outliers.
#[derive(Clone, Copy)]
pub struct Scaled<'a, N> {
    pub offset: f32,
    pub step: f32,
    pub outliers: &'a [Outlier],
    pub numbers: &'a [N],
}

impl<N: Number> Row for Scaled<'_, N> {
    const HAS_CORRECTIONS: bool = true;

    #[inline(always)]
    fn len(self) -> usize {
        self.numbers.len()
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, at: usize) -> S::Floats {
        let numbers = &self.numbers[at..];
        if numbers.len() >= S::LANES {
            return simd.add(simd.splat(self.offset), simd.mul(simd.splat(self.step), N::load(simd, numbers)));
        }
        let mut padded = [0.0; MOST_LANES];
        padded.iter_mut().zip(numbers).for_each(|(value, &number)| *value = self.offset + self.step * number.into());
        simd.floats(&padded)
    }

    #[inline(always)]
    fn corrections(self) -> impl Iterator<Item = (usize, f32, f32)> {
        self.outliers.iter().filter_map(move |&Outlier { position, value }| {
            let number = *self.numbers.get(usize::from(position))?;
            Some((position.into(), self.offset + self.step * number.into(), value))
        })
    }
}

pub trait Number: Copy + Into<f32> {
    /// The first register of `numbers`.
    fn load<S: Simd>(simd: S, numbers: &[Self]) -> S::Floats;
}

impl Number for u8 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, numbers: &[u8]) -> S::Floats {
        let mut floats = [0.0; MOST_LANES];
        for (float, &byte) in floats.iter_mut().zip(&numbers[..S::LANES]) {
            *float = f32::from(byte);
        }
        simd.floats(&floats)
    }
}

impl Number for f16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, numbers: &[f16]) -> S::Floats {
        simd.halves(numbers)
    }
}
