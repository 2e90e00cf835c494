//! Checks and measures of a whole graph.

use super::links::{Graph, MAX_LEVEL, MAX_OUTLIERS};
use super::tree::NO_PARENT;
use crate::base::{Result, require_memory, verify};
use crate::memory::NodeSet;

impl Graph {
    /// Checks what walking and writing rely on not to panic or loop: every number names a node of its layer,
    /// and parents lead to a root.
    pub fn verify_bounds(&self) -> Result<()> {
        let slots = self.slots() as u32;
        let within = |nodes: &[u32]| nodes.iter().copied().max().is_none_or(|most| most < slots);
        verify!(within(self.base.all()) && within(self.root.as_slice()), "a link leads to no node");
        verify!(within(&self.outliers) && self.outliers.len() <= MAX_OUTLIERS, "its outliers are wrong");
        verify!(self.upper.len() <= MAX_LEVEL, "it has too many layers");
        for (at, layer) in self.upper.iter().enumerate() {
            let nested = at == 0 || layer.nodes.iter().all(|&node| self.upper[at - 1].contains(node));
            let distinct = !layer.nodes.is_empty() && !layer.has_repeats();
            verify!(within(&layer.nodes) && nested && distinct, "layer {} holds the wrong nodes", at + 1);
            verify!(layer.rows.iter().all(|&link| layer.contains(link)), "a link leaves layer {}", at + 1);
            verify!(layer.nodes.iter().all(|&node| !self.links(node, at + 1).contains(&node)), "a row has a gap");
        }
        verify!(self.tree.parents.iter().all(|&parent| parent < slots || parent == NO_PARENT), "a parent is no node");
        // Each node is stamped with the climb that first met it, so meeting this climb's stamp means a cycle.
        require_memory(self.slots() * size_of::<u32>())?;
        let mut climbs = vec![NO_PARENT; self.slots()];
        for start in 0..slots {
            let mut at = Some(start);
            while let Some(node) = at.filter(|&node| climbs[node as usize] == NO_PARENT) {
                climbs[node as usize] = start;
                at = self.tree.parent(node);
            }
            verify!(at.is_none_or(|node| climbs[node as usize] != start), "parents form a cycle");
        }
        Ok(())
    }

    /// Checks every invariant. With `spanning`, that includes that each of the `live` nodes is reachable.
    pub fn verify(&self, live: &NodeSet, spanning: bool) -> Result<()> {
        self.verify_bounds()?;
        for node in live.iter().chain(self.removed.iter()) {
            for layer in 0..=self.level(node) {
                let mut links = self.links(node, layer).to_vec();
                let known =
                    links.iter().all(|&link| link != node && (live.contains(link) || self.removed.contains(link)));
                links.sort_unstable();
                verify!(known && links.is_sorted_by(|a, b| a < b), "node {node} has a bad link on layer {layer}");
            }
        }
        verify!(self.root.map_or(live.is_empty(), |root| live.contains(root)), "it has no entry point");
        if spanning {
            for node in live.iter().filter(|&node| Some(node) != self.root) {
                let tied = self.tree.parent(node).is_some_and(|parent| {
                    live.contains(parent) && self.row(node, 0).contains(&parent) && self.row(parent, 0).contains(&node)
                });
                verify!(tied, "node {node} is not tied to a parent");
            }
            let unreachable = self.unreachable(live);
            verify!(unreachable == 0, "{unreachable} vectors cannot be reached");
        }
        Ok(())
    }

    /// How many `live` nodes no path on layer 0 leads to from the entry point.
    pub fn unreachable(&self, live: &NodeSet) -> usize {
        let mut frontier = self.entry_points(0, 0).1.to_vec();
        // Should the entry point be removed, a walk reaches the tree through its links or falls back to a scan.
        frontier.extend(self.root.filter(|_| frontier.iter().all(|&entry| !live.contains(entry))));
        let mut reached: NodeSet = frontier.iter().copied().collect();
        while let Some(node) = frontier.pop() {
            frontier.extend(self.links(node, 0).iter().filter(|&&link| reached.insert(link)));
        }
        live.iter().filter(|&node| !reached.contains(node)).count()
    }

    /// How many parts the `live` nodes fall into on layer 0, taking links as two-way.
    pub fn components(&self, live: &NodeSet) -> usize {
        let mut leaders: Vec<u32> = (0..self.slots() as u32).collect();
        fn leader(leaders: &mut [u32], mut node: u32) -> u32 {
            while leaders[node as usize] != node {
                leaders[node as usize] = leaders[leaders[node as usize] as usize];
                node = leaders[node as usize];
            }
            node
        }
        for node in live.iter() {
            for &link in self.links(node, 0).iter().filter(|&&link| live.contains(link)) {
                let a = leader(&mut leaders, node);
                let b = leader(&mut leaders, link);
                leaders[a.max(b) as usize] = a.min(b);
            }
        }
        live.iter().filter(|&node| leaders[node as usize] == node).count()
    }
}
