//! Tying a round's nodes into the spanning tree.

use hashbrown::HashMap;

use super::beam::Beam;
use super::linker::Linker;
use super::space::Space;
use crate::graph::{Graph, NewNode};

/// How many nodes a new one tries as its parent.
const TRIED: usize = 12;

/// The nodes nearest to a new one that have room for children before its round, each with how much.
#[derive(Clone, Copy, Default)]
pub struct Parents {
    nearest: Option<u32>,
    with_room: [(u32, u16); TRIED],
    /// The new node's first link. It is mostly the parent, which spares the one thread that chooses a look at the row.
    first_link: Option<u32>,
}

impl Parents {
    /// For a node that has chosen these `links` among the `candidates`.
    pub fn among(candidates: &Beam, links: &[u32], graph: &Graph) -> Self {
        let nodes = || candidates.nearest().map(|(node, _)| node);
        let rooms = nodes().map(|node| (node, graph.m().saturating_sub(graph.tree.children(node)) as u16));
        let mut parents = Self { nearest: nodes().next(), first_link: links.first().copied(), ..Self::default() };
        parents.with_room.iter_mut().zip(rooms.filter(|&(_, room)| room > 0)).for_each(|(to, from)| *to = from);
        parents
    }
}

impl<S: Space> Linker<'_, S> {
    /// Gives each node the first of its `parents` that still has room, and links it to that.
    pub(super) fn choose_parents(&self, nodes: &mut [NewNode], parents: &[Parents]) {
        let graph = self.graph;
        let mut new_children = HashMap::<u32, u16>::with_capacity(nodes.len());
        // The latest node has no children yet, so it can always be a parent.
        let mut latest = None;
        for (new, parents) in nodes.iter_mut().zip(parents) {
            let with_room = parents.with_room.iter().find(|(node, room)| new_children.get(node).unwrap_or(&0) < room);
            let below_nearest = || parents.nearest.or(graph.root).map(|node| graph.room_below(node));
            new.parent = with_room.map(|&(node, _)| node).or(latest).or_else(below_nearest);
            if let Some(parent) = new.parent {
                *new_children.entry(parent).or_default() += 1;
                if new.parent != parents.first_link && !new.links[0].contains(&parent) {
                    new.links[0].push(parent);
                }
            }
            latest = Some(new.node);
        }
    }
}
