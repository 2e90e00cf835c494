use crate::simd;

/// A walk keeps a bit per node, up to this many for each place in its beam. Beyond that, nodes share bits so that the
/// table stays in cache, and about one unvisited node in a thousand is taken for visited.
const BITS_PER_PLACE: usize = 1 << 14;
/// No graph of up to this many nodes shares bits.
const LEAST_BITS: usize = 1 << 20;

/// The nodes that a walk has met on its current layer.
#[derive(Default)]
pub struct Visited {
    words: Vec<u32>,
    order: Vec<u32>,
}

impl Visited {
    pub fn reset(&mut self, slots: usize, ef: usize) {
        self.clear();
        let bits = slots.min(LEAST_BITS.max(ef * BITS_PER_PLACE));
        self.words.resize(bits.div_ceil(32).next_power_of_two(), 0);
    }

    pub fn clear(&mut self) {
        // Filling a line costs about as much as clearing one word.
        if self.order.len() >= self.words.len() / 16 {
            self.words.fill(0);
        } else {
            let wrap = self.words.len() - 1;
            self.order.iter().for_each(|&node| self.words[(node as usize / 32) & wrap] = 0);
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

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    /// Returns the share of distinct nodes that it lost.
    fn visit_twice(visited: &mut Visited, slots: usize, count: usize, random: &mut Pcg64) -> f64 {
        let mut nodes: Vec<u32> = (0..count).map(|_| random.random_range(0..slots as u32)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        visited.reset(slots, 64);
        nodes.chunks(32).chain(nodes.chunks(7)).for_each(|row| visited.visit(row));
        assert!(visited.order().is_sorted_by(|a, b| a < b), "no node comes twice");
        1.0 - visited.order().len() as f64 / nodes.len() as f64
    }

    #[test]
    fn it_is_exact_for_a_small_graph_and_loses_few_of_a_huge_one() {
        let mut random = Pcg64::seed_from_u64(1);
        let mut visited = Visited::default();
        let mut lost = 0.0;
        // Few nodes are cleared one by one, and many all at once.
        for count in [10, 2000, 100, 3000].repeat(25) {
            assert_eq!(visit_twice(&mut visited, LEAST_BITS, count, &mut random), 0.0);
            lost += visit_twice(&mut visited, crate::base::MAX_VECTORS, count, &mut random) / 100.0;
            visited.clear();
            assert!(visited.words.len() == LEAST_BITS / 32 && visited.words.iter().all(|&word| word == 0));
        }
        assert!(lost > 0.0 && lost < 0.002, "{lost}");
    }
}
