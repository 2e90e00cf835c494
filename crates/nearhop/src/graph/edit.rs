//! Changes to the graph, which are worked out while searches go on, and written in one short step.

use std::mem::replace;

use super::links::Graph;
use crate::base::Result;

/// Rows are fetched this many places before they are written.
const ROWS_AHEAD: usize = 8;

/// New nodes, and the rows of old ones that link back to them.
pub struct Insertion {
    pub nodes: Vec<NewNode>,
    pub relinks: Vec<Relinks>,
}

/// A node and the links that it has chosen.
pub struct NewNode {
    pub node: u32,
    /// A row for each of its layers.
    pub links: Vec<Vec<u32>>,
    /// In the spanning tree.
    pub parent: Option<u32>,
    /// See [`Graph::dense`] and [`Graph::outliers`].
    pub dense: bool,
    pub outlier: bool,
}

/// New rows for nodes that are in the graph.
#[derive(Default)]
pub struct Relinks {
    /// Each row's node, layer, and end in `links`.
    rows: Vec<(u32, usize, usize)>,
    links: Vec<u32>,
    /// Nodes that have turned out to be dense.
    pub dense: Vec<u32>,
}

impl Relinks {
    /// Each row's node, layer and links.
    pub fn rows(&self) -> impl Iterator<Item = (u32, usize, &[u32])> {
        self.rows
            .iter()
            .scan(0, |start, &(node, layer, end)| Some((node, layer, &self.links[replace(start, end)..end])))
    }

    pub fn push(&mut self, node: u32, layer: usize, links: &[u32]) {
        self.links.extend_from_slice(links);
        self.rows.push((node, layer, self.links.len()));
    }
}

impl Graph {
    /// It fails only for lack of memory, and then changes nothing.
    pub fn insert(&mut self, insertion: &Insertion) -> Result<()> {
        for (below, layer) in self.upper.iter_mut().enumerate() {
            layer.reserve(insertion.nodes.iter().filter(|new| new.links.len() > below + 1).count())?;
        }
        self.grow(insertion.nodes.iter().fold(self.slots(), |slots, new| slots.max(new.node as usize + 1)))?;
        for &NewNode { node, ref links, parent, dense, outlier } in &insertion.nodes {
            self.raise(node, links.len() - 1);
            links.iter().enumerate().for_each(|(layer, links)| self.set_links(node, layer, links));
            self.tree.set_parent(node, parent);
            self.root.get_or_insert(node);
            if dense {
                self.dense.insert(node);
            }
            if outlier {
                self.note_outlier(node);
            }
        }
        insertion.relinks.iter().for_each(|relinks| self.relink(relinks));
        Ok(())
    }

    pub fn relink(&mut self, relinks: &Relinks) {
        for (at, (node, layer, links)) in relinks.rows().enumerate() {
            if let Some(&(ahead, 0, _)) = relinks.rows.get(at + ROWS_AHEAD) {
                self.prefetch(ahead, 0);
            }
            self.set_links(node, layer, links);
        }
        for &node in &relinks.dense {
            self.dense.insert(node);
        }
    }
}
