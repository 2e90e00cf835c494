use std::ops::Range;

use hashbrown::HashMap;

use crate::base::{Result, reserve, reserve_map};

/// A layer above 0, which holds only some of the nodes.
pub struct Layer {
    pub nodes: Vec<u32>,
    /// A row of `m` for each of `nodes`.
    pub rows: Vec<u32>,
    positions: HashMap<u32, u32>,
    m: usize,
}

impl Layer {
    pub fn new(m: usize) -> Self {
        Self::from_rows(m, Vec::new(), Vec::new())
    }

    pub fn from_rows(m: usize, nodes: Vec<u32>, rows: Vec<u32>) -> Self {
        Self { positions: nodes.iter().copied().zip(0..).collect(), nodes, rows, m }
    }

    pub fn contains(&self, node: u32) -> bool {
        self.positions.contains_key(&node)
    }

    pub fn has_repeats(&self) -> bool {
        self.positions.len() < self.nodes.len()
    }

    /// Empty for a node that it lacks, which only a forged log can link to.
    #[inline(never)]
    pub fn row(&self, node: u32) -> &[u32] {
        &self.rows[self.range(node)]
    }

    pub fn row_mut(&mut self, node: u32) -> &mut [u32] {
        let range = self.range(node);
        &mut self.rows[range]
    }

    fn range(&self, node: u32) -> Range<usize> {
        self.positions.get(&node).map_or(0..0, |&position| position as usize * self.m..(position as usize + 1) * self.m)
    }

    /// Gets the memory for `more` nodes.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        reserve(&mut self.nodes, more)?;
        reserve(&mut self.rows, more * self.m)?;
        reserve_map(&mut self.positions, more)
    }

    pub fn insert(&mut self, node: u32) {
        self.positions.insert(node, self.nodes.len() as u32);
        self.nodes.push(node);
        self.rows.extend(std::iter::repeat_n(node, self.m));
    }

    pub fn remove(&mut self, node: u32) {
        let Some(position) = self.positions.remove(&node) else { return };
        self.nodes.swap_remove(position as usize);
        let end = self.nodes.len() * self.m;
        self.rows.copy_within(end.., position as usize * self.m);
        self.rows.truncate(end);
        if let Some(&moved) = self.nodes.get(position as usize) {
            self.positions.insert(moved, position);
        }
    }

    /// A row, its node's number, and a share of the map from one to the other.
    pub fn node_bytes(m: usize) -> usize {
        4 * m + 4 + 14
    }

    pub fn bytes(&self) -> usize {
        self.nodes.len() * Self::node_bytes(self.m)
    }
}
