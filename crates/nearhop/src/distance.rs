//! Exact distances, in the forms that the index works with.

use crate::error::require;
use crate::{Error, MAX_VALUE, Metric, Result, simd};

/// A way to compare two vectors that orders them as a metric does, and is cheaper or better suited to a graph.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// Squared Euclidean distance.
    #[default]
    Squared,
    /// The same after scaling both to unit length: twice the cosine distance.
    Angular,
    /// The negative inner product.
    Dot,
    /// Squared distance after mapping each `x` to `x / |x|²`. Inner product is no distance, and a graph built on it
    /// strands short vectors. This map (Zhou and others, 2019) makes the long ones, which win searches, its centre.
    Inverted,
}

impl Metric {
    /// What queries are compared by.
    pub(crate) fn searching(self) -> Form {
        match self {
            Metric::L2 => Form::Squared,
            Metric::Cosine => Form::Angular,
            Metric::Ip => Form::Dot,
        }
    }

    /// What links are chosen by.
    pub(crate) fn linking(self) -> Form {
        if self == Metric::Ip { Form::Inverted } else { self.searching() }
    }

    /// The distance that users see, from the one in the searching form.
    pub(crate) fn report(self, distance: f32) -> f32 {
        match self {
            Metric::L2 => distance.sqrt(),
            Metric::Cosine => (distance / 2.0).min(2.0),
            Metric::Ip => distance,
        }
    }

    /// What a vector is multiplied by before it is compared.
    #[inline]
    pub(crate) fn scale(self, vector: &[f32]) -> f32 {
        if self == Metric::Cosine { unit_scale(simd::dot(vector, vector)) } else { 1.0 }
    }

    /// Scales each row of `vectors` for comparing.
    pub(crate) fn prepare(self, vectors: &mut [f32], dim: usize) {
        if self == Metric::Cosine {
            vectors.chunks_exact_mut(dim).for_each(|vector| simd::stretch(vector, 0.0, self.scale(vector)));
        }
    }

    /// Checks rows of `dim` values and returns how many there are. The error names the first bad row.
    pub fn check_rows(self, vectors: &[f32], dim: usize) -> Result<usize> {
        require!(
            dim > 0 && vectors.len().is_multiple_of(dim),
            "{} values are not whole rows of dimension {dim}",
            vectors.len()
        );
        let least = if self == Metric::Cosine { 1.0 / MAX_VALUE } else { 0.0 };
        let bad =
            vectors.chunks_exact(dim).enumerate().find(|(_, row)| !(least..=MAX_VALUE).contains(&simd::magnitude(row)));
        let Some((row, values)) = bad else { return Ok(vectors.len() / dim) };
        let problem = match values.iter().enumerate().find(|(_, value)| !(0.0..=MAX_VALUE).contains(&value.abs())) {
            Some((at, value)) if value.is_nan() => format!("holds NaN at position {at}"),
            Some((at, value)) if value.is_infinite() => format!("holds infinity at position {at}"),
            Some((at, value)) => format!("holds {value:e} at position {at}, beyond the limit of ±{MAX_VALUE:e}"),
            None if values.iter().all(|&value| value == 0.0) => "is a zero vector, which has no cosine distance".into(),
            None => format!("has no value above {least:e}, too near a zero vector for a cosine distance"),
        };
        Err(Error::Row { row, problem })
    }
}

/// What scales a vector of squared length `length` to unit length.
#[inline(always)]
pub fn unit_scale(length: f32) -> f32 {
    1.0 / length.max(f32::MIN_POSITIVE).sqrt()
}

/// The factor that [`Form::Inverted`] puts on a squared distance for an end of squared length `length`.
#[inline(always)]
pub fn inversion(length: f32) -> f32 {
    1.0 / (length + 1e-18)
}
