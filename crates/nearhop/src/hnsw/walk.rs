//! The one walk: greedy descent, then a beam search (algorithms 2 and 5 of the paper), cut into resumable steps.

use std::cell::RefCell;

use super::beam::{Admit, Beam, Width};
use super::patience::Patience;
use super::space::Space;
use super::visited::Visited;
use crate::graph::Graph;

/// The most nodes that are expanded in a step.
const MOST_STRIDE: usize = 6;
/// Beams from this width expand one more, and again one more for every so many places.
const NARROW_BEAM: usize = 12;
const PLACES_PER_EXTRA_NODE: usize = 64;
/// Rows of links are fetched for this many nodes beyond the next step's, so that a lone walk seldom waits for one.
const ROWS_AHEAD: usize = 2;
/// Walks that a thread steps in turn, so that one's reads overlap another's arithmetic.
const LANES: usize = 3;

/// What a walk is to do.
#[derive(Clone, Copy)]
pub struct WalkPlan<'a> {
    pub graph: &'a Graph,
    /// The beam on layers up to `level`.
    pub width: Width,
    pub level: usize,
    /// The beam above `level`. At 1, the descent is greedy.
    pub upper_ef: usize,
    pub admit: Admit<'a>,
    /// Start from all of a small upper layer and expand several nodes at once. Otherwise walk just as the paper does.
    pub tuned: bool,
    /// End a layer's search once [`Patience`] runs out.
    pub stops_early: bool,
    pub own: OwnNode<'a>,
    /// Start layer 0 from the graph's outliers as well.
    pub from_outliers: bool,
}

/// What to do about the node of a query that is itself in the graph.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OwnNode<'a> {
    #[default]
    None,
    /// Treat it and its near copies as absent.
    Hidden(&'a [u32]),
    /// Start from it, with no descent.
    Start(u32),
}

impl<'a> WalkPlan<'a> {
    fn on(&self, layer: usize) -> (Width, Admit<'a>) {
        if layer > self.level { (Width::fixed(self.upper_ef), None) } else { (self.width, self.admit) }
    }
}

#[derive(Default)]
pub struct Walk {
    pub beam: Beam,
    pub layer: usize,
    /// Distances computed since the start.
    pub scored: usize,
    visited: Visited,
    /// Visited nodes from this position on are being fetched, and are scored in the next step.
    fetching: usize,
    /// The beam's position that was expanded last.
    depth: usize,
    patience: Patience,
    nodes: Vec<u32>,
    distances: Vec<f32>,
}

impl Walk {
    pub fn start<S: Space>(&mut self, plan: &WalkPlan, space: &S, probe: &mut S::Probe) {
        let (layer, entry_points) = match &plan.own {
            OwnNode::Start(node) if plan.level == 0 => (0, std::slice::from_ref(node)),
            _ => plan.graph.entry_points(plan.level, plan.tuned),
        };
        self.visited.reset(plan.graph.slots(), plan.width.most);
        self.beam.reset(plan.on(layer).0);
        self.layer = layer;
        self.scored = 0;
        self.fetching = 0;
        let hides_one =
            matches!(plan.own, OwnNode::Hidden(nodes) if nodes.iter().any(|node| entry_points.contains(node)));
        if layer > plan.level && !hides_one {
            space.offer_all(probe, entry_points, None, &mut self.beam);
            self.scored = entry_points.len();
            // Having scored the whole layer, the walk has nothing left to find on it.
            self.enter(plan, if entry_points.len() > 1 { layer - 1 } else { layer });
        } else {
            entry_points.clone_into(&mut self.nodes);
            self.seed(plan);
        }
    }

    /// Does a little work. Returns false once the beam has settled on a layer at or below the course's level.
    #[inline]
    pub fn step<S: Space>(&mut self, plan: &WalkPlan, space: &S, probe: &mut S::Probe) -> bool {
        let fetched = self.fetching..self.visited.order().len();
        let stride = match plan.tuned {
            true => stride(self.patience.depth_limit().min(self.beam.admitted().max(plan.width.least))),
            false => usize::from(fetched.is_empty()),
        };
        let mut rows = [(&[][..], 0); MOST_STRIDE];
        let mut expanded = 0;
        let source_depth = self.depth;
        let depth_limit = self.patience.depth_limit() + self.beam.rejected();
        for position in self.beam.unexpanded().take(stride).take_while(|&position| position < depth_limit) {
            self.depth = position;
            let node = self.beam.expand(position);
            rows[expanded] = (plan.graph.row(node, self.layer), node);
            expanded += 1;
        }
        self.visited.visit_rows(&rows[..expanded]);
        self.fetching = fetched.end;
        let (nodes, upcoming) = self.visited.order()[fetched.start..].split_at(fetched.len());

        if !nodes.is_empty() {
            space.score(probe, nodes, upcoming, &mut self.distances);
            let offer = |beam: &mut Beam| beam.offer(nodes, &self.distances, plan.on(self.layer).1);
            self.patience.observe(&mut self.beam, source_depth, offer);
            self.scored += nodes.len();
        } else if expanded > 0 {
            space.fetcher(probe).fetch_all(upcoming);
        } else if !self.patience.lift_if_uneven(&self.beam) {
            if self.layer <= plan.level {
                return false;
            }
            self.enter(plan, self.layer - 1);
        }
        for position in self.beam.unexpanded().take(stride + ROWS_AHEAD) {
            plan.graph.prefetch(self.beam.node(position), self.layer);
        }
        true
    }

    /// Moves to a layer, which the beam seeds.
    pub fn enter(&mut self, plan: &WalkPlan, layer: usize) {
        self.layer = layer;
        self.restart_layer(plan);
        if self.visited.order()[self.fetching..] == self.nodes {
            self.fetching = self.visited.order().len();
            self.beam.offer(&self.nodes, &self.distances, plan.on(layer).1);
        }
    }

    /// Searches the current layer afresh from the beam's nodes, after the probe's distances have changed.
    pub fn restart_layer(&mut self, plan: &WalkPlan) {
        self.nodes.clear();
        self.distances.clear();
        for (node, distance) in self.beam.entries() {
            self.nodes.push(node);
            self.distances.push(distance);
        }
        self.seed(plan);
    }

    /// Empties the beam and leaves `self.nodes` to be scored in the next step.
    fn seed(&mut self, plan: &WalkPlan) {
        self.beam.reset(plan.on(self.layer).0);
        self.depth = 0;
        self.patience = if plan.stops_early {
            Patience::new(plan.width.most, plan.graph.m())
        } else {
            Patience::endless(plan.width.most)
        };
        self.visited.clear();
        if let OwnNode::Hidden(nodes) = plan.own {
            self.visited.visit(nodes);
        }
        self.fetching = self.visited.order().len();
        self.visited.visit(&self.nodes);
        if plan.from_outliers && self.layer == 0 {
            self.visited.visit(&plan.graph.outliers);
        }
    }
}

/// The nodes to expand in a step, out of a beam of `places`. More keep more reads in flight and share each step's
/// overhead, but waste work on nodes that soon leave the beam.
fn stride(places: usize) -> usize {
    let least = if places < NARROW_BEAM { 2 } else { 3 };
    (least + places / PLACES_PER_EXTRA_NODE).min(MOST_STRIDE)
}

thread_local! {
    /// Walks keep their buffers between calls.
    static SPARE: RefCell<Vec<Walk>> = const { RefCell::new(Vec::new()) };
}

/// Runs `jobs` walks on this thread, a few at a time. `advance(walk, job, first)` starts a job if `first`, or else
/// takes it a step further, and returns whether there is more to do.
pub fn interleave(jobs: usize, mut advance: impl FnMut(&mut Walk, usize, bool) -> bool) {
    let mut walks = SPARE.take();
    walks.resize_with(LANES, Walk::default);
    let mut running = [None; LANES];
    let mut waiting = 0..jobs;
    while !waiting.is_empty() || running.iter().any(Option::is_some) {
        for (walk, job) in walks.iter_mut().zip(&mut running) {
            let first = job.is_none();
            *job = job.or_else(|| waiting.next()).filter(|&job| advance(walk, job, first));
        }
    }
    SPARE.set(walks);
}
