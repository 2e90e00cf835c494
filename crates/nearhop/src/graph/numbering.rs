//! Numbering the live nodes afresh, in order and without gaps.

use super::layer::Layer;
use super::links::Graph;
use super::tree::{NO_PARENT, Tree};
use crate::base::{Result, require_memory};
use crate::memory::NodeSet;

pub struct Numbering {
    /// The old number of each node...
    pub old: Vec<u32>,
    /// ...and the new one of each slot.
    new: Vec<u32>,
}

impl Numbering {
    /// For a graph with no removed node left in it.
    pub fn new(graph: &Graph, live: &NodeSet) -> Result<Self> {
        require_memory((graph.slots() + live.len()) * size_of::<u32>())?;
        let old = live.to_vec();
        let mut new = vec![0; graph.slots()];
        old.iter().zip(0..).for_each(|(&node, number)| new[node as usize] = number);
        Ok(Self { old, new })
    }

    /// Leaves every slot its number, whether it is in use or not.
    pub fn unchanged(graph: &Graph) -> Result<Self> {
        require_memory(2 * graph.slots() * size_of::<u32>())?;
        let old: Vec<u32> = (0..graph.slots() as u32).collect();
        Ok(Self { new: old.clone(), old })
    }

    pub fn of(&self, node: u32) -> u32 {
        self.new[node as usize]
    }

    pub fn of_all(&self, nodes: &[u32]) -> Vec<u32> {
        nodes.iter().map(|&node| self.of(node)).collect()
    }

    /// Each node's parent, or [`NO_PARENT`].
    pub fn parents(&self, tree: &Tree) -> impl Iterator<Item = u32> {
        self.old.iter().map(|&node| tree.parent(node).map_or(NO_PARENT, |parent| self.of(parent)))
    }

    /// The graph under the new numbers, in no more memory than it needs.
    pub fn renumber(&self, graph: &Graph) -> Result<Graph> {
        let mut base = graph.base.select(&self.old)?;
        base.all_mut().iter_mut().for_each(|link| *link = self.of(*link));
        require_memory(Graph::expected_bytes(self.old.len(), graph.m()) - base.bytes())?;
        let layer = |layer: &Layer| Layer::from_rows(graph.m(), self.of_all(&layer.nodes), self.of_all(&layer.rows));
        Ok(Graph {
            base,
            upper: graph.upper.iter().map(layer).collect(),
            root: graph.root.map(|root| self.of(root)),
            tree: Tree::from_parents(self.parents(&graph.tree).collect()),
            removed: NodeSet::default(),
            dense: graph.dense.iter().map(|node| self.of(node)).collect(),
            outliers: self.of_all(&graph.outliers),
        })
    }
}
