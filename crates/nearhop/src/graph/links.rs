//! The rows of links on every layer.

use super::layer::Layer;
use super::tree::Tree;
use crate::base::{Result, require_memory};
use crate::memory::{Fetcher, NodeSet, Rows, prefetch};

/// More make it surer that outliers find each other, and slower.
pub const MAX_OUTLIERS: usize = 256;

/// The highest layer.
pub const MAX_LEVEL: usize = 31;

/// A row lists a node's links and is padded with the node's own number, which a walk has always visited.
pub struct Graph {
    /// Layer 0: a row of `2m` for every slot.
    pub base: Rows<u32>,
    /// Layers 1 and up, none of them empty.
    pub upper: Vec<Layer>,
    /// The root of the tree, and the entry point while there is no upper layer.
    pub root: Option<u32>,
    pub tree: Tree,
    /// Removed nodes that links may still lead to. They route, but are never answers or new links.
    pub removed: NodeSet,
    /// Nodes whose neighbours are too close together for codes to tell apart.
    pub dense: NodeSet,
    /// Some of the nodes that are unlike all the rest. No walk leads from the rest to these, or from one of them to
    /// the next, so walks for other such vectors start from them too.
    pub outliers: Vec<u32>,
}

impl Graph {
    pub fn new(m: usize) -> Self {
        Self {
            base: Rows::new(2 * m),
            upper: Vec::new(),
            root: None,
            tree: Tree::default(),
            removed: NodeSet::default(),
            dense: NodeSet::default(),
            outliers: Vec::new(),
        }
    }

    pub fn m(&self) -> usize {
        self.base.width() / 2
    }

    /// Nodes are numbered below this. Some slots may be free.
    pub fn slots(&self) -> usize {
        self.tree.parents.len()
    }

    /// The most links that a node holds on a layer.
    pub fn capacity(&self, layer: usize) -> usize {
        if layer == 0 { self.base.width() } else { self.m() }
    }

    /// The highest layer that holds the node.
    pub fn level(&self, node: u32) -> usize {
        self.upper.iter().take_while(|layer| layer.contains(node)).count()
    }

    #[inline(always)]
    pub fn row(&self, node: u32, layer: usize) -> &[u32] {
        if layer == 0 { self.base.row(node) } else { self.upper[layer - 1].row(node) }
    }

    #[inline(always)]
    pub fn prefetch(&self, node: u32, layer: usize) {
        match layer {
            0 => Fetcher::new(self.base.all(), self.base.width(), usize::MAX).fetch(node),
            _ => prefetch(self.row(node, layer)),
        }
    }

    pub fn links(&self, node: u32, layer: usize) -> &[u32] {
        let row = self.row(node, layer);
        &row[..row.iter().filter(|&&link| link != node).count()]
    }

    /// It does nothing on a layer that lacks the node.
    pub(super) fn set_links(&mut self, node: u32, layer: usize, links: &[u32]) {
        let row = match layer.checked_sub(1) {
            None => self.base.row_mut(node),
            Some(upper) => self.upper.get_mut(upper).map(|layer| layer.row_mut(node)).unwrap_or_default(),
        };
        fill_row(row, node, links);
    }

    /// The layer on which a walk starts, at or above `level` if the graph is that tall, and the nodes it starts from:
    /// all of the lowest layer that has at most `most`, or else the entry point alone.
    pub fn entry_points(&self, level: usize, most: usize) -> (usize, &[u32]) {
        let mut above = self.upper.iter().enumerate().skip(level.saturating_sub(1));
        match (above.find(|(_, layer)| layer.nodes.len() <= most), self.upper.last()) {
            (Some((at, layer)), _) => (at + 1, &layer.nodes),
            (None, Some(top)) => (self.upper.len(), &top.nodes[..1]),
            (None, None) => (0, self.root.as_slice()),
        }
    }

    /// Gets the memory for nodes below `slots`.
    pub fn reserve(&mut self, slots: usize) -> Result<()> {
        self.base.reserve(slots)?;
        self.tree.reserve(slots)
    }

    /// Adds unlinked slots until there are `slots`.
    pub(super) fn grow(&mut self, slots: usize) -> Result<()> {
        self.reserve(slots)?;
        self.base.grow(slots)?;
        for node in self.slots()..slots {
            self.set_links(node as u32, 0, &[]);
        }
        self.tree.grow(slots);
        Ok(())
    }

    /// Puts a node on every layer up to `level`. A node above all others becomes the entry point.
    pub(super) fn raise(&mut self, node: u32, level: usize) {
        let m = self.m();
        self.upper.resize_with(self.upper.len().max(level), || Layer::new(m));
        self.upper[..level].iter_mut().for_each(|layer| layer.insert(node));
    }

    /// Keeps the latest, since a new kind of vector has no other way in.
    pub(super) fn note_outlier(&mut self, node: u32) {
        if self.outliers.len() == MAX_OUTLIERS {
            self.outliers.remove(0);
        }
        self.outliers.push(node);
    }

    /// Frees the slots of removed nodes that no link leads to any more.
    pub(super) fn release(&mut self, nodes: &[u32]) {
        for &node in nodes {
            self.set_links(node, 0, &[]);
            self.upper.iter_mut().for_each(|layer| layer.remove(node));
            self.removed.remove(node);
            self.dense.remove(node);
        }
        self.upper.retain(|layer| !layer.nodes.is_empty());
    }

    /// The same graph with room for `m` links per layer.
    pub fn widened(&self, m: usize) -> Result<Graph> {
        require_memory(self.bytes() - self.base.bytes())?;
        let tree = self.tree.clone();
        let removed = self.removed.clone();
        let dense = self.dense.clone();
        let base = Rows::zeroed(2 * m, self.slots())?;
        let mut wide =
            Graph { base, upper: Vec::new(), root: self.root, tree, removed, dense, outliers: self.outliers.clone() };
        for node in 0..self.slots() as u32 {
            let level = self.level(node);
            wide.raise(node, level);
            (0..=level).for_each(|layer| wide.set_links(node, layer, self.links(node, layer)));
        }
        Ok(wide)
    }

    pub fn bytes(&self) -> usize {
        self.base.bytes() + self.slots() * Tree::NODE_BYTES + self.upper.iter().map(Layer::bytes).sum::<usize>()
    }

    /// What [`Self::bytes`] comes to for `nodes` nodes.
    pub fn expected_bytes(nodes: usize, m: usize) -> usize {
        nodes
            .saturating_mul(8 * m + Tree::NODE_BYTES)
            .saturating_add((nodes / (m - 1)).saturating_mul(Layer::node_bytes(m)))
    }
}

/// Writes a node's links, if they fit, and pads them.
pub(super) fn fill_row(row: &mut [u32], node: u32, links: &[u32]) {
    if let Some((linked, rest)) = row.split_at_mut_checked(links.len()) {
        linked.copy_from_slice(links);
        rest.fill(node);
    }
}
