//! The one rule that chooses links (algorithm 4 of the paper), for insertion, pruning and repair.

use super::Space;
use crate::graph::Graph;
use crate::{Rule, simd};

/// The tuned rule drops a candidate only if a link is this much closer to it, in squared distance, than the node is.
/// More gives denser graphs, which reach high recall sooner and low recall later.
const SLACK: f32 = 1.1;
/// A link that would cover this share of the candidates lies at the centre of the data, not on the way to them...
const HUB_SHARE: f32 = 0.85;
/// ...so it covers only those that are this much closer to it.
const HUB_SLACK: f32 = 2.0;

/// Chooses links, keeping its buffers from one node to the next.
pub struct Selector<'a, S: Space> {
    space: &'a S,
    rule: Rule,
    probe: S::Probe,
    /// The candidates, nearest first, and their distances from the node.
    nodes: Vec<u32>,
    distances: Vec<f32>,
    between: Vec<f32>,
    covered: Vec<u64>,
    ranking: Vec<u64>,
}

impl<'a, S: Space> Selector<'a, S> {
    pub fn new(space: &'a S, rule: Rule) -> Self {
        let (probe, nodes, distances, between, covered, ranking) = Default::default();
        Self { space, rule, probe, nodes, distances, between, covered, ranking }
    }

    /// Up to `limit` links among `candidates`, which come nearest first.
    pub fn select(&mut self, candidates: impl Iterator<Item = (u32, f32)>, limit: usize, exact: bool) -> Vec<u32> {
        self.nodes.clear();
        self.distances.clear();
        for (node, distance) in candidates {
            self.nodes.push(node);
            // Above zero, so that a link covers its own twins.
            self.distances.push(distance.max(f32::MIN_POSITIVE));
        }
        let (offered, mut kept) = (self.nodes.len(), 0);
        while self.rule != Rule::Nearest && kept + 1 < limit.min(self.nodes.len()) {
            kept += 1;
            self.drop_covered(kept, offered, exact);
        }
        self.nodes[..limit.min(self.nodes.len())].to_vec()
    }

    /// Up to `limit` links for `node` among `candidates`, which come in any order.
    pub fn reselect(&mut self, node: u32, candidates: &[u32], limit: usize, exact: bool) -> Vec<u32> {
        self.space.aim(&mut self.probe, node, exact);
        self.space.prefetch(&self.probe, candidates);
        self.space.score(&mut self.probe, candidates, &mut self.between);
        // Non-negative floats order as their bits do.
        let rank =
            |(&node, distance): (&u32, &f32)| u64::from(distance.max(0.0).abs().to_bits()) << 32 | u64::from(node);
        let mut ranking = std::mem::take(&mut self.ranking);
        ranking.clear();
        ranking.extend(candidates.iter().zip(&self.between).map(rank));
        ranking.sort_unstable();
        let links =
            self.select(ranking.iter().map(|&rank| (rank as u32, f32::from_bits((rank >> 32) as u32))), limit, exact);
        self.ranking = ranking;
        links
    }

    /// Drops the candidates after the first `kept` that are closer to the last of those than to the node.
    fn drop_covered(&mut self, kept: usize, offered: usize, exact: bool) {
        self.space.aim(&mut self.probe, self.nodes[kept - 1], exact);
        self.space.score(&mut self.probe, &self.nodes[kept..], &mut self.between);
        let mut cover = |slack| simd::compare(&self.between, slack, &self.distances[kept..], &mut self.covered);
        if self.rule == Rule::Diverse {
            cover(1.0);
        } else if cover(SLACK) as f32 > HUB_SHARE * offered as f32 {
            cover(HUB_SLACK);
        }
        let (mut end, len) = (kept, self.nodes.len());
        for (word, covered) in self.covered.iter().enumerate() {
            for at in simd::ones(!covered).map(|bit| kept + 64 * word + bit).take_while(|&at| at < len) {
                (self.nodes[end], self.distances[end]) = (self.nodes[at], self.distances[at]);
                end += 1;
            }
        }
        self.nodes.truncate(end);
        self.distances.truncate(end);
    }
}

/// New rows, worked out while searches go on, to be written in one short step.
#[derive(Default)]
pub struct Relinks {
    /// Each row's node, layer, and end in `links`.
    rows: Vec<(u32, usize, usize)>,
    links: Vec<u32>,
    pub(super) tight: Vec<u32>,
}

impl Relinks {
    pub(super) fn push(&mut self, node: u32, layer: usize, links: &[u32]) {
        self.links.extend_from_slice(links);
        self.rows.push((node, layer, self.links.len()));
    }

    pub fn apply(&self, graph: &mut Graph) {
        let mut start = 0;
        for (at, &(node, layer, end)) in self.rows.iter().enumerate() {
            if let Some(&(ahead, 0, _)) = self.rows.get(at + 8) {
                graph.prefetch(ahead, 0);
            }
            graph.set_links(node, layer, &self.links[start..end]);
            start = end;
        }
        for &node in &self.tight {
            graph.tight.insert(node);
        }
    }
}
