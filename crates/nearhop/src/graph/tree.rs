//! The spanning tree that keeps every node reachable.
//!
//! Each node but the root has a parent near it. The two link to each other on layer 0, and pruning never drops those
//! links, so there is a path between any two nodes. A node has at most `m` children, which leaves room in its row.

use crate::base::{Result, reserve};

pub const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Tree {
    pub parents: Vec<u32>,
    children: Vec<u16>,
}

impl Tree {
    pub const NODE_BYTES: usize = 6;

    /// Parents that are out of range are left for [`Graph::verify`] to find.
    pub fn from_parents(parents: Vec<u32>) -> Self {
        let mut children = vec![0u16; parents.len()];
        for &parent in &parents {
            if let Some(count) = children.get_mut(parent as usize) {
                *count = count.saturating_add(1);
            }
        }
        Self { parents, children }
    }

    pub(super) fn reserve(&mut self, slots: usize) -> Result<()> {
        let more = slots.saturating_sub(self.parents.len());
        reserve(&mut self.parents, more)?;
        reserve(&mut self.children, more)
    }

    pub(super) fn grow(&mut self, slots: usize) {
        self.parents.resize(slots, NO_PARENT);
        self.children.resize(slots, 0);
    }

    /// None also for a node that has no slot yet.
    pub fn parent(&self, node: u32) -> Option<u32> {
        self.parents.get(node as usize).copied().filter(|&parent| parent != NO_PARENT)
    }

    pub fn children(&self, node: u32) -> usize {
        self.children.get(node as usize).map_or(0, |&children| children.into())
    }

    pub fn joins(&self, a: u32, b: u32) -> bool {
        self.parent(a) == Some(b) || self.parent(b) == Some(a)
    }

    pub(super) fn set_parent(&mut self, node: u32, parent: Option<u32>) {
        if let Some(old) = self.parent(node) {
            self.children[old as usize] = self.children[old as usize].saturating_sub(1);
        }
        if let Some(new) = parent {
            self.children[new as usize] = self.children[new as usize].saturating_add(1);
        }
        self.parents[node as usize] = parent.unwrap_or(NO_PARENT);
    }
}
