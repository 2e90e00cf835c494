//! Finding the nearest nodes by walking the graph or by scoring codes, for queries that share a thread.

use super::filter::Selection;
use super::geometry::Probe;
use super::nearest::Nearest;
use super::rerank::rerank;
use super::state::State;
use crate::Work;
use crate::codes::Noise;
use crate::hnsw::{Beam, Course, Own, interleave};

/// A scan of codes has no walk to pay for, so its beam is this many times wider.
const SIFT_WIDENING: usize = 4;

/// How much dearer a step is for asking the filter and for its longer beam.
const FILTERED_WALK: f64 = 1.2;

/// A beam of at least this many is adrift if its ends are closer to each other than this share of the way to the query.
const LEAST_GROUP: usize = 10;
const ADRIFT: f32 = 0.3;

/// Nodes with their exact distances, nearest first. None where only an exact search can give the answer.
pub type Found = Option<Vec<(f32, u32)>>;

pub struct Finder<'a> {
    pub state: &'a State,
    pub selection: &'a Selection<'a>,
    pub k: usize,
    pub ef: usize,
}

impl Finder<'_> {
    /// Walks for each probe, which may have its `own` node, and gives up on a walk that scores more than `budget` nodes.
    pub fn walk(&self, probes: &mut [Probe], own: &[Own], budget: usize, work: &mut Work) -> Vec<Found> {
        let (state, geometry) = (self.state, self.state.geometry());
        let admits = |node| self.selection.admits(node);
        let admit = (self.selection.is_filtered() || !state.graph.removed.is_empty()).then_some(&admits as _);
        let tuned = state.is_tuned();
        let course = Course { graph: &state.graph, ef: self.ef, level: 0, admit, tuned, hasty: false, own: Own::None };
        let (mut found, mut levels) = (vec![None; probes.len()], vec![0; probes.len()]);
        let entrance = state.graph.entrances(0, tuned).0;

        interleave(probes.len(), |walk, job, first| {
            let probe = &mut probes[job];
            let course = Course { own: own.get(job).copied().unwrap_or_default(), level: levels[job], ..course };
            if first {
                walk.start(&course, &geometry, probe);
            }
            if walk.scored <= budget && walk.step(&course, &geometry, probe) {
                return true;
            }
            let scored = std::mem::take(&mut walk.scored);
            work.count(probe.exact, scored);
            if scored > budget {
                return false;
            }
            if walk.layer > 0 {
                walk.enter(&course, walk.layer - 1);
                return true;
            }
            let (nearest, noise) = self.finish(probe, &walk.beam, work);
            if levels[job] < entrance && noise.is_some_and(|noise| self.is_adrift(noise, &walk.beam)) {
                // Greedy descent can miss a cluster that few links lead to. The full beam on every layer finds it.
                levels[job] = entrance;
                walk.start(&Course { level: entrance, ..course }, &geometry, probe);
            } else if nearest.is_none() {
                probe.exact = true;
                walk.again(&course);
            } else {
                found[job] = nearest;
            }
            found[job].is_none()
        });
        found
    }

    /// Whether the walk ended in a tight group that the query is far outside of, which may be the wrong one.
    fn is_adrift(&self, noise: Noise, beam: &Beam) -> bool {
        let codes =
            self.state.codes.as_ref().filter(|_| beam.admitted() >= LEAST_GROUP && !self.selection.is_filtered());
        codes.is_some_and(|codes| codes.turn(beam.node(0), beam.node(beam.admitted() - 1)) < ADRIFT * noise.turn)
    }

    /// Under a filter, walks where that is cheap and scores every admitted code where it is not.
    /// None if an exact search for the whole `batch` is cheaper than both.
    pub fn filtered(&self, probes: impl FnOnce() -> Vec<Probe>, batch: usize, work: &mut Work) -> Option<Vec<Found>> {
        let (state, (admitted, tested)) = (self.state, self.selection.size());
        let walk = FILTERED_WALK * state.walk_cost(self.ef, admitted as f64 / state.nodes() as f64);
        let sift = state.sift_cost(admitted, tested) + state.walk_cost(self.ef, 1.0) / 2.0;
        let scan = state.scan_cost(admitted, tested, self.k, batch);
        if scan <= walk.min(sift) {
            return None;
        }
        let mut probes = probes();
        let mut found = vec![None; probes.len()];
        if walk < sift {
            // A filter that keeps only a far region makes a walk much longer than its share predicts.
            let scores = (2.0 * walk).min(sift.min(scan)) / state.cost_of(Work { code_scores: 1, exact_distances: 0 });
            found = self.walk(&mut probes, &[], scores as usize, work);
        }
        if sift < scan && found.iter().any(Option::is_none) {
            let nodes = self.selection.nodes();
            for (found, probe) in
                found.iter_mut().zip(&mut probes).filter(|(found, probe)| found.is_none() && !probe.exact)
            {
                *found = self.sift(probe, &nodes, work);
            }
        }
        Some(found)
    }

    /// Scores the codes of all `nodes`.
    fn sift(&self, probe: &mut Probe, nodes: &[u32], work: &mut Work) -> Found {
        let mut beam = Beam::default();
        beam.reset((SIFT_WIDENING * self.ef).min(crate::MAX_EF));
        beam.offer_all(&self.state.geometry(), probe, nodes, None);
        work.count(probe.exact, nodes.len());
        self.finish(probe, &beam, work).0
    }

    fn finish(&self, probe: &mut Probe, beam: &Beam, work: &mut Work) -> (Found, Option<Noise>) {
        let reranked = rerank(&self.state.geometry(), probe, beam, self.k);
        work.count(true, reranked.read);
        (reranked.nearest.map(Nearest::into_sorted), reranked.noise)
    }
}
