//! Every choice in which the engine departs from the paper, as a value. Only here is a [`Design`] read for them.

use crate::base::{Design, Rule};
use crate::graph::MAX_LEVEL;

#[derive(Clone, Copy)]
pub struct Heuristics {
    /// None links each node to its nearest candidates.
    pub diversity: Option<Diversity>,
    /// A row that overflows is pruned until one place in this many is free, so that the next few links cost no pruning.
    pub places_per_spare: usize,
    /// Whether nodes are tied into the tree that keeps them all reachable.
    pub spanning_tree: bool,
    /// The highest layer.
    pub most_level: usize,
    /// A walk starts by scoring every node of the lowest layer that has at most this many.
    /// More cost time; fewer leave small, far clusters without a way in.
    pub most_entry_points: usize,
    /// The most nodes that a walk expands in a step.
    pub most_stride: usize,
    /// Whether their neighbours are scored in that same step, and not fetched for the next.
    pub scores_at_once: bool,
    /// Whether an insertion ends its search once its nearest candidates have settled.
    pub stops_early: bool,
}

/// When a link that a node has chosen covers a candidate, which then needs no link of its own.
#[derive(Clone, Copy)]
pub struct Diversity {
    /// The link must be this much closer to it, in squared distance, than the node is.
    /// More gives denser graphs, which reach high recall sooner and low recall later.
    pub slack: f32,
    /// The same for a link that would cover most candidates. It lies at the centre of the data, not on the way to them.
    pub hub_slack: f32,
    /// Candidates within this share of the way from the nearest to the farthest are near copies of the node.
    pub near_copy: f32,
}

/// Bounds the buffers of a step.
pub const MOST_STRIDE: usize = 6;
/// Vectors this short mostly stay in cache, so a walk gains nothing by running ahead of its scores.
const SHORT_DIMS: usize = 8;

impl Heuristics {
    const TUNED: Self = Self {
        diversity: Some(Diversity { slack: 1.1, hub_slack: 2.0, near_copy: 0.2 }),
        places_per_spare: 7,
        spanning_tree: true,
        most_level: MAX_LEVEL,
        most_entry_points: 256,
        most_stride: MOST_STRIDE,
        scores_at_once: false,
        stops_early: true,
    };

    const PAPER: Self = Self {
        diversity: Some(Diversity { slack: 1.0, hub_slack: 1.0, near_copy: 0.0 }),
        places_per_spare: usize::MAX,
        spanning_tree: false,
        most_level: MAX_LEVEL,
        most_entry_points: 0,
        most_stride: 1,
        scores_at_once: true,
        stops_early: false,
    };

    pub fn new(design: Design, dim: usize) -> Self {
        let heuristics = match design.rule {
            Rule::Tuned if dim <= SHORT_DIMS => Self { scores_at_once: true, most_stride: 4, ..Self::TUNED },
            Rule::Tuned => Self::TUNED,
            Rule::Diverse => Self::PAPER,
            Rule::Nearest => Self { diversity: None, ..Self::PAPER },
        };
        if design.single_layer { Self { most_level: 0, ..heuristics } } else { heuristics }
    }
}
