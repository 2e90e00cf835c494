//! The part of the graph that a filter admits, for walks that cannot reach it from where their query lies.

use fixedbitset::FixedBitSet;

use crate::filter::Selection;
use crate::state::State;

/// More make it surer that a walk starts near its answer, and each must be scored.
const STARTS: usize = 256;
/// A walk can keep to the admitted nodes if at least this share of their links stay among them, by a few samples.
const LEAST_COHESION: f32 = 0.15;
const SAMPLES: usize = 16;

pub struct Region {
    pub nodes: FixedBitSet,
    /// Some of them, from all over it.
    pub starts: Vec<u32>,
}

impl Region {
    /// None if the admitted nodes, which are about this `share` of all, do not hang together.
    pub fn new(state: &State, selection: &Selection, share: f32) -> Option<Self> {
        let graph = &state.graph;
        let nodes = selection.node_bits();
        let is_inside = |node: &&u32| nodes.contains(**node as usize);
        // An upper layer is a random sample whose codes are often in cache.
        let layer = graph.upper.iter().rfind(|layer| share * layer.nodes.len() as f32 >= STARTS as f32);
        let candidates = &layer.or(graph.upper.first())?.nodes;
        let step = (share * candidates.len() as f32) as usize / STARTS;
        let starts: Vec<u32> = candidates.iter().step_by(step.max(1)).filter(is_inside).copied().collect();
        let links = || starts.iter().take(SAMPLES).flat_map(|&node| graph.links(node, 0));
        let hangs_together = links().filter(is_inside).count() as f32 > LEAST_COHESION * links().count() as f32;
        hangs_together.then_some(Self { nodes, starts })
    }
}
