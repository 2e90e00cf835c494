//! Turning vectors into codes, and into queries that are scored against codes.

use crate::base::{Form, Metric, inversion};
use crate::memory::Line;
use crate::simd::{self, ByteRows, PANEL, Panel};

/// The values that a line of a code holds.
pub const LINE_VALUES: usize = 2 * size_of::<Line>();
/// The nibble that stands for zero, halfway between the least and the greatest.
pub const NIBBLE_ZERO: f32 = 7.5;
/// A query's values are rounded to signed bytes, up to this.
pub const QUERY_LEVELS: f32 = 127.0;
/// Keeps a mean that is all but zero from being divided by: it counts as at least this share of the variance.
const LEAST_MEAN: f32 = 1e-3;
/// The rounding step, as a share of a vector's RMS value, that is best for 16 levels on normal data.
const STEP: f32 = 0.335;
/// A vector fits badly if its squared distance from the mean is this many times the usual one, or if what the
/// projection loses is this many times the usual share of the variance, and this share more.
const FAR_FROM_MEAN: f32 = 3.0;
const RESIDUAL_TIMES_USUAL: f32 = 2.0;
const RESIDUAL_ALLOWANCE: f32 = 0.03;

/// What a fit found, beside the mean and the projection.
#[derive(Clone, Copy)]
pub struct Shape {
    pub lines: usize,
    /// The mean squared distance from the mean.
    pub variance: f32,
    /// The share of it that the projection keeps.
    pub kept: f32,
    /// How many directions the rest is spread over.
    pub residual_dims: f32,
    /// How much squared distance grows, as a share of itself, when a neighbour's rank grows e-fold.
    pub gap: f32,
    /// The noise of an estimated distance, in gaps.
    pub error: f32,
}

/// The values in a code of `lines` lines.
pub fn code_dims(lines: usize, metric: Metric) -> usize {
    2 * (64 * lines - tail_bytes(metric))
}

pub fn tail_bytes(metric: Metric) -> usize {
    if metric == Metric::Ip { 12 } else { 8 }
}

/// Turns vectors into codes and queries.
#[derive(Clone)]
pub struct Codec {
    pub metric: Metric,
    pub shape: Shape,
    pub mean: Vec<f32>,
    pub(super) mean_norm: f32,
    /// Two for each line. The columns that would land in a code's tail are zero.
    pub panels: Vec<Panel>,
}

/// A vector, ready to be scored against codes.
#[derive(Default)]
pub struct Query {
    pub(super) values: Vec<Line>,
    /// A raw dot product becomes one of centred vectors by `(raw - bias) * step * code's scale`.
    pub(super) bias: f32,
    pub(super) step: f32,
    /// The squared norm after centring, and the part of it that the projection lost.
    pub(super) norm: f32,
    pub(super) residual: f32,
    /// For [`Form::Inverted`], the query's factor. For [`Form::Dot`], the multiple of the mean that was taken out...
    pub(super) weight: f32,
    /// ...and the dot product of the rest with the mean.
    pub(super) offset: f32,
}

impl Query {
    /// Its squared norm after centring, and the part of that which the projection lost. None if it was never made.
    pub fn norms(&self) -> Option<(f32, f32)> {
        (!self.values.is_empty()).then_some((self.norm, self.residual))
    }

    pub(super) fn resize(&mut self, lines: usize) {
        self.values.resize(2 * lines, Line::ZERO);
    }

    fn set_values(&mut self, projected: &mut [f32]) {
        self.resize(projected.len() / LINE_VALUES);
        let rounding = simd::round_to_bytes(projected, QUERY_LEVELS, bytemuck::cast_slice_mut(&mut self.values));
        self.bias = NIBBLE_ZERO * rounding.sum as f32;
        self.step = rounding.step;
    }
}

impl Codec {
    pub fn new(metric: Metric, shape: Shape, mean: Vec<f32>, panels: Vec<Panel>) -> Self {
        Self { metric, shape, mean_norm: simd::dot(&mean, &mean), mean, panels }
    }

    /// Projects prepared `vectors`. Returns the projections, one after another, and queries that lack only values.
    fn project<'a>(&self, vectors: impl ExactSizeIterator<Item = &'a [f32]>, form: Form) -> (Vec<f32>, Vec<Query>) {
        let dim = self.mean.len();
        let width = PANEL * self.panels.len();
        let count = vectors.len();
        let mut rows = ByteRows::new(dim, count);
        let mut centred = vec![0.0; dim];
        let mut centre = |vector: &[f32]| {
            let (multiple, weight) = match form {
                Form::Squared | Form::Angular => (1.0, 1.0),
                Form::Inverted => (1.0, inversion(simd::dot(vector, vector))),
                // A query for inner product may be of any length, so it loses as much of the mean as it has.
                Form::Dot => {
                    [simd::dot(vector, &self.mean) / (self.mean_norm + LEAST_MEAN * self.shape.variance); 2].into()
                }
            };
            simd::difference(vector, 1.0, &self.mean, multiple, &mut centred);
            let offset = if form == Form::Dot { simd::dot(&centred, &self.mean) } else { 0.0 };
            let norm = simd::dot(&centred, &centred);
            rows.push(&mut centred);
            Query { norm, weight, offset, ..Query::default() }
        };
        let mut queries: Vec<_> = vectors.map(&mut centre).collect();
        let mut projected = vec![0.0; count * width];
        for (at, panel) in self.panels.iter().enumerate().filter(|_| count > 0) {
            simd::multiply(&rows, panel, &mut projected[at * PANEL..], width);
        }
        for (query, projected) in queries.iter_mut().zip(projected.chunks_exact(width)) {
            query.residual = (query.norm - simd::dot(projected, projected)).max(0.0);
        }
        (projected, queries)
    }

    /// Whether the projection loses much more of this vector than of those that it was fitted on.
    pub fn drops_much_of(&self, query: &Query) -> bool {
        let usual = 1.0 - self.shape.kept;
        query.residual > (RESIDUAL_TIMES_USUAL * usual + RESIDUAL_ALLOWANCE) * self.shape.variance
    }

    /// For a query made for [`Form::Dot`].
    pub fn dot_with_mean(&self, query: &Query) -> f32 {
        query.offset + query.weight * self.mean_norm
    }

    /// A query for each prepared vector.
    pub fn queries<'a>(&self, vectors: impl ExactSizeIterator<Item = &'a [f32]>, form: Form) -> Vec<Query> {
        let (mut projected, mut queries) = self.project(vectors, form);
        for (query, projected) in queries.iter_mut().zip(projected.chunks_exact_mut(LINE_VALUES * self.shape.lines)) {
            query.set_values(projected);
        }
        queries
    }

    /// Writes the codes of prepared `vectors`. Returns the queries with which they would be linked.
    pub fn encode<'a>(
        &self,
        vectors: impl ExactSizeIterator<Item = &'a [f32]> + Clone,
        codes: &mut [Line],
    ) -> Vec<Query> {
        let lines = self.shape.lines;
        let tail_bytes = tail_bytes(self.metric);
        let mut decoded = vec![0.0; LINE_VALUES * lines];
        let (mut projected, mut queries) = self.project(vectors.clone(), self.metric.linking());
        let rows = projected.chunks_exact_mut(LINE_VALUES * lines).zip(codes.chunks_exact_mut(lines));
        for ((projected, code), (vector, query)) in rows.zip(vectors.zip(&mut queries)) {
            let energy = simd::dot(projected, projected);
            let step = STEP * (energy / code_dims(lines, self.metric) as f32).sqrt();
            simd::pack_nibbles(projected, step.max(f32::MIN_POSITIVE), code, &mut decoded);
            let scale = energy / simd::dot(projected, &decoded).max(f32::MIN_POSITIVE);
            let length = if self.metric == Metric::Ip { simd::dot(vector, vector) } else { 0.0 };
            let tail = [length, query.norm, scale];
            code[lines - 1].0[64 - tail_bytes..].copy_from_slice(&bytemuck::bytes_of(&tail)[12 - tail_bytes..]);
            query.set_values(projected);
        }
        queries
    }

    /// How many of these vectors fit much worse than the data that was fitted.
    pub fn misfits(&self, queries: &[Query]) -> usize {
        let is_far = |query: &Query| query.norm > FAR_FROM_MEAN * self.shape.variance;
        queries.iter().filter(|query| is_far(query) || self.drops_much_of(query)).count()
    }

    /// A codec for rougher codes of one line, which are quicker to make.
    pub fn first_line(&self) -> Self {
        Self::new(self.metric, Shape { lines: 1, ..self.shape }, self.mean.clone(), self.panels[..2].to_vec())
    }
}
