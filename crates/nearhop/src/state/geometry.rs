//! The distances that the graph is built and searched on: codes where they are fine enough, vectors where not.

use crate::base::{Form, Metric};
use crate::codes::{Codec, Codes, Noise, Query};
use crate::hnsw::{Beam, Space};
use crate::memory::{Fetcher, Line};
use crate::simd;
use crate::store::Vectors;

/// A walk turns to exact distances once the codes' noise is this many gaps between neighbours.
const TOLERATED_NOISE: f32 = 0.75;
/// A short beam says little about the gap, so the data's typical gap counts as this many entries.
const PRIOR_ENTRIES: f32 = 16.0;
/// Without codes the intrinsic dimension is not measured, and is taken to be the dimension, up to this.
const MOST_GUESSED_DIMS: usize = 16;

#[derive(Clone, Copy)]
pub struct Geometry<'a> {
    pub metric: Metric,
    pub vectors: &'a Vectors,
    pub codes: Option<&'a Codes>,
}

#[derive(Default)]
pub struct Probe {
    form: Form,
    vector: Vec<f32>,
    query: Query,
    /// Whether [`Space::score`] gives exact distances.
    pub exact: bool,
    scratch: Vec<f32>,
}

impl Probe {
    fn vector(&self) -> &[f32] {
        &self.vector
    }

    /// The logarithm of its squared distance from the data's mean, and the share of that which the codes leave out.
    pub fn placement(&self) -> [f32; 2] {
        let (norm, residual) = self.query.norms().unwrap_or_else(|| (simd::dot(&self.vector, &self.vector), 0.0));
        let norm = norm.max(f32::MIN_POSITIVE);
        [norm.ln(), residual / norm]
    }
}

impl Geometry<'_> {
    /// How much a neighbour's distance from the [`origin`](Self::origin) grows, as a share of itself, when its rank
    /// grows e-fold.
    pub fn typical_gap(&self) -> f32 {
        let dims = self.vectors.format.dim.min(MOST_GUESSED_DIMS);
        self.codes.map_or(2.0 / dims as f32, |codes| codes.codec.shape.gap)
    }

    /// What the probe's distances are measured from. An inner product has no zero, so that with the mean serves.
    pub fn origin(&self, probe: &Probe) -> f32 {
        self.codes.filter(|_| probe.form == Form::Dot).map_or(0.0, |codes| -codes.codec.dot_with_mean(&probe.query))
    }

    /// A probe for each of `vectors`.
    pub fn probes_for(&self, vectors: impl Iterator<Item = Vec<f32>>, form: Form) -> Vec<Probe> {
        self.probes_with(vectors, form, |codec, probes| codec.queries(probes.iter().map(Probe::vector), form))
    }

    /// For `vectors` that are about to be inserted. Also writes their `codes`, and returns how many fit those badly.
    pub fn encode(&self, vectors: impl Iterator<Item = Vec<f32>>, codes: &mut [Line]) -> (Vec<Probe>, usize) {
        let mut misfits = 0;
        let probes = self.probes_with(vectors, self.metric.linking(), |codec, probes| {
            let queries = codec.encode(probes.iter().map(Probe::vector), codes);
            misfits = codec.misfits(&queries);
            queries
        });
        (probes, misfits)
    }

    fn probes_with(
        &self,
        vectors: impl Iterator<Item = Vec<f32>>,
        form: Form,
        queries: impl FnOnce(&Codec, &[Probe]) -> Vec<Query>,
    ) -> Vec<Probe> {
        let probe = |mut vector: Vec<f32>| {
            self.metric.prepare(&mut vector, self.vectors.format.dim);
            Probe { form, vector, exact: self.codes.is_none(), ..Probe::default() }
        };
        let mut probes: Vec<_> = vectors.map(probe).collect();
        if let Some(codes) = self.codes {
            let queries = queries(&codes.codec, &probes);
            probes.iter_mut().zip(queries).for_each(|(probe, query)| probe.query = query);
        }
        probes
    }

    /// Replaces `out` with the exact distance to each node.
    pub fn distances(&self, probe: &mut Probe, nodes: &[u32], out: &mut Vec<f32>) {
        self.vectors.distances(probe.form, &probe.vector, nodes, &mut probe.scratch, out);
    }

    /// The noise of the probe's estimates around a node at an exact `distance`, unless they are exact.
    pub fn noise(&self, probe: &Probe, node: u32, distance: f32) -> Option<Noise> {
        self.coded(probe).map(|codes| codes.noise(&probe.query, probe.form, node, distance))
    }

    /// Whether one minus the cosine between two nodes, seen from the mean, is below `limit`. False without codes.
    pub fn is_angle_below(&self, limit: f32, nodes: [u32; 2]) -> bool {
        let Some(codes) = self.codes else { return false };
        let mut probe = Probe::default();
        let mut distance = Vec::new();
        // Near nodes round alike, so their codes make them seem nearer still.
        [false, true].into_iter().all(|exact| {
            self.point_at(&mut probe, nodes[0], exact);
            probe.form = if self.metric == Metric::Cosine { Form::Angular } else { Form::Squared };
            self.score(&mut probe, &nodes[1..], &[], &mut distance);
            codes.cosine_distance(nodes, distance[0]) < limit
        })
    }

    fn coded(&self, probe: &Probe) -> Option<&Codes> {
        self.codes.filter(|_| !probe.exact)
    }
}

/// Whether estimates with this noise are too coarse to have led a walk to the right `beam`, with an `allowance` of so many
/// more gaps.
pub fn too_coarse(noise: Noise, beam: &Beam, allowance: f32) -> bool {
    let len = beam.admitted();
    let inner = beam.admitted() / 4;
    let ends = beam.nearest().nth(inner).zip(beam.nearest().next_back()).filter(|_| beam.is_full());
    ends.is_some_and(|((_, near), (_, far))| {
        let measured = (far - near) / (len as f32 / (inner + 1) as f32).ln().max(0.1);
        let gap = (len as f32 * measured + PRIOR_ENTRIES * noise.gap) / (len as f32 + PRIOR_ENTRIES);
        noise.usual_sigma > (TOLERATED_NOISE + allowance) * gap
    })
}

impl Space for Geometry<'_> {
    type Probe = Probe;

    #[inline]
    fn fetcher(&self, probe: &Probe) -> Fetcher {
        self.coded(probe).map_or_else(|| self.vectors.fetcher(), Codes::fetcher)
    }

    #[inline]
    fn score(&self, probe: &mut Probe, nodes: &[u32], upcoming: &[u32], distances: &mut Vec<f32>) {
        if let Some(codes) = self.coded(probe) {
            return codes.score(&probe.query, probe.form, nodes, upcoming, distances);
        }
        self.fetcher(probe).fetch_all(upcoming);
        self.distances(probe, nodes, distances);
    }

    fn point_at(&self, probe: &mut Probe, node: u32, exact: bool) {
        probe.form = self.metric.linking();
        probe.exact = exact;
        if let Some(codes) = self.coded(probe) {
            return codes.point_at(&mut probe.query, node);
        }
        probe.vector.clear();
        probe.vector.extend_from_slice(self.vectors.values(node, &mut probe.scratch));
        self.metric.prepare(&mut probe.vector, self.vectors.format.dim);
    }

    fn make_exact_if_coarse(&self, probe: &mut Probe, beam: &Beam, k: usize) -> bool {
        let Some((node, _)) = beam.nearest().take(k).last().filter(|_| !probe.exact) else {
            return false;
        };
        let distance = self.vectors.distance(probe.form, &probe.vector, node, &mut probe.scratch);
        probe.exact = self.noise(probe, node, distance).is_some_and(|noise| too_coarse(noise, beam, 0.0));
        probe.exact
    }

    fn is_outlier(&self, probe: &Probe) -> bool {
        probe.exact && self.codes.is_some_and(|codes| codes.codec.drops_much_of(&probe.query))
    }
}
