//! What a metric asks of a vector before it is compared.

use super::distances::dot;
use super::floats::{magnitude, stretch};
use crate::base::{Error, MAX_VALUE, Metric, Result, require, unit_scale};

impl Metric {
    /// What a vector is multiplied by before it is compared.
    #[inline]
    pub(crate) fn scale(self, vector: &[f32]) -> f32 {
        if self == Metric::Cosine { unit_scale(dot(vector, vector)) } else { 1.0 }
    }

    /// Scales each row of `vectors` for comparing.
    pub(crate) fn prepare(self, vectors: &mut [f32], dim: usize) {
        if self == Metric::Cosine {
            vectors.chunks_exact_mut(dim).for_each(|vector| stretch(vector, 0.0, self.scale(vector)));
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
        let bad = vectors.chunks_exact(dim).enumerate().find(|(_, row)| !(least..=MAX_VALUE).contains(&magnitude(row)));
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
