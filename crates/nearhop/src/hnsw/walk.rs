//! The one walk: greedy descent, then a beam search (algorithms 2 and 5 of the paper), cut into resumable steps.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use super::visited::Visited;
use super::{Admit, Beam, Space};
use crate::graph::Graph;

/// Nodes expanded per step, and one more for each `PLACES_PER_STRIDE` of the beam. More keep more reads in flight and
/// share each step's overhead, but waste work on nodes that soon leave the beam.
const STRIDE: RangeInclusive<usize> = 2..=6;
const PLACES_PER_STRIDE: usize = 64;
/// Walks that a thread steps in turn, so that one's reads overlap another's arithmetic.
const LANES: usize = 3;

/// What a walk is to do.
#[derive(Clone, Copy)]
pub struct Course<'a> {
    pub graph: &'a Graph,
    /// The beam on layers up to `level`. Above it the walk is greedy.
    pub ef: usize,
    pub level: usize,
    pub admit: Admit<'a>,
    /// Start from all of a small upper layer and expand several nodes at once. Otherwise walk just as the paper does.
    pub tuned: bool,
    /// A node that the walk treats as absent.
    pub hidden: Option<u32>,
}

impl<'a> Course<'a> {
    fn on(&self, layer: usize) -> (usize, Admit<'a>) {
        if layer > self.level { (1, None) } else { (self.ef, self.admit) }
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
    distances: Vec<f32>,
}

impl Walk {
    pub fn start<S: Space>(&mut self, course: &Course, space: &S, probe: &mut S::Probe) {
        let (layer, entrances) = course.graph.entrances(course.level, course.tuned);
        self.visited.reset(course.graph.slots(), course.ef);
        self.beam.reset(course.on(layer).0);
        (self.layer, self.scored, self.fetching) = (layer, 0, 0);
        if layer > course.level && course.hidden.is_none_or(|hidden| !entrances.contains(&hidden)) {
            self.beam.offer_all(space, probe, entrances, None);
            self.scored = entrances.len();
            // Having scored the whole layer, the walk has nothing left to find on it.
            self.enter(course, if entrances.len() > 1 { layer - 1 } else { layer });
        } else {
            self.seed(course, entrances);
        }
    }

    /// Does a little work. Returns false once the beam has settled on a layer at or below the course's level.
    #[inline]
    pub fn step<S: Space>(&mut self, course: &Course, space: &S, probe: &mut S::Probe) -> bool {
        let fetched = self.fetching..self.visited.order().len();
        let stride = match course.tuned {
            true => (STRIDE.start() + course.ef / PLACES_PER_STRIDE).min(*STRIDE.end()),
            false => usize::from(fetched.is_empty()),
        };
        let (mut rows, mut expanded) = ([(&[][..], 0); *STRIDE.end()], 0);
        for position in self.beam.unexpanded().take(stride) {
            let node = self.beam.expand(position);
            rows[expanded] = (course.graph.row(node, self.layer), node);
            expanded += 1;
        }
        self.visited.visit_rows(&rows[..expanded]);
        self.fetching = fetched.end;
        let (nodes, upcoming) = self.visited.order()[fetched.start..].split_at(fetched.len());

        if !nodes.is_empty() {
            space.score(probe, nodes, upcoming, &mut self.distances);
            self.beam.offer(nodes, &self.distances, course.on(self.layer).1);
            self.scored += nodes.len();
        } else if expanded > 0 {
            space.fetcher(probe).fetch_all(upcoming);
        } else {
            if self.layer <= course.level {
                return false;
            }
            self.enter(course, self.layer - 1);
        }
        for position in self.beam.unexpanded().take(stride.max(1)) {
            course.graph.prefetch(self.beam.node(position), self.layer);
        }
        true
    }

    /// Moves to a layer, which the beam seeds.
    pub fn enter(&mut self, course: &Course, layer: usize) {
        let (nodes, distances): (Vec<_>, Vec<_>) = self.beam.entries().unzip();
        self.layer = layer;
        self.seed(course, &nodes);
        if self.visited.order()[self.fetching..] == nodes {
            self.fetching = self.visited.order().len();
            self.beam.offer(&nodes, &distances, course.on(layer).1);
        }
    }

    /// Searches the current layer afresh from the beam's nodes, after the probe's distances have changed.
    pub fn again(&mut self, course: &Course) {
        let nodes: Vec<_> = self.beam.entries().map(|(node, _)| node).collect();
        self.seed(course, &nodes);
    }

    /// Empties the beam and leaves `nodes` to be scored in the next step.
    fn seed(&mut self, course: &Course, nodes: &[u32]) {
        self.beam.reset(course.on(self.layer).0);
        self.visited.clear();
        self.visited.visit(course.hidden.as_slice());
        self.fetching = self.visited.order().len();
        self.visited.visit(nodes);
    }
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
    let (mut running, mut waiting) = ([None; LANES], 0..jobs);
    while !waiting.is_empty() || running.iter().any(Option::is_some) {
        for (walk, job) in walks.iter_mut().zip(&mut running) {
            let first = job.is_none();
            *job = job.or_else(|| waiting.next()).filter(|&job| advance(walk, job, first));
        }
    }
    SPARE.set(walks);
}
