use crate::base::Workers;

/// Some of the rows of an `add`.
#[derive(Clone, Copy, Default)]
pub struct Incoming<'a> {
    /// All the rows of the call.
    pub vectors: &'a [f32],
    pub dim: usize,
    pub rows: &'a [usize],
}

impl<'a> Incoming<'a> {
    pub fn vector(&self, at: usize) -> &'a [f32] {
        &self.vectors[self.rows[at] * self.dim..][..self.dim]
    }

    pub fn iter(self) -> impl Iterator<Item = &'a [f32]> {
        (0..self.rows.len()).map(move |at| self.vector(at))
    }

    /// In the parts that a thread encodes at a time.
    pub fn parts(self) -> impl ExactSizeIterator<Item = Self> {
        self.rows.chunks(PART_ROWS).map(move |rows| Self { rows, ..self })
    }
}

pub const PART_ROWS: usize = 32;

/// What encoding `rows` rows takes for a moment: a few copies of a part on each thread.
pub fn encoding_bytes(rows: usize, dim: usize, workers: &Workers) -> usize {
    rows.min(PART_ROWS * workers.threads()) * 4 * dim * size_of::<f32>()
}
