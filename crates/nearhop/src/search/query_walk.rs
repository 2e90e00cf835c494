//! A query's walk (algorithm 5 of the paper), and the checks that may send it round again.

use super::finder::Finder;
use super::nearest::Nodes;
use super::region::Region;
use super::request::Own;
use super::rows::Work;
use crate::codes::Noise;
use crate::hnsw::{Beam, Next, OwnNode, Space, Walk, WalkPlan, Walker, Width};
use crate::state::{Geometry, Probe};

/// From this beam on, the upper layers get a beam too, of one place for every so many. That finds far clusters.
const DEEP_BEAM: usize = 256;
const PLACES_PER_UPPER_PLACE: usize = 16;

/// A beam of at least this many may be in the wrong cluster if its ends are closer to each other than this share of
/// the way to the query.
const LEAST_CLUSTER: usize = 10;
const DENSE_CLUSTER: f32 = 0.3;

/// A filter runs against the query if the beam has so many times fewer admitted nodes than its share predicts, even
/// with a few to spare...
const SCARCITY: f32 = 6.0;
const SPARE_ADMITTED: usize = 3;
/// ...and so many rejected ones, with more for each place. A smaller hole is cheap to walk across.
const LEAST_REJECTED: usize = 384;
const REJECTED_PER_PLACE: usize = 2;

/// Walks for each probe. One that computes more distances of either kind than its budget is left without an answer.
pub struct QueryWalker<'a> {
    finder: &'a Finder<'a>,
    geometry: Geometry<'a>,
    budget: Work,
    deep: bool,
    /// The layer on which a descent starts.
    entry_layer: usize,
    plans: Vec<WalkPlan<'a>>,
    probes: &'a mut [Probe],
    nearest: &'a mut [Option<Nodes>],
    work: &'a mut Work,
}

impl Walker for QueryWalker<'_> {
    fn start(&mut self, job: usize, walk: &mut Walk) {
        walk.start(&self.plans[job], &self.geometry, &mut self.probes[job]);
    }

    #[inline]
    fn step(&mut self, job: usize, walk: &mut Walk) -> bool {
        walk.scored <= self.budget(job)
            && !self.is_among_rejected(job, &walk.beam)
            && walk.step(&self.plans[job], &self.geometry, &mut self.probes[job])
    }

    fn end_layer(&mut self, job: usize, walk: &mut Walk) -> Next {
        let scored = std::mem::take(&mut walk.scored);
        self.work.count(self.probes[job].exact, scored);
        if scored > self.budget(job) {
            return Next::Done;
        }
        if self.is_among_rejected(job, &walk.beam) {
            return self.keep_to_admitted(job, walk);
        }
        if walk.layer > self.plans[job].level
            && self.geometry.make_exact_if_coarse(&mut self.probes[job], &walk.beam, 1)
        {
            return self.turn_to_exact_distances(job, walk, scored);
        }
        if walk.layer > 0 {
            walk.enter(&self.plans[job], walk.layer - 1);
            return Next::Step;
        }
        let (nearest, noise) = self.finder.rerank(&mut self.probes[job], &walk.beam, self.work);
        if self.may_be_in_wrong_cluster(job, noise, &walk.beam) {
            return self.descend_with_full_beam(job, walk);
        }
        if nearest.is_none() {
            return self.turn_to_exact_distances(job, walk, scored);
        }
        self.nearest[job] = nearest;
        Next::Done
    }
}

impl<'a> QueryWalker<'a> {
    /// `admits` is that of the finder's selection.
    pub fn new(
        finder: &'a Finder,
        admits: &'a (dyn Fn(u32) -> bool + Sync),
        budget: Work,
        probes: &'a mut [Probe],
        nearest: &'a mut [Option<Nodes>],
        work: &'a mut Work,
    ) -> Self {
        let state = finder.state;
        let geometry = state.geometry();
        let deep = finder.depth.is_adaptive() && finder.ef >= DEEP_BEAM;
        let shared = WalkPlan {
            upper_ef: if deep { finder.ef / PLACES_PER_UPPER_PLACE } else { 1 },
            admit: (finder.selection.is_filtered() || state.has_nodes_without_keys()).then_some(admits),
            ..WalkPlan::new(&state.graph, state.heuristics(), finder.width())
        };
        let plan = |(job, probe): (usize, &Probe)| WalkPlan {
            width: Width { origin: geometry.origin(probe), ..shared.width },
            own: match finder.own.get(job) {
                Some(Own::Hidden(_)) => OwnNode::Hidden(&finder.hidden[job]),
                Some(Own::Start(node)) if !deep => OwnNode::Start(std::slice::from_ref(node)),
                _ => OwnNode::None,
            },
            ..shared
        };
        let plans = probes.iter().enumerate().map(plan).collect();
        Self { finder, geometry, budget, deep, entry_layer: shared.entry_points().0, plans, probes, nearest, work }
    }

    #[inline]
    fn budget(&self, job: usize) -> usize {
        (if self.probes[job].exact { self.budget.exact_distances } else { self.budget.code_scores }) as usize
    }

    /// Whether the filter rejects nearly all that is near the query, so that the walk would cover all of that first.
    #[inline]
    fn is_among_rejected(&self, job: usize, beam: &Beam) -> bool {
        beam.rejected() > LEAST_REJECTED + REJECTED_PER_PLACE * self.finder.ef
            && SCARCITY * ((beam.admitted() + SPARE_ADMITTED) as f32) < self.finder.share * beam.rejected() as f32
            && self.finder.selection.is_filtered()
            && self.plans[job].confined_to.is_none()
    }

    /// Comes at the query from within the admitted part of the graph, or leaves it to a scan.
    fn keep_to_admitted(&mut self, job: usize, walk: &mut Walk) -> Next {
        if !self.finder.may_confine {
            return Next::Done;
        }
        let Some(region) =
            self.finder.region.get_or_init(|| Region::new(self.finder.state, self.finder.selection, self.finder.share))
        else {
            return Next::Done;
        };
        self.plans[job].confined_to = Some(&region.nodes);
        self.plans[job].admit = None;
        walk.confine(&self.plans[job], &region.starts);
        Next::Step
    }

    /// Whether a greedy descent led to a dense group that the query is far outside of.
    fn may_be_in_wrong_cluster(&self, job: usize, noise: Option<Noise>, beam: &Beam) -> bool {
        let Some(noise) = noise else { return false };
        let was_greedy = self.plans[job].level < self.entry_layer && !self.deep;
        was_greedy
            && beam.admitted() >= LEAST_CLUSTER
            && self.plans[job].confined_to.is_none()
            && self
                .geometry
                .is_angle_below(DENSE_CLUSTER * noise.cosine_distance, [0, beam.admitted() - 1].map(|at| beam.node(at)))
    }

    /// That finds a cluster that few links lead to.
    fn descend_with_full_beam(&mut self, job: usize, walk: &mut Walk) -> Next {
        self.plans[job].level = self.entry_layer;
        self.start(job, walk);
        Next::Step
    }

    /// For when the codes are too coarse where the walk ended, having `scored` so many of them.
    fn turn_to_exact_distances(&mut self, job: usize, walk: &mut Walk, scored: usize) -> Next {
        self.probes[job].exact = true;
        if scored > self.budget(job) / 2 {
            // The same walk on the vectors would cost about as much as a scan of them.
            return Next::Done;
        }
        self.plans[job].from_outliers = self.geometry.is_outlier(&self.probes[job]);
        walk.restart_layer(&self.plans[job]);
        Next::Step
    }
}
