//! Changes to the graph, which are worked out while searches go on, and written in one short step.

use std::mem::replace;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use either::Either;

use super::layer::Layer;
use super::links::{Graph, fill_row};
use crate::base::{Result, Workers};
use crate::memory::{Fetcher, NodeSet};

/// Rows are fetched this many places before they are written.
const ROWS_AHEAD: usize = 8;
/// The [`Relinks`] that a thread writes at a time.
const TASK_RELINKS: usize = 8;
/// The nodes that a thread frees at a time.
const TASK_NODES: usize = 256;

/// New nodes, and the rows of old ones that link back to them.
pub struct Insertion {
    pub nodes: Vec<NewNode>,
    pub relinks: Vec<Relinks>,
}

impl Insertion {
    /// Frees its many small lists on all threads.
    pub fn free(mut self, workers: &Workers) {
        let share = self.relinks.len().div_ceil(self.nodes.len().div_ceil(TASK_NODES).max(1)).max(1);
        workers.map(self.nodes.chunks_mut(TASK_NODES).zip(self.relinks.chunks_mut(share)), |(nodes, relinks)| {
            nodes.iter_mut().for_each(|new| new.links = Vec::new());
            relinks.fill_with(Relinks::default);
        });
    }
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
    base: NewRows,
    upper: NewRows,
    /// Nodes that have turned out to be dense.
    pub dense: Vec<u32>,
}

#[derive(Default)]
struct NewRows {
    /// Each row's node, layer, and end in `links`.
    ends: Vec<(u32, usize, usize)>,
    links: Vec<u32>,
}

impl NewRows {
    fn iter(&self) -> impl Iterator<Item = (u32, usize, &[u32])> {
        self.ends
            .iter()
            .scan(0, |start, &(node, layer, end)| Some((node, layer, &self.links[replace(start, end)..end])))
    }
}

impl Relinks {
    /// With room for so many `rows` of layer 0, which is so `wide`.
    pub fn with_room(rows: usize, wide: usize) -> Self {
        let base = NewRows { ends: Vec::with_capacity(rows), links: Vec::with_capacity(rows * wide) };
        Self { base, ..Self::default() }
    }

    /// Each row's node, layer and links.
    pub fn rows(&self) -> impl Iterator<Item = (u32, usize, &[u32])> {
        self.base.iter().chain(self.upper.iter())
    }

    pub fn push(&mut self, node: u32, layer: usize, links: &[u32]) {
        let rows = if layer == 0 { &mut self.base } else { &mut self.upper };
        rows.links.extend_from_slice(links);
        rows.ends.push((node, layer, rows.links.len()));
    }

    /// Other threads are writing other rows of `base`.
    fn write_base(&self, base: &[AtomicU32], width: usize) {
        let fetcher = Fetcher::new(base, width, usize::MAX);
        for (at, (node, _, links)) in self.base.iter().enumerate() {
            self.base.ends.get(at + ROWS_AHEAD).into_iter().for_each(|ahead| fetcher.fetch(ahead.0));
            let padded = links.iter().copied().chain(std::iter::repeat(node));
            base[node as usize * width..][..width]
                .iter()
                .zip(padded)
                .for_each(|(place, link)| place.store(link, Relaxed));
        }
    }

    fn write_rest(&self, upper: &mut [Layer], dense: &mut NodeSet) {
        for (node, layer, links) in self.upper.iter() {
            upper.get_mut(layer - 1).into_iter().for_each(|layer| fill_row(layer.row_mut(node), node, links));
        }
        for &node in &self.dense {
            dense.insert(node);
        }
    }
}

impl Graph {
    /// Gets the memory for these nodes, or changes nothing that can be seen.
    pub fn reserve_for(&mut self, nodes: &[NewNode]) -> Result<()> {
        for (below, layer) in self.upper.iter_mut().enumerate() {
            layer.reserve(nodes.iter().filter(|new| new.links.len() > below + 1).count())?;
        }
        self.reserve(self.slots_with(nodes))
    }

    fn slots_with(&self, nodes: &[NewNode]) -> usize {
        nodes.iter().fold(self.slots(), |slots, new| slots.max(new.node as usize + 1))
    }

    /// Writes the nodes' own rows. It cannot fail after [`Self::reserve_for`].
    pub fn insert(&mut self, nodes: &[NewNode]) -> Result<()> {
        self.grow(self.slots_with(nodes))?;
        for &NewNode { node, ref links, parent, dense, outlier } in nodes {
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
        Ok(())
    }

    /// No row may come twice.
    pub fn relink(&mut self, all: &[Relinks], workers: &Workers) {
        let width = self.base.width();
        let base = &*AtomicU32::from_mut_slice(self.base.all_mut());
        let upper = &mut self.upper;
        let dense = &mut self.dense;
        let shares = all.chunks(TASK_RELINKS).map(Either::Right);
        let tasks: Vec<_> = std::iter::once(Either::Left((upper, dense))).chain(shares).collect();
        workers.map_if(all.len() > TASK_RELINKS, tasks.into_iter(), |task| match task {
            Either::Left((upper, dense)) => all.iter().for_each(|relinks| relinks.write_rest(upper, dense)),
            Either::Right(share) => share.iter().for_each(|relinks| relinks.write_base(base, width)),
        });
    }
}
