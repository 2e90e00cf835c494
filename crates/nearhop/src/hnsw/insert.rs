//! Insertion (algorithm 1 of the paper), for a round of nodes at a time.
//!
//! 1. [`Linker::search`]: each newcomer walks the unchanged graph and chooses its links.
//! 2. [`NewNode::place`]: their rows are written.
//! 3. [`Linker::link_back`]: each node that was chosen takes the links back to them, and prunes if it overflows.
//!
//! Steps 1 and 3 only read, so they run on all threads and beside searches, and no result depends on timing.

use std::borrow::Cow;
use std::ops::Range;

use rand::Rng;

use super::beam::{Beam, Width};
use super::relinks::Relinks;
use super::select::Selector;
use super::space::Space;
use super::walk::{OwnNode, WalkPlan, interleave};
use crate::base::{Result, Rule, Workers};
use crate::graph::{Graph, MAX_LEVEL};

/// How many of its nearest nodes a newcomer tries as its parent.
const PARENTS_TRIED: usize = 64;

/// The tuned rule prunes a row until one place in this many is free, so that the next few links cost no pruning.
const SPARE_PARTS: usize = 7;

/// The paper's ⌊-ln(u) · mL⌋ with mL = 1 / ln M: each further layer has a chance of 1 in `m`.
pub fn draw_level(random: &mut impl Rng, m: usize) -> usize {
    (0..MAX_LEVEL).take_while(|_| random.random_ratio(1, m as u32)).count()
}

/// The settings of insertion, and the graph and distances that it reads.
pub struct Linker<'a, S> {
    pub graph: &'a Graph,
    pub space: &'a S,
    pub rule: Rule,
    pub ef: usize,
}

/// A node and the links that it has chosen.
pub struct NewNode {
    node: u32,
    /// A row for each of its layers.
    links: Vec<Vec<u32>>,
    nearest: Vec<u32>,
    dense: bool,
    outlier: bool,
}

impl<S: Space> Linker<'_, S> {
    /// Chooses links for `nodes`, which have the given `levels`.
    pub fn search(&self, workers: &Workers, nodes: &[u32], levels: &[usize]) -> Result<Vec<NewNode>> {
        let share = workers.task_size(nodes.len(), 4, 16);
        let tasks = (0..nodes.len()).step_by(share).map(|start| start..nodes.len().min(start + share));
        Ok(workers.try_map(tasks, |part| self.search_part(nodes, levels, part))?.into_iter().flatten().collect())
    }

    fn search_part(&self, nodes: &[u32], levels: &[usize], part: Range<usize>) -> Vec<NewNode> {
        let Self { graph, space, rule, ef } = *self;
        let present = |node| !graph.removed.contains(node);
        let admit = (!graph.removed.is_empty()).then_some(&present as _);
        let tuned = rule == Rule::Tuned;
        let plan = WalkPlan {
            graph,
            width: Width::fixed(ef),
            level: 0,
            upper_ef: 1,
            admit,
            tuned,
            stops_early: tuned,
            own: OwnNode::None,
            from_outliers: false,
        };
        let mut selector = Selector::new(space, rule);
        let mut candidates = Beam::default();
        let mut probes = space.probes(&nodes[part.clone()]);
        let mut new_nodes: Vec<_> = part.clone().map(|at| NewNode::new(nodes[at], levels[at])).collect();

        interleave(part.len(), |walk, job, first| {
            let at = part.start + job;
            let probe = &mut probes[job];
            let new_node = &mut new_nodes[job];
            let plan = WalkPlan { level: levels[at], from_outliers: new_node.outlier, ..plan };
            if first {
                walk.start(&plan, space, probe);
            }
            if walk.step(&plan, space, probe) {
                return true;
            }
            // No link leads to the earlier members of the round yet, so they are offered directly.
            let earlier = |layer| match layer {
                0 => Cow::Borrowed(&nodes[..at]),
                _ => (0..at).filter(|&other| levels[other] >= layer).map(|other| nodes[other]).collect(),
            };
            candidates.copy_from(&walk.beam);
            space.offer_all(probe, &earlier(walk.layer), admit, &mut candidates);
            if space.make_exact_if_coarse(probe, &candidates, graph.m()) {
                new_node.dense = true;
                new_node.outlier = space.is_outlier(probe);
                walk.restart_layer(&WalkPlan { from_outliers: new_node.outlier, ..plan });
                return true;
            }
            new_node.links[walk.layer] = selector.select(candidates.nearest(), graph.m(), new_node.dense);
            if walk.layer > 0 {
                walk.enter(&plan, walk.layer - 1);
                return true;
            }
            new_node.nearest = candidates.nearest().take(PARENTS_TRIED).map(|(node, _)| node).collect();
            for new_layer in graph.upper.len() + 1..=levels[at] {
                candidates.reset(Width::fixed(ef));
                space.offer_all(probe, &earlier(new_layer), None, &mut candidates);
                new_node.links[new_layer] = selector.select(candidates.nearest(), graph.m(), new_node.dense);
            }
            false
        });
        new_nodes
    }

    /// The rows that change when every link of the placed `new_nodes` is made both ways.
    pub fn link_back(&self, workers: &Workers, new_nodes: &[NewNode]) -> Vec<Relinks> {
        let mut back_links = Vec::new();
        for (source, NewNode { node, links, .. }) in new_nodes.iter().enumerate() {
            for layer in 0..links.len() {
                let targets = self.graph.links(*node, layer).iter();
                back_links.extend(targets.map(|&target| BackLink::new(layer, target, source)));
            }
        }
        back_links.sort_unstable();
        let by_row: Vec<_> = back_links.chunk_by(|a, b| a.row() == b.row()).collect();
        workers
            .map(by_row.chunks(workers.task_size(by_row.len(), 64, 512)), |rows| self.link_back_part(new_nodes, rows))
    }

    fn link_back_part(&self, new_nodes: &[NewNode], rows: &[&[BackLink]]) -> Relinks {
        let graph = self.graph;
        let mut selector = Selector::new(self.space, self.rule);
        let mut relinks = Relinks::default();
        let mut links = Vec::new();
        for (at, back_links) in rows.iter().enumerate() {
            if let Some((layer, ahead)) = rows.get(at + 4).map(|ahead| ahead[0].row()) {
                graph.prefetch(ahead, layer);
            }
            let (layer, node) = back_links[0].row();
            let sources = back_links.iter().map(|link| &new_nodes[link.source()]);
            links.clear();
            links.extend(graph.links(node, layer).iter().copied().chain(sources.clone().map(|source| source.node)));
            if layer == 0 && sources.clone().any(|source| source.dense) {
                relinks.dense.push(node);
            }
            if links.len() > graph.capacity(layer) {
                let exact = graph.dense.contains(node) || sources.clone().any(|source| source.dense);
                let spare = if self.rule == Rule::Tuned { graph.capacity(layer) / SPARE_PARTS } else { 0 };
                let mut pruned = selector.reselect(node, &links, graph.capacity(layer) - spare, exact);
                graph.keep_tree_links(node, layer, &links, &mut pruned);
                relinks.push(node, layer, &pruned);
            } else {
                relinks.push(node, layer, &links);
            }
        }
        relinks
    }
}

impl NewNode {
    fn new(node: u32, level: usize) -> Self {
        Self { node, links: vec![Vec::new(); level + 1], nearest: Vec::new(), dense: false, outlier: false }
    }

    /// Writes the rows of a round, and with `spanning` ties each node into the tree.
    pub fn place(round: &[NewNode], graph: &mut Graph, spanning: bool) {
        // The latest node has no children yet, so it can always be a parent.
        let mut latest = None;
        for NewNode { node, links, nearest, dense, outlier } in round {
            graph.raise(*node, links.len() - 1);
            links.iter().enumerate().for_each(|(layer, links)| graph.set_links(*node, layer, links));
            if *dense {
                graph.dense.insert(*node);
            }
            if *outlier {
                graph.note_outlier(*node);
            }
            match latest.or(nearest.first().copied()).or(graph.root) {
                None => graph.root = Some(*node),
                Some(otherwise) if spanning => graph.attach(*node, nearest, otherwise),
                Some(_) => {}
            }
            latest = Some(*node);
        }
    }
}

/// A link to be made from a target to a member of the round. These sort by the target's row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BackLink(u64);

impl BackLink {
    fn new(layer: usize, target: u32, source: usize) -> Self {
        Self((layer as u64) << 56 | u64::from(target) << 24 | source as u64)
    }

    fn row(self) -> (usize, u32) {
        ((self.0 >> 56) as usize, (self.0 >> 24) as u32)
    }

    fn source(self) -> usize {
        self.0 as usize & 0xff_ffff
    }
}
