//! The distances that the graph is built and searched on: codes where they are fine enough, vectors where not.

use crate::Metric;
use crate::codes::{Codes, Noise, Query};
use crate::distance::Form;
use crate::hnsw::{Beam, Space};
use crate::memory::prefetch;
use crate::store::Vectors;

/// A walk turns to exact distances once the codes' noise is this many gaps between neighbours.
const TOLERATED_NOISE: f32 = 0.9;
/// A short beam says little about the gap, so the data's typical gap counts as this many entries.
const PRIOR_ENTRIES: f32 = 16.0;
/// How much of a vector is fetched a step ahead; the rest follows just before it is read.
const HEAD_BYTES: usize = 256;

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

impl Geometry<'_> {
    /// A probe for each row of `vectors`.
    pub fn probes_for(&self, mut vectors: Vec<f32>, form: Form) -> Vec<Probe> {
        let dim = self.vectors.format.dim;
        self.metric.prepare(&mut vectors, dim);
        let probe =
            |vector: &[f32]| Probe { form, vector: vector.to_vec(), exact: self.codes.is_none(), ..Probe::default() };
        let mut probes: Vec<_> = vectors.chunks_exact(dim).map(probe).collect();
        if let Some(codes) = self.codes {
            codes.codec.queries(&vectors, form, |row, query| probes[row].query = query);
        }
        probes
    }

    #[inline]
    pub fn distance(&self, probe: &mut Probe, node: u32) -> f32 {
        probe.form.distance(&probe.vector, self.vectors.values(node, &mut probe.scratch))
    }

    /// The noise of the probe's estimates around a node at an exact `distance`, unless they are exact.
    pub fn noise(&self, probe: &Probe, node: u32, distance: f32) -> Option<Noise> {
        self.coded(probe).map(|codes| codes.noise(&probe.query, probe.form, node, distance))
    }

    fn coded(&self, probe: &Probe) -> Option<&Codes> {
        self.codes.filter(|_| !probe.exact)
    }
}

/// Whether estimates with this noise are too coarse to have led a walk to the right `beam`.
pub fn too_coarse(noise: Noise, beam: &Beam) -> bool {
    let (len, inner) = (beam.admitted(), beam.admitted() / 4);
    let (Some((_, near)), Some((_, far))) = (beam.nearest().nth(inner), beam.nearest().next_back()) else {
        return false;
    };
    let measured = (far - near) / (len as f32 / (inner + 1) as f32).ln().max(0.1);
    let gap = (len as f32 * measured + PRIOR_ENTRIES * noise.gap) / (len as f32 + PRIOR_ENTRIES);
    noise.sigma > TOLERATED_NOISE * gap
}

impl Space for Geometry<'_> {
    type Probe = Probe;

    #[inline]
    fn prefetch(&self, probe: &Probe, nodes: &[u32]) {
        match self.coded(probe) {
            Some(codes) => codes.rows.prefetch(nodes),
            None => nodes
                .iter()
                .map(|&node| self.vectors.peek(node))
                .for_each(|row| prefetch(&row[..row.len().min(HEAD_BYTES)])),
        }
    }

    #[inline]
    fn score(&self, probe: &mut Probe, nodes: &[u32], distances: &mut Vec<f32>) {
        if let Some(codes) = self.coded(probe) {
            return codes.score(&probe.query, probe.form, nodes, distances);
        }
        distances.clear();
        for (at, &node) in nodes.iter().enumerate() {
            if let Some(rest) = nodes.get(at + 1).and_then(|&next| self.vectors.peek(next).get(HEAD_BYTES..)) {
                prefetch(rest);
            }
            distances.push(self.distance(probe, node));
        }
    }

    fn probes(&self, nodes: &[u32]) -> Vec<Probe> {
        self.probes_for(self.vectors.gather(nodes.iter().copied()), self.metric.linking())
    }

    fn aim(&self, probe: &mut Probe, node: u32, exact: bool) {
        (probe.form, probe.exact) = (self.metric.linking(), exact);
        if let Some(codes) = self.coded(probe) {
            return codes.aim(&mut probe.query, node);
        }
        probe.vector.clear();
        probe.vector.extend_from_slice(self.vectors.values(node, &mut probe.scratch));
        self.metric.prepare(&mut probe.vector, self.vectors.format.dim);
    }

    fn sharpen(&self, probe: &mut Probe, beam: &Beam, k: usize) -> bool {
        let Some((node, _)) = beam.nearest().take(k).last().filter(|_| !probe.exact && beam.is_full()) else {
            return false;
        };
        let distance = self.distance(probe, node);
        probe.exact = self.noise(probe, node, distance).is_some_and(|noise| too_coarse(noise, beam));
        probe.exact
    }
}
