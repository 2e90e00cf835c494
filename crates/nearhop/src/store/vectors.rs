use super::Format;
use crate::distance::Form;
use crate::memory::{Fetcher, Mapped, Rows};
use crate::{Result, Storage, simd};

/// How far ahead of a scan vectors are fetched.
const AHEAD_BYTES: usize = 1 << 10;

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

    /// Fetches up to `most_bytes` of a row. The CPU's own prefetcher follows on with the rest once it is read.
    #[inline]
    pub fn fetcher(&self, most_bytes: usize) -> Fetcher {
        Fetcher::new(self.mapped.as_ref().map_or(self.rows.all(), Mapped::unverified), self.rows.width(), most_bytes)
    }

    #[inline]
    pub fn values<'a>(&'a self, node: u32, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        self.format.decode(self.row(node), scratch)
    }

    /// The distance from a prepared `query` to a node.
    #[inline]
    pub fn distance(&self, form: Form, query: &[f32], node: u32, scratch: &mut Vec<f32>) -> f32 {
        let mut distance = f32::NAN;
        simd::distances(form, query, [self.values(node, scratch)].into_iter(), |found| distance = found);
        distance
    }

    /// Replaces `out` with the distance to each of `nodes`, fetching each a little ahead of its turn.
    pub fn distances(&self, form: Form, query: &[f32], nodes: &[u32], scratch: &mut Vec<f32>, out: &mut Vec<f32>) {
        let (fetcher, lead) = (self.fetcher(AHEAD_BYTES), AHEAD_BYTES.div_ceil(self.rows.width()));
        let mut ahead = nodes.iter().skip(lead);
        let nodes = nodes.iter().inspect(|_| ahead.next().into_iter().for_each(|&next| fetcher.fetch(next)));
        out.clear();
        if self.format.storage == Storage::F32 {
            let rows = nodes.map(|&node| bytemuck::cast_slice::<_, f32>(self.row(node)));
            simd::distances(form, query, rows, |distance| out.push(distance));
        } else {
            out.extend(nodes.map(|&node| self.distance(form, query, node, scratch)));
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
