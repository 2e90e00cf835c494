//! The one rule that chooses links (algorithm 4 of the paper), for insertion, pruning and repair.

use super::heuristics::Diversity;
use super::space::Space;
use crate::simd;

/// A link that would cover this share of the candidates is a hub.
const HUB_SHARE: f32 = 0.85;

/// Near copies of a node do not cover each other, and would take all its links. They leave the other candidates all but
/// one place in so many...
const PLACES_PER_NEAR_COPY: usize = 4;
/// ...or all but this many. In a few dimensions every good link is that near, and there are about so many.
const LEAST_NEAR_COPIES: usize = 6;

/// Candidates are taken up this many at a time, since the nearest often fill the row.
const WINDOW: usize = 72;

/// Chooses links, keeping its buffers from one node to the next.
pub struct Selector<'a, S: Space> {
    space: &'a S,
    diversity: Option<Diversity>,
    /// A probe and a slack for each link kept.
    kept: Vec<(S::Probe, f32)>,
    /// The links kept, then the candidates that none of them covers, with their distances from the node.
    nodes: Vec<u32>,
    distances: Vec<f32>,
    between: Vec<f32>,
    own: S::Probe,
    ranking: Vec<u64>,
}

impl<'a, S: Space> Selector<'a, S> {
    pub fn new(space: &'a S, diversity: Option<Diversity>) -> Self {
        Self {
            space,
            diversity,
            kept: Vec::new(),
            nodes: Vec::new(),
            distances: Vec::new(),
            between: Vec::new(),
            own: S::Probe::default(),
            ranking: Vec::new(),
        }
    }

    /// Up to `limit` links among `candidates`, which come nearest first.
    pub fn select(
        &mut self,
        mut candidates: impl DoubleEndedIterator<Item = (u32, f32)> + Clone,
        limit: usize,
        exact: bool,
    ) -> Vec<u32> {
        let Some(diversity) = self.diversity else { return candidates.take(limit).map(|(node, _)| node).collect() };
        self.kept.resize_with(self.kept.len().max(limit), Default::default);
        self.nodes.clear();
        self.distances.clear();
        let near_copy = near_copy_distance(diversity, candidates.clone());
        let others = candidates.clone().rev().take(limit).take_while(|one| one.1 >= near_copy).count();
        let most_near_copies = (limit - others).max(limit / PLACES_PER_NEAR_COPY).max(LEAST_NEAR_COPIES);
        let mut kept = 0;
        while kept < limit {
            for (node, distance) in candidates.by_ref().take(WINDOW) {
                self.nodes.push(node);
                // Above zero, so that a link covers its own twins.
                self.distances.push(distance.max(f32::MIN_POSITIVE));
            }
            let window = self.nodes.len() - kept;
            if window == 0 {
                break;
            }
            (0..kept).for_each(|link| self.drop_covered(diversity, link, kept, None));
            while kept < limit.min(self.nodes.len()) {
                if kept >= most_near_copies && self.distances[kept] < near_copy {
                    let end =
                        kept + self.distances[kept..].iter().take_while(|&&distance| distance < near_copy).count();
                    self.nodes.drain(kept..end);
                    self.distances.drain(kept..end);
                    continue;
                }
                kept += 1;
                if kept < limit {
                    self.space.point_at(&mut self.kept[kept - 1].0, self.nodes[kept - 1], exact);
                    self.drop_covered(diversity, kept - 1, kept, Some(window));
                }
            }
        }
        self.nodes[..kept].to_vec()
    }

    /// Up to `limit` links for `node` among `candidates`, which come in any order.
    pub fn reselect(&mut self, node: u32, candidates: &[u32], limit: usize, exact: bool) -> Vec<u32> {
        self.space.point_at(&mut self.own, node, exact);
        self.space.fetcher(&self.own).fetch_all(candidates);
        self.space.score(&mut self.own, candidates, &[], &mut self.between);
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

    /// Drops the candidates from position `first` on that are closer to a kept `link` than to the node.
    /// A new link's slack is settled on the `window` of candidates that it came with.
    fn drop_covered(&mut self, diversity: Diversity, link: usize, first: usize, window: Option<usize>) {
        let (probe, slack) = &mut self.kept[link];
        let nodes = &mut self.nodes[first..];
        let distances = &mut self.distances[first..];
        self.space.score(probe, nodes, &[], &mut self.between);
        if let Some(window) = window {
            let most = (HUB_SHARE * window as f32) as usize;
            let is_hub = nodes.len() > most && simd::count_less(&self.between, diversity.slack, distances) > most;
            *slack = if is_hub { diversity.hub_slack } else { diversity.slack };
        }
        let len = first + simd::drop_less(&self.between, *slack, distances, nodes);
        self.nodes.truncate(len);
        self.distances.truncate(len);
    }
}

/// The distance below which candidates are near copies of their node.
fn near_copy_distance(diversity: Diversity, mut candidates: impl DoubleEndedIterator<Item = (u32, f32)>) -> f32 {
    let ends = candidates.next().zip(candidates.next_back());
    ends.map_or(0.0, |((_, nearest), (_, farthest))| nearest + diversity.near_copy * (farthest - nearest))
}
