//! The codes of an index, and scoring a query against them.

use super::codec::{Codec, NIBBLE_ZERO, Query, tail_bytes};
use crate::base::{Form, Metric, inversion};
use crate::memory::{Fetcher, Line, Rows};
use crate::simd;

/// A code for every slot.
pub struct Codes {
    pub codec: Codec,
    pub rows: Rows<Line>,
}

impl Codes {
    #[inline]
    pub fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.rows.all(), self.rows.width(), usize::MAX)
    }

    /// Makes a query of a node's code. It is coarser than one made from the vector, and much cheaper.
    pub fn point_at(&self, query: &mut Query, node: u32) {
        let code = self.rows.row(node);
        let [length, norm, scale] = simd::tail(code);
        query.resize(code.len());
        let sum = simd::unpack_nibbles(code, tail_bytes(self.codec.metric), &mut query.values);
        query.bias = NIBBLE_ZERO * sum as f32;
        query.step = scale / 2.0;
        query.norm = norm;
        query.weight = if self.codec.metric == Metric::Ip { inversion(length) } else { 1.0 };
    }

    /// Replaces `out` with the estimated distance to each node.
    #[inline]
    pub fn score(&self, query: &Query, form: Form, nodes: &[u32], upcoming: &[u32], out: &mut Vec<f32>) {
        let &Query { ref values, bias, step, norm, weight, offset, .. } = query;
        let codes = self.rows.all();
        let mean_norm = self.codec.mean_norm;
        let dot = move |raw: f32, scale: f32| (raw - bias) * step * scale;
        match form {
            Form::Squared | Form::Angular => {
                simd::score_codes(values, codes, nodes, upcoming, out, move |raw, [_, other, scale]| {
                    (norm + other) - (raw - bias) * (2.0 * step * scale)
                })
            }
            Form::Inverted => {
                simd::score_codes(values, codes, nodes, upcoming, out, move |raw, [length, other, scale]| {
                    (norm + other - 2.0 * dot(raw, scale)) * weight * inversion(length)
                })
            }
            Form::Dot => simd::score_codes(values, codes, nodes, upcoming, out, move |raw, [length, other, scale]| {
                -(dot(raw, scale) + offset + weight * (length - other + mean_norm) / 2.0)
            }),
        }
    }
}
