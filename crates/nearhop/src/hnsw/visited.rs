use crate::simd;

/// A walk keeps a bit per node, up to this many for each place in its beam. Beyond that, nodes share bits so that the
/// table stays in cache, and about one unvisited node in a thousand is taken for visited.
const BITS_PER_PLACE: usize = 1 << 14;
/// No graph of up to this many nodes shares bits.
const LEAST_BITS: usize = 1 << 20;

/// The nodes that a walk has met on its current layer.
#[derive(Default)]
pub struct Visited {
    words: Vec<u64>,
    order: Vec<u32>,
}

impl Visited {
    pub fn reset(&mut self, slots: usize, ef: usize) {
        self.clear();
        let bits = slots.min(LEAST_BITS.max(ef * BITS_PER_PLACE));
        self.words.resize(bits.div_ceil(64).next_power_of_two(), 0);
    }

    pub fn clear(&mut self) {
        // Filling a line costs about as much as clearing one word.
        if self.order.len() >= self.words.len() / 8 {
            self.words.fill(0);
        } else {
            let wrap = self.words.len() - 1;
            self.order.iter().for_each(|&node| self.words[(node as usize / 64) & wrap] = 0);
        }
        self.order.clear();
    }

    /// Adds those of `nodes` that are new.
    pub fn visit(&mut self, nodes: &[u32]) {
        self.visit_rows(&[(nodes, u32::MAX)]);
    }

    /// The same for rows of links, each with the node that pads it.
    #[inline]
    pub fn visit_rows(&mut self, rows: &[(&[u32], u32)]) {
        simd::mark(&mut self.words, rows, &mut self.order);
    }

    /// The nodes in the order that they were met.
    #[inline]
    pub fn order(&self) -> &[u32] {
        &self.order
    }
}
