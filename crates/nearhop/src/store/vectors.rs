use bytemuck::Pod;

use super::format::Format;
use crate::base::{Form, Result, Storage, require_memory};
use crate::memory::{Fetcher, Line, Mapped, Rows};
use crate::simd;

/// A vector is fetched this many places before its turn.
const AHEAD: usize = 8;
/// A row up to this long is fetched whole. Of a longer one only the start is, as the CPU's own prefetcher does better.
const SHORT_ROW: usize = 1 << 10;
const ROW_START: usize = 256;

/// The stored vectors by node, in memory or left in a mapped file.
pub struct Vectors {
    pub format: Format,
    /// Empty while the vectors are mapped.
    pub rows: Rows<u8>,
    pub mapped: Option<Mapped>,
}

impl Vectors {
    pub fn new(format: Format) -> Self {
        Self { format, rows: Rows::new(format.row_bytes()), mapped: None }
    }

    /// Nothing computed from a row may be used until [`Self::intact`] has passed.
    #[inline]
    pub fn row(&self, node: u32) -> &[u8] {
        let start = node as usize * self.rows.width();
        let width = self.rows.width();
        self.mapped.as_ref().map_or_else(|| self.rows.row(node), |mapped| mapped.read(start..start + width))
    }

    #[inline]
    pub fn fetcher(&self) -> Fetcher {
        let most_bytes = if self.rows.width() <= SHORT_ROW { SHORT_ROW } else { ROW_START };
        Fetcher::new(self.mapped.as_ref().map_or(self.rows.all(), Mapped::unverified), self.rows.width(), most_bytes)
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
            (Storage::F32, _) if self.format.narrow => self.plain_distances::<u8>(form, query, nodes, out),
            // Short rows are walked on, so they have been fetched, and any more work for each would show.
            (Storage::F32, None) if self.rows.width() <= size_of::<Line>() => {
                let values = bytemuck::cast_slice::<_, f32>(self.rows.all());
                let dim = query.len();
                simd::distances(form, query, |at| &values[nodes[at] as usize * dim..][..dim], out);
            }
            (Storage::F32, _) => self.plain_distances::<f32>(form, query, nodes, out),
            _ => {
                for (at, out) in out.iter_mut().enumerate() {
                    fetch_ahead(self.fetcher(), nodes, at);
                    *out = self.distance(form, query, nodes[at], scratch);
                }
            }
        }
    }

    fn plain_distances<V: simd::Value + Pod>(&self, form: Form, query: &[f32], nodes: &[u32], out: &mut [f32]) {
        let fetcher = self.fetcher();
        simd::distances(
            form,
            query,
            #[inline(always)]
            |at| {
                fetch_ahead(fetcher, nodes, at);
                bytemuck::cast_slice::<_, V>(self.row(nodes[at]))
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
        self.mapped.as_ref().map_or(Ok(()), Mapped::intact)
    }

    /// A verified copy in memory of the first `slots` rows. Narrow ones may change `format`.
    pub fn copied(&self, slots: usize, format: Format) -> Result<Self> {
        let mut rows = Rows::zeroed(format.row_bytes(), slots)?;
        let mut scratch = Vec::new();
        for node in 0..slots as u32 {
            if format.narrow == self.format.narrow {
                rows.row_mut(node).copy_from_slice(self.row(node));
            } else {
                format.encode(self.values(node, &mut scratch), rows.row_mut(node));
            }
        }
        self.intact().map(|()| Self { format, rows, mapped: None })
    }
}

#[inline(always)]
fn fetch_ahead(fetcher: Fetcher, nodes: &[u32], at: usize) {
    if let Some(&later) = nodes.get(at + AHEAD) {
        fetcher.fetch(later);
    }
}
