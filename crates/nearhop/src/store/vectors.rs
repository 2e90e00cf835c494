use super::Format;
use crate::Result;
use crate::memory::{Mapped, Rows};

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

    #[inline]
    fn range(&self, node: u32) -> std::ops::Range<usize> {
        let start = node as usize * self.rows.width();
        start..start + self.rows.width()
    }

    /// Nothing computed from a row may be used until [`Self::intact`] has passed.
    #[inline]
    pub fn row(&self, node: u32) -> &[u8] {
        self.mapped.as_ref().map_or_else(|| self.rows.row(node), |mapped| mapped.read(self.range(node)))
    }

    /// A row that is only to be prefetched.
    #[inline]
    pub fn peek(&self, node: u32) -> &[u8] {
        &self.mapped.as_ref().map_or(self.rows.all(), Mapped::unverified)[self.range(node)]
    }

    #[inline]
    pub fn values<'a>(&'a self, node: u32, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        self.format.decode(self.row(node), scratch)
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
