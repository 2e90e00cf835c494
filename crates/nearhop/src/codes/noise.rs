//! How far an estimated distance may be from the true one.

use super::codec::{Query, Shape, code_dims};
use super::table::Codes;
use crate::base::{Form, inversion};
use crate::simd;

/// The squared error of a 4-bit code, as a share of the vector's squared norm.
const ROUNDING: f32 = 0.0116;
/// The same for rounding the query and the vector to bytes before they are projected.
const BYTE_ROUNDING: f32 = 1e-4;

/// The share of the modelled error from dropped components that is there for most queries; the rest is a long tail.
const USUAL_DROPPED: f32 = 0.2;

/// The scale of errors and of true differences around one distance, in that distance's units.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The standard deviation of an estimate, and what that is for most queries.
    pub sigma: f32,
    pub usual_sigma: f32,
    /// How much distance would grow as rank grows e-fold, were the neighbourhood typical of the data.
    pub gap: f32,
    /// One minus the cosine between the query and the node, seen from the mean.
    pub cosine_distance: f32,
}

/// The variance of an estimated dot product of two unit vectors: from rounding, and from dropped components.
///
/// A code's error is at right angles to its vector, so it shrinks with the `sine²` of the angle between the two.
/// `residual` is the share of the query that the projection drops.
pub(super) fn variances(shape: &Shape, dim: usize, code_dims: usize, sine2: f32, residual: f32) -> (f32, f32) {
    let dropped = residual * sine2.min(residual.max(1.0 - shape.kept)) / shape.residual_dims;
    (sine2 * ROUNDING / code_dims as f32 + BYTE_ROUNDING / dim as f32, dropped)
}

impl Codes {
    /// The noise around `node`, whose exact `distance` from the query is known.
    pub fn noise(&self, query: &Query, form: Form, node: u32, distance: f32) -> Noise {
        let [length, norm, _] = simd::tail(self.rows.row(node));
        let codec = &self.codec;
        // Every form is `slope * (base - dot)`, where `dot` is the dot product of the centred vectors.
        let (slope, base) = match form {
            Form::Squared | Form::Angular => (2.0, (query.norm + norm) / 2.0),
            Form::Inverted => (2.0 * query.weight * inversion(length), (query.norm + norm) / 2.0),
            Form::Dot => (1.0, -(query.offset + query.weight * (length - norm + codec.mean_norm) / 2.0)),
        };
        let amplitude = (slope * query.norm.sqrt() * norm.sqrt()).max(f32::MIN_POSITIVE);
        let cosine = ((slope * base - distance) / amplitude).clamp(-1.0, 1.0);
        let dims = code_dims(codec.shape.lines, codec.metric);
        let residual = query.residual / query.norm.max(f32::MIN_POSITIVE);
        let (rounding, dropped) = variances(&codec.shape, codec.mean.len(), dims, 1.0 - cosine * cosine, residual);
        Noise {
            sigma: amplitude * (rounding + dropped).sqrt(),
            usual_sigma: amplitude * (rounding + USUAL_DROPPED * dropped).sqrt(),
            gap: codec.shape.gap * amplitude * (1.0 - cosine),
            cosine_distance: 1.0 - cosine,
        }
    }

    /// One minus the cosine between two nodes that are this `squared_distance` apart, seen from the mean.
    pub fn cosine_distance(&self, nodes: [u32; 2], squared_distance: f32) -> f32 {
        let [a, b] = nodes.map(|node| simd::tail(self.rows.row(node))[1]);
        1.0 - (a + b - squared_distance) / (2.0 * a.sqrt() * b.sqrt())
    }
}
