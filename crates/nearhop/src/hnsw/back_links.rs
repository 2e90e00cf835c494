//! The last step of insertion: each node that was chosen links back, and prunes its row if that overflows.

use hashbrown::HashMap;

use super::linker::Linker;
use super::space::Space;
use crate::base::{Buckets, Workers};
use crate::graph::{Graph, NewNode, Relinks, add_tree_link};

/// About the most links that a thread makes at a time. Rows are dealt out to those tasks so many together.
const TASK_LINKS: usize = 256;
const ROWS_TOGETHER: usize = 8;
/// The new nodes whose links a thread deals out at a time.
const DEALT_NODES: usize = 512;
/// How far ahead rows are fetched.
const ROWS_AHEAD: usize = 4;

impl<S: Space> Linker<'_, S> {
    /// The rows that change when every link of the round's `nodes` is made both ways.
    pub(super) fn link_back(&self, workers: &Workers, nodes: &[NewNode]) -> Vec<Relinks> {
        let tasks = (nodes.len() * self.graph.m()).div_ceil(TASK_LINKS).next_power_of_two();
        let dealt = workers.map(nodes.chunks(DEALT_NODES).enumerate(), |(part, nodes)| {
            let mut links = Vec::with_capacity(nodes.len() * self.graph.m());
            for (source, new) in (part * DEALT_NODES..).zip(nodes) {
                for (layer, targets) in new.links.iter().enumerate() {
                    links.extend(targets.iter().map(|&target| BackLink::new(layer, target, source)));
                }
            }
            let task = |link: BackLink| (link.row().1 as usize / ROWS_TOGETHER) & (tasks - 1);
            Buckets::new(tasks, links.iter().map(|&link| (task(link), link)))
        });
        let round = Round { graph: self.graph, nodes, by_node: nodes.iter().map(|new| (new.node, new)).collect() };
        workers.map(0..tasks, |task| {
            let mut back_links = dealt.iter().map(|part| part.get(task)).collect::<Vec<_>>().concat();
            back_links.sort_unstable();
            self.extend_rows(&round, &back_links.chunk_by(|a, b| a.row() == b.row()).collect::<Vec<_>>())
        })
    }

    fn extend_rows(&self, round: &Round, rows: &[&[BackLink]]) -> Relinks {
        let mut selector = self.selector();
        let mut relinks = Relinks::with_room(rows.len(), self.graph.capacity(0));
        let mut links = Vec::new();
        for (at, back_links) in rows.iter().enumerate() {
            if let Some((0, ahead)) = rows.get(at + ROWS_AHEAD).map(|ahead| ahead[0].row()) {
                self.graph.prefetch(ahead, 0);
            }
            let (layer, node) = back_links[0].row();
            let sources = back_links.iter().map(|link| &round.nodes[link.source()]);
            let has_dense_source = sources.clone().any(|source| source.dense);
            if layer == 0 && has_dense_source {
                relinks.dense.push(node);
            }
            links.clear();
            links.extend_from_slice(round.links(node, layer));
            links.extend(sources.map(|source| source.node));

            let capacity = self.graph.capacity(layer);
            if links.len() <= capacity {
                relinks.push(node, layer, &links);
                continue;
            }
            let limit = capacity - capacity / self.heuristics.places_per_spare;
            let mut pruned = selector.reselect(node, &links, limit, has_dense_source || round.is_dense(node));
            if layer == 0 {
                round.restore_tree_links(node, &links, &mut pruned);
            }
            relinks.push(node, layer, &pruned);
        }
        relinks
    }
}

/// The graph as it will be once a round's own rows are written.
struct Round<'a> {
    graph: &'a Graph,
    nodes: &'a [NewNode],
    by_node: HashMap<u32, &'a NewNode>,
}

impl Round<'_> {
    fn links(&self, node: u32, layer: usize) -> &[u32] {
        self.by_node.get(&node).map_or_else(|| self.graph.links(node, layer), |new| &new.links[layer])
    }

    fn is_dense(&self, node: u32) -> bool {
        self.by_node.get(&node).map_or_else(|| self.graph.dense.contains(node), |new| new.dense)
    }

    fn parent(&self, node: u32) -> Option<u32> {
        self.graph.tree.parent(node).or_else(|| self.by_node.get(&node)?.parent)
    }

    /// Puts back into a node's `pruned` row those of its `links` that are the tree's.
    fn restore_tree_links(&self, node: u32, links: &[u32], pruned: &mut Vec<u32>) {
        let parent = self.parent(node);
        let is_tree_link = |link| parent == Some(link) || self.parent(link) == Some(node);
        for &link in links {
            if !pruned.contains(&link) && is_tree_link(link) {
                add_tree_link(pruned, link, self.graph.capacity(0), is_tree_link);
            }
        }
    }
}

/// A link to be made from a target to a node of the round. It is one integer, which sorts by the target's row.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct BackLink(u64);

impl BackLink {
    const SOURCE_BITS: u32 = 24;
    const LAYER_SHIFT: u32 = Self::SOURCE_BITS + u32::BITS;

    fn new(layer: usize, target: u32, source: usize) -> Self {
        Self((layer as u64) << Self::LAYER_SHIFT | u64::from(target) << Self::SOURCE_BITS | source as u64)
    }

    /// The layer and the target.
    fn row(self) -> (usize, u32) {
        ((self.0 >> Self::LAYER_SHIFT) as usize, (self.0 >> Self::SOURCE_BITS) as u32)
    }

    fn source(self) -> usize {
        self.0 as usize & ((1 << Self::SOURCE_BITS) - 1)
    }
}
