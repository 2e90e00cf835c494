//! Tying a round's nodes into the spanning tree.

use hashbrown::HashMap;

use super::linker::Linker;
use super::space::Space;
use crate::graph::NewNode;

impl<S: Space> Linker<'_, S> {
    /// Gives each node the first of its `nearest` that has room for a child as its parent, and links it to that.
    pub(super) fn choose_parents(&self, nodes: &mut [NewNode], nearest: &[Vec<u32>]) {
        let graph = self.graph;
        let mut new_children = HashMap::<u32, usize>::with_capacity(nodes.len());
        // The latest node has no children yet, so it can always be a parent.
        let mut latest = None;
        for (new, nearest) in nodes.iter_mut().zip(nearest) {
            let has_room =
                |node: &&u32| graph.tree.children(**node) + new_children.get(*node).unwrap_or(&0) < graph.m();
            let below_nearest = || nearest.first().copied().or(graph.root).map(|node| graph.room_below(node));
            new.parent = nearest.iter().find(has_room).copied().or(latest).or_else(below_nearest);
            if let Some(parent) = new.parent {
                *new_children.entry(parent).or_default() += 1;
                if !new.links[0].contains(&parent) {
                    new.links[0].push(parent);
                }
            }
            latest = Some(new.node);
        }
    }
}
