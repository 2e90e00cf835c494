//! Finding the nearest nodes by walking the graph or by scoring codes, for queries that share a thread.

use super::filter::Selection;
use super::geometry::Probe;
use super::rerank::rerank;
use super::state::State;
use crate::hnsw::{Beam, Course, interleave};
use crate::{Rule, Work};

/// A scan of codes has no walk to pay for, so its beam is this many times wider.
const SIFT_WIDENING: usize = 4;

/// How much dearer a step is for asking the filter and for its longer beam.
const FILTERED_WALK: f64 = 1.2;

/// Nodes with their exact distances, nearest first. None where only an exact search can give the answer.
pub type Found = Option<Vec<(f32, u32)>>;

pub struct Finder<'a> {
    pub state: &'a State,
    pub selection: &'a Selection<'a>,
    pub k: usize,
    pub ef: usize,
}

impl Finder<'_> {
    /// Walks for each probe, without its `hidden` node, and gives up on a walk that scores more than `budget` nodes.
    pub fn walk(&self, probes: &mut [Probe], hidden: &[u32], budget: usize, work: &mut Work) -> Vec<Found> {
        let (state, geometry) = (self.state, self.state.geometry());
        let admits = |node| self.selection.admits(node);
        let admit = (self.selection.is_filtered() || !state.graph.removed.is_empty()).then_some(&admits as _);
        let wide_start = state.settings.design.rule == Rule::Tuned;
        let course = Course { graph: &state.graph, ef: self.ef, level: 0, admit, wide_start, hidden: None };
        let mut found = vec![None; probes.len()];

        interleave(probes.len(), |walk, job, first| {
            let (probe, course) = (&mut probes[job], Course { hidden: hidden.get(job).copied(), ..course });
            if first {
                walk.start(&course, &geometry, probe);
            }
            let within_budget = walk.scored <= budget;
            if within_budget && walk.step(&course, &geometry, probe) {
                return true;
            }
            work.count(probe.exact, std::mem::take(&mut walk.scored));
            if within_budget {
                found[job] = self.finish(probe, &walk.beam, work);
            }
            let again = within_budget && found[job].is_none();
            if again {
                probe.exact = true;
                walk.again(&course);
            }
            again
        });
        found
    }

    /// Under a filter, walks where that is cheap and scores every admitted code where it is not.
    /// None if an exact search for the whole `batch` is cheaper than both.
    pub fn filtered(&self, probes: impl FnOnce() -> Vec<Probe>, batch: usize, work: &mut Work) -> Option<Vec<Found>> {
        let (state, (admitted, tested)) = (self.state, self.selection.size());
        let walk = FILTERED_WALK * state.walk_cost(self.ef, admitted as f64 / state.nodes() as f64);
        let sift = state.sift_cost(admitted, tested) + state.walk_cost(self.ef, 1.0) / 2.0;
        let scan = state.scan_cost(admitted, tested, batch);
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
        self.finish(probe, &beam, work)
    }

    /// None if the codes were too coarse.
    fn finish(&self, probe: &mut Probe, beam: &Beam, work: &mut Work) -> Found {
        beam.nearest().take(self.k).for_each(|(node, _)| self.state.keys.prefetch(node));
        let reranked = rerank(&self.state.geometry(), probe, beam, self.k);
        // After an exact walk, these distances were counted already.
        work.count(true, if probe.exact { 0 } else { reranked.read });
        (!reranked.coarse).then(|| reranked.nearest.into_sorted())
    }
}
