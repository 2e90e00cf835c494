use std::sync::Arc;

use half::f16;

use super::format::Format;
use crate::base::{Form, Result, Storage, require_memory, reserve};
use crate::memory::{Fetcher, Line, Mapped, Rows};
use crate::simd;

/// A vector is fetched this many places before its turn.
const AHEAD: usize = 8;
/// A row up to this long is fetched whole. Of a longer one only the start is, as the CPU's own prefetcher does better.
const SHORT_ROW: usize = 1 << 10;
const ROW_START: usize = 256;

/// The stored vectors by node. The first rows may be left in a mapped file, and the rest follow in memory.
pub struct Vectors {
    pub format: Format,
    mapped: Option<Arc<Mapped>>,
    mapped_rows: u32,
    recent: Rows<u8>,
    /// The row of each node. Empty while that is the node's own number, which a mapped row cannot stay if it changes.
    places: Vec<u32>,
}

impl Vectors {
    pub fn new(format: Format) -> Self {
        Self::in_memory(format, Rows::new(format.row_bytes()))
    }

    pub fn in_memory(format: Format, rows: Rows<u8>) -> Self {
        Self { format, mapped: None, mapped_rows: 0, recent: rows, places: Vec::new() }
    }

    pub fn in_file(format: Format, mapped: Arc<Mapped>) -> Self {
        let mapped_rows = (mapped.unverified().len() / format.row_bytes()) as u32;
        Self { mapped: Some(mapped), mapped_rows, ..Self::new(format) }
    }

    /// The same vectors in a file that has the mapped rows and then the recent ones.
    pub fn remapped(&self, mapped: Arc<Mapped>) -> Result<Self> {
        require_memory(size_of_val(&self.places[..]))?;
        Ok(Self { places: self.places.clone(), ..Self::in_file(self.format, mapped) })
    }

    pub fn mapped(&self) -> Option<&Arc<Mapped>> {
        self.mapped.as_ref()
    }

    /// The rows that are in memory.
    pub fn recent(&self) -> &Rows<u8> {
        &self.recent
    }

    /// Whether each node has the row of its own number.
    pub fn is_in_order(&self) -> bool {
        self.places.is_empty()
    }

    #[inline]
    pub fn row_bytes(&self) -> usize {
        self.recent.width()
    }

    #[inline]
    fn place(&self, node: u32) -> u32 {
        self.places.get(node as usize).copied().unwrap_or(node)
    }

    /// Nothing computed from a row may be used until [`Self::intact`] has passed.
    #[inline]
    pub fn row(&self, node: u32) -> &[u8] {
        let Some(mapped) = &self.mapped else { return self.recent.row(node) };
        let place = self.place(node);
        let start = place as usize * self.row_bytes();
        match place.checked_sub(self.mapped_rows) {
            Some(recent) => self.recent.row(recent),
            None => mapped.read(start..start + self.row_bytes()),
        }
    }

    /// Beside a mapped file it misses the recent rows, which are few.
    #[inline]
    pub fn fetcher(&self) -> Fetcher {
        let most_bytes = if self.row_bytes() <= SHORT_ROW { SHORT_ROW } else { ROW_START };
        Fetcher::new(self.mapped.as_deref().map_or(self.recent.all(), Mapped::unverified), self.row_bytes(), most_bytes)
    }

    /// Gets the memory for `more` rows.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        self.recent.reserve(self.recent.len() + more)
    }

    /// For a node that has a row, or the first that has none.
    pub fn set(&mut self, node: u32, row: &[u8]) -> Result<()> {
        let end = self.mapped_rows + self.recent.len() as u32;
        let nodes = if self.is_in_order() { end } else { self.places.len() as u32 };
        if node >= nodes || self.place(node) < self.mapped_rows {
            let leaves_order = node != end || !self.is_in_order();
            if leaves_order {
                let more = nodes as usize + 1 - self.places.len();
                reserve(&mut self.places, more)?;
            }
            self.recent.grow(self.recent.len() + 1)?;
            if leaves_order {
                self.places.extend(self.places.len() as u32..nodes.max(node + 1));
                self.places[node as usize] = end;
            }
        }
        self.recent.row_mut(self.place(node) - self.mapped_rows).copy_from_slice(row);
        Ok(())
    }

    /// The vectors of just these nodes, numbered from 0. Those that are mapped stay so.
    pub fn select(&self, nodes: &[u32]) -> Result<Self> {
        if self.mapped.is_none() {
            return Ok(Self::in_memory(self.format, self.recent.select(nodes)?));
        }
        require_memory(3 * size_of_val(nodes))?;
        let mut places: Vec<u32> = nodes.iter().map(|&node| self.place(node)).collect();
        let mut kept = Vec::new();
        for place in places.iter_mut().filter(|place| **place >= self.mapped_rows) {
            kept.push(*place - self.mapped_rows);
            *place = self.mapped_rows + kept.len() as u32 - 1;
        }
        Ok(Self { mapped: self.mapped.clone(), recent: self.recent.select(&kept)?, places, ..*self })
    }

    #[inline]
    pub fn values<'a>(&'a self, node: u32, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        self.format.decode(self.row(node), scratch)
    }

    /// The distance from a prepared `query` to a node.
    #[inline]
    pub fn distance(&self, form: Form, query: &[f32], node: u32, scratch: &mut Vec<f32>) -> f32 {
        let row = self.values(node, scratch);
        let mut distance = [0.0];
        simd::distances(form, query, |_| row, &mut distance);
        distance[0]
    }

    /// Replaces `out` with the distance to each of `nodes`, fetching each a little ahead of its turn.
    pub fn distances(&self, form: Form, query: &[f32], nodes: &[u32], scratch: &mut Vec<f32>, out: &mut Vec<f32>) {
        out.resize(nodes.len(), 0.0);
        match (self.format.storage, &self.mapped) {
            (Storage::F32, _) if self.format.narrow => self.distances_as(form, query, nodes, out, |row| row),
            // Short rows are walked on, so they have been fetched, and any more work for each would show.
            (Storage::F32, None) if self.row_bytes() <= size_of::<Line>() => {
                let values = bytemuck::cast_slice::<_, f32>(self.recent.all());
                let dim = query.len();
                // Whole groups of eight are the quickest.
                out.resize(nodes.len().next_multiple_of(8), 0.0);
                simd::distances(form, query, |at| &values[nodes[at.min(nodes.len() - 1)] as usize * dim..][..dim], out);
                out.truncate(nodes.len());
            }
            (Storage::F32, _) => self.distances_as(form, query, nodes, out, bytemuck::cast_slice::<_, f32>),
            (storage, _) => {
                if storage == Storage::I8 {
                    self.distances_as(form, query, nodes, out, |row| self.format.scaled::<u8>(row));
                } else {
                    self.distances_as(form, query, nodes, out, |row| self.format.scaled::<f16>(row));
                }
                for (out, &node) in out.iter_mut().zip(nodes).filter(|(out, _)| out.is_nan()) {
                    *out = self.distance(form, query, node, scratch);
                }
            }
        }
    }

    fn distances_as<'a, R: simd::Row>(
        &'a self,
        form: Form,
        query: &[f32],
        nodes: &[u32],
        out: &mut [f32],
        read: impl Fn(&'a [u8]) -> R,
    ) {
        let fetcher = self.fetcher();
        simd::distances(
            form,
            query,
            #[inline(always)]
            |at| {
                nodes.get(at + AHEAD).into_iter().for_each(|&later| fetcher.fetch(later));
                read(self.row(nodes[at]))
            },
            out,
        );
    }

    /// The values of `nodes`, one after another.
    pub fn gather(&self, nodes: impl IntoIterator<Item = u32>) -> Vec<f32> {
        let nodes = nodes.into_iter();
        let mut scratch = Vec::new();
        let mut values = Vec::with_capacity(nodes.size_hint().0 * self.format.dim);
        nodes.for_each(|node| values.extend_from_slice(self.values(node, &mut scratch)));
        values
    }

    /// The same for any number of nodes, verified.
    pub fn read(&self, nodes: &[u32]) -> Result<Vec<f32>> {
        require_memory(nodes.len() * self.format.dim * size_of::<f32>())?;
        let values = self.gather(nodes.iter().copied());
        self.intact().map(|()| values)
    }

    /// Fails once a damaged part of a mapped file has been read.
    pub fn intact(&self) -> Result<()> {
        self.mapped.as_deref().map_or(Ok(()), Mapped::intact)
    }

    /// A node's row in a `format` that differs at most in being narrow or not.
    pub fn converted(&self, node: u32, format: Format, row: &mut [u8]) {
        if format.narrow == self.format.narrow {
            row.copy_from_slice(self.row(node));
        } else {
            format.encode(self.values(node, &mut Vec::new()), row);
        }
    }
}
