use super::Format;
use crate::distance::Form;
use crate::memory::{Fetcher, Mapped, Rows};
use crate::{Result, Storage, simd};

/// The vectors that are compared while the next are fetched.
const GROUP: usize = 8;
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
        let (start, width) = (node as usize * self.rows.width(), self.rows.width());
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
        let mut distance = [0.0];
        simd::distances(form, query, &[self.values(node, scratch)], &mut distance);
        distance[0]
    }

    /// Replaces `out` with the distance to each of `nodes`, fetching each a little ahead of its turn.
    pub fn distances(&self, form: Form, query: &[f32], nodes: &[u32], scratch: &mut Vec<f32>, out: &mut Vec<f32>) {
        out.resize(nodes.len(), 0.0);
        let (fetcher, mut later) = (self.fetcher(), nodes.chunks(GROUP).skip(1));
        for (nodes, out) in nodes.chunks(GROUP).zip(out.chunks_mut(GROUP)) {
            fetcher.fetch_all(later.next().unwrap_or_default());
            if self.format.storage == Storage::F32 {
                let mut rows = [query; GROUP];
                rows.iter_mut().zip(nodes).for_each(|(row, &node)| *row = bytemuck::cast_slice(self.row(node)));
                simd::distances(form, query, &rows[..nodes.len()], out);
            } else {
                out.iter_mut().zip(nodes).for_each(|(out, &node)| *out = self.distance(form, query, node, scratch));
            }
        }
    }

    /// The values of `nodes`, one after another.
    pub fn gather(&self, nodes: impl IntoIterator<Item = u32>) -> Vec<f32> {
        let (nodes, mut scratch) = (nodes.into_iter(), Vec::new());
        let mut values = Vec::with_capacity(nodes.size_hint().0 * self.format.dim);
        nodes.for_each(|node| values.extend_from_slice(self.values(node, &mut scratch)));
        values
    }

    /// Fails once a damaged part of a mapped file has been read.
    pub fn intact(&self) -> Result<()> {
        self.mapped.as_ref().map_or(Ok(()), Mapped::intact)
    }

    /// A verified copy in memory of the first `slots` rows.
    pub fn copied(&self, slots: usize) -> Result<Self> {
        let mut rows = Rows::zeroed(self.rows.width(), slots)?;
        (0..slots as u32).for_each(|node| rows.row_mut(node).copy_from_slice(self.row(node)));
        self.intact().map(|()| Self { format: self.format, rows, mapped: None })
    }
}
