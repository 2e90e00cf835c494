//! Walking among some of the nodes, across the others that lie between them.

use fixedbitset::FixedBitSet;

use super::visited::Visited;
use crate::graph::Graph;

/// The nodes outside a confined walk that it has met. None is scored, and the links of each are followed once.
#[derive(Default)]
pub struct Bridges {
    met: Visited,
    /// Those from this position on are being fetched.
    crossed: usize,
    inside: Vec<u32>,
    outside: Vec<u32>,
}

impl Bridges {
    pub fn reset(&mut self, slots: usize, ef: usize) {
        self.met.reset(slots, ef);
        self.crossed = 0;
    }

    /// Visits the nodes `inside` among these `rows` of layer 0, and among those of the bridges that the last call met.
    /// Returns how many bridges it has worked on.
    #[inline(never)]
    pub fn cross(
        &mut self,
        graph: &Graph,
        inside: &FixedBitSet,
        rows: &[(&[u32], u32)],
        visited: &mut Visited,
    ) -> usize {
        let fetched = self.crossed..self.met.order().len();
        for (row, _) in rows {
            keep(row, &mut self.outside, |node| !inside.contains(node as usize));
            self.met.visit(&self.outside);
        }
        self.met.order()[fetched.end..].iter().for_each(|&bridge| graph.prefetch(bridge, 0));
        let beyond = self.met.order()[fetched.clone()].iter().map(|&bridge| (graph.row(bridge, 0), bridge));
        for (row, own) in rows.iter().copied().chain(beyond) {
            keep(row, &mut self.inside, |node| inside.contains(node as usize) & (node != own));
            visited.visit(&self.inside);
        }
        self.crossed = fetched.end;
        self.met.order().len() - fetched.start
    }
}

/// Replaces `kept` with the `nodes` that pass, with no branch on which do.
#[inline(always)]
fn keep(nodes: &[u32], kept: &mut Vec<u32>, passes: impl Fn(u32) -> bool) {
    kept.resize(nodes.len(), 0);
    let mut len = 0;
    for &node in nodes {
        kept[len] = node;
        len += usize::from(passes(node));
    }
    kept.truncate(len);
}
