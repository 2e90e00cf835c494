//! How far an estimated distance may be from the true one.

use super::{Codes, Query, Shape, code_dims};
use crate::distance::{Form, inversion};
use crate::simd;

/// The squared error of a 4-bit code, as a share of the vector's squared norm.
const ROUNDING: f32 = 0.0116;
/// The same for rounding the query and the vector to bytes before they are projected.
const BYTE_ROUNDING: f32 = 1e-4;

/// The scale of errors and of true differences around one distance, in that distance's units.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The standard deviation of an estimate.
    pub sigma: f32,
    /// How much distance would grow as rank grows e-fold, were the neighbourhood typical of the data.
    pub gap: f32,
}

/// The variance of an estimated dot product of two unit vectors.
///
/// A code's error is at right angles to its vector, so it shrinks with the `sine²` of the angle between the two.
/// `residual` is the share of the query that the projection drops.
pub(super) fn variance(shape: &Shape, dim: usize, code_dims: usize, sine2: f32, residual: f32) -> f32 {
    let dropped = residual * sine2.min(residual.max(1.0 - shape.kept)) / shape.residual_dims;
    sine2 * ROUNDING / code_dims as f32 + dropped + BYTE_ROUNDING / dim as f32
}

impl Codes {
    /// The noise around `node`, whose exact `distance` from the query is known.
    pub fn noise(&self, query: &Query, form: Form, node: u32, distance: f32) -> Noise {
        let ([length, norm, _], codec) = (simd::tail(self.rows.row(node)), &self.codec);
        // Every form is `base - slope * dot`, where `dot` is the dot product of the centred vectors.
        let (base, slope) = match form {
            Form::Squared | Form::Angular => (query.norm + norm, 2.0),
            Form::Inverted => {
                ((query.norm + norm) * query.weight * inversion(length), 2.0 * query.weight * inversion(length))
            }
            Form::Dot => (-(query.offset + query.weight * (length - norm + codec.mean_norm) / 2.0), 1.0),
        };
        let reach = (slope * query.norm.sqrt() * norm.sqrt()).max(f32::MIN_POSITIVE);
        let cosine = ((base - distance) / reach).clamp(-1.0, 1.0);
        let (dims, residual) =
            (code_dims(codec.shape.lines, codec.metric), query.residual / query.norm.max(f32::MIN_POSITIVE));
        let variance = variance(&codec.shape, codec.mean.len(), dims, 1.0 - cosine * cosine, residual);
        Noise { sigma: reach * variance.sqrt(), gap: codec.shape.gap * reach * (1.0 - cosine) }
    }
}
