//! The one walk: greedy descent, then a beam search (algorithms 2 and 5 of the paper), cut into resumable steps.

use fixedbitset::FixedBitSet;

use super::beam::{Admit, Beam, Width};
use super::bridges::Bridges;
use super::heuristics::{Heuristics, MOST_STRIDE};
use super::patience::Patience;
use super::space::Space;
use super::visited::Visited;
use crate::graph::Graph;

/// A step expands two nodes. Beams from this width expand one more, and again one more for every so many places.
const NARROW_BEAM: usize = 12;
const PLACES_PER_EXTRA_NODE: usize = 64;
/// One that scores at once expands one, and one more for every so many places.
const PLACES_PER_NODE_AT_ONCE: usize = 4;
/// Rows of links are fetched for this many nodes beyond the next step's, so that a lone walk seldom waits for one.
const ROWS_AHEAD: usize = 2;
/// A descent starts reading this many nodes at once, and the rest as it scores them.
const MOST_FETCHED: usize = 32;

/// What a walk is to do.
#[derive(Clone, Copy)]
pub struct WalkPlan<'a> {
    pub graph: &'a Graph,
    pub heuristics: Heuristics,
    /// The beam on layers up to `level`.
    pub width: Width,
    pub level: usize,
    /// The beam above `level`. At 1, the descent is greedy.
    pub upper_ef: usize,
    pub admit: Admit<'a>,
    /// Score only these nodes. A link to any other is followed for one more step, as in ACORN.
    pub confined_to: Option<&'a FixedBitSet>,
    /// End a layer's search once this runs out.
    pub patience: Option<Patience>,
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
    /// Start from it, or from nodes near it, with no descent.
    Start(&'a [u32]),
}

impl<'a> WalkPlan<'a> {
    /// A plain search of layer 0.
    pub fn new(graph: &'a Graph, heuristics: Heuristics, width: Width) -> Self {
        Self {
            graph,
            heuristics,
            width,
            level: 0,
            upper_ef: 1,
            admit: None,
            confined_to: None,
            patience: None,
            own: OwnNode::None,
            from_outliers: false,
        }
    }

    /// The layer on which the walk starts, and the nodes that it starts from.
    pub fn entry_points(&self) -> (usize, &'a [u32]) {
        self.graph.entry_points(self.level, self.heuristics.most_entry_points)
    }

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
    bridges: Bridges,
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
        let (layer, entry_points) = match plan.own {
            OwnNode::Start(nodes) if plan.level == 0 => (0, nodes),
            _ => plan.entry_points(),
        };
        self.visited.reset(plan.graph.slots(), plan.width.most);
        self.beam.reset(plan.on(layer).0);
        self.layer = layer;
        self.scored = 0;
        self.fetching = 0;
        let hides_one =
            matches!(plan.own, OwnNode::Hidden(nodes) if nodes.iter().any(|node| entry_points.contains(node)));
        if layer > plan.level && plan.upper_ef == 1 && !hides_one {
            self.descend(plan, space, probe);
        } else if layer > plan.level && !hides_one {
            space.offer_all(probe, entry_points, None, &mut self.beam);
            self.scored = entry_points.len();
            // Having scored the whole layer, the walk has nothing left to find on it.
            self.enter(plan, if entry_points.len() > 1 { layer - 1 } else { layer });
        } else {
            entry_points.clone_into(&mut self.nodes);
            self.seed(plan);
            space.fetcher(probe).fetch_all(self.visited.order());
        }
    }

    /// Moves to the nearest neighbour while that is nearer, on each layer above the plan's level. Steps with a beam of one
    /// would do the same, but spend most of their time on a list and on marks that it does not need.
    fn descend<S: Space>(&mut self, plan: &WalkPlan, space: &S, probe: &mut S::Probe) {
        let (top, entry_points) = plan.entry_points();
        let hidden = if let OwnNode::Hidden(nodes) = plan.own { nodes } else { &[] };
        let mut nearest_of = |nodes: &[u32], nearest: (f32, u32)| {
            space.fetcher(probe).fetch_all(&nodes[..nodes.len().min(MOST_FETCHED)]);
            space.score(probe, nodes, nodes.get(MOST_FETCHED..).unwrap_or_default(), &mut self.distances);
            self.scored += nodes.len();
            let scored = self.distances.iter().copied().zip(nodes.iter().copied());
            let shown = scored.filter(|(_, node)| hidden.is_empty() || !hidden.contains(node));
            shown.fold(nearest, |nearest, one| std::hint::select_unpredictable(one.0 < nearest.0, one, nearest))
        };
        let mut nearest = nearest_of(entry_points, (f32::MAX, entry_points[0]));
        // Having scored a whole layer, the walk has nothing left to find on it.
        for layer in (plan.level + 1..top + usize::from(entry_points.len() == 1)).rev() {
            let mut from = None;
            while from.replace(nearest.1) != Some(nearest.1) {
                nearest = nearest_of(plan.graph.links(nearest.1, layer), nearest);
            }
        }
        plan.graph.prefetch(nearest.1, plan.level);
        self.layer = plan.level + 1;
        self.beam.offer(&[nearest.1], &[nearest.0], None);
        if self.is_above_dense_spot(plan) {
            // The next step finds that it has settled.
            self.beam.expand(0);
            self.patience = Patience::endless(1);
        } else {
            self.enter(plan, plan.level);
        }
    }

    /// Does a little work. Returns false once the beam has settled on a layer at or below the plan's level, or on a dense
    /// node just above it.
    ///
    /// The neighbours that one step finds are scored in the next, which hides the time that fetching them takes.
    #[inline]
    pub fn step<S: Space>(&mut self, plan: &WalkPlan, space: &S, probe: &mut S::Probe) -> bool {
        let before = (self.visited.order().len(), self.depth);
        let stride = self.stride(plan);
        let expanded = self.expand(plan, stride);
        let (end, fetched_from) =
            if plan.heuristics.scores_at_once { (self.visited.order().len(), self.depth) } else { before };
        let fetched = self.fetching..end;
        self.fetching = fetched.end;
        let (nodes, upcoming) = self.visited.order()[fetched.start..].split_at(fetched.len());

        if !nodes.is_empty() {
            space.score(probe, nodes, upcoming, &mut self.distances);
            let offer = |beam: &mut Beam| beam.offer(nodes, &self.distances, plan.on(self.layer).1);
            self.patience.observe(&mut self.beam, fetched_from, offer);
            self.scored += nodes.len();
        } else if expanded > 0 {
            space.fetcher(probe).fetch_all(upcoming);
        } else if !self.patience.lift_if_uneven(&self.beam) {
            if self.layer <= plan.level || self.is_above_dense_spot(plan) {
                return false;
            }
            self.enter(plan, self.layer - 1);
        }
        for position in self.beam.unexpanded().take(stride + ROWS_AHEAD) {
            plan.graph.prefetch(self.beam.node(position), self.layer);
        }
        true
    }

    /// There, a probe may as well turn to exact distances before the search that matters.
    fn is_above_dense_spot(&self, plan: &WalkPlan) -> bool {
        self.layer == plan.level + 1 && self.beam.entries().take(1).any(|(node, _)| plan.graph.dense.contains(node))
    }

    /// How many nodes to expand. More keep more reads in flight and share each step's overhead, but waste work on nodes
    /// that soon leave the beam.
    #[inline(always)]
    fn stride(&self, plan: &WalkPlan) -> usize {
        let places = self.patience.depth_limit().min(self.beam.admitted().max(plan.width.least));
        let stride = if plan.heuristics.scores_at_once {
            1 + places / PLACES_PER_NODE_AT_ONCE
        } else {
            2 + usize::from(places >= NARROW_BEAM) + places / PLACES_PER_EXTRA_NODE
        };
        stride.min(plan.heuristics.most_stride)
    }

    /// Visits the neighbours of the nearest `stride` candidates. Returns how many candidates there were.
    #[inline(always)]
    fn expand(&mut self, plan: &WalkPlan, stride: usize) -> usize {
        let mut rows = [(&[][..], 0); MOST_STRIDE];
        let mut expanded = 0;
        let depth_limit = self.patience.depth_limit() + self.beam.rejected();
        for position in self.beam.unexpanded().take(stride).take_while(|&position| position < depth_limit) {
            self.depth = position;
            let node = self.beam.expand(position);
            rows[expanded] = (plan.graph.row(node, self.layer), node);
            expanded += 1;
        }
        match plan.confined_to {
            None => self.visited.visit_rows(&rows[..expanded]),
            Some(inside) => expanded += self.bridges.cross(plan.graph, inside, &rows[..expanded], &mut self.visited),
        }
        expanded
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

    /// Searches layer 0 afresh under a plan that is now confined: from `starts`, and from what the beam has reached.
    pub fn confine(&mut self, plan: &WalkPlan, starts: &[u32]) {
        self.nodes.clear();
        self.nodes.extend(self.beam.nearest().map(|(node, _)| node).filter(|node| !starts.contains(node)));
        self.nodes.extend_from_slice(starts);
        self.seed(plan);
    }

    /// Empties the beam and leaves `self.nodes` to be scored in the next step.
    fn seed(&mut self, plan: &WalkPlan) {
        self.beam.reset(plan.on(self.layer).0);
        self.depth = 0;
        self.patience = plan.patience.unwrap_or(Patience::endless(plan.width.most));
        self.visited.clear();
        if plan.confined_to.is_some() {
            self.bridges.reset(plan.graph.slots(), plan.width.most);
        }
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
