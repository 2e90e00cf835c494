//! What each way of searching costs, in rough nanoseconds of one core.
//!
//! These are fixed figures and not timings, so that the same input always leads to the same choices.

use super::exact::LEAST_BATCH;
use super::state::State;
use crate::Work;

/// Reading a cache line that was prefetched from anywhere, and one that follows its neighbour.
const SCATTERED_LINE: f64 = 5.0;
const STREAMED_LINE: f64 = 4.0;
/// A walk's bookkeeping per node scored.
const BOOKKEEPING: f64 = 6.0;
/// The call and the final sum of an exact distance.
const EXACT_OVERHEAD: f64 = 10.0;
/// Exact batch search: rounding one value, multiplying one pair of bytes, and testing one pair of vectors.
const ROUNDING: f64 = 0.5;
const BYTE_PRODUCT: f64 = 0.003;
const PAIR_TEST: f64 = 0.3;
/// Exact batch search: a true distance, and its place among a query's nearest so far.
const UPKEEP: f64 = 60.0;
/// Asking a filter about a node.
const FILTER_TEST: f64 = 2.0;

impl State {
    fn code_lines(&self) -> Option<f64> {
        self.codes.as_ref().map(|codes| codes.rows.width() as f64)
    }

    fn vector_lines(&self) -> f64 {
        self.vectors.rows.width() as f64 / 64.0
    }

    pub fn cost_of(&self, work: Work) -> f64 {
        work.code_scores as f64 * (BOOKKEEPING + SCATTERED_LINE * self.code_lines().unwrap_or(0.0))
            + work.exact_distances as f64 * (EXACT_OVERHEAD + SCATTERED_LINE * self.vector_lines())
    }

    /// A walk with beam `ef` under a filter that keeps `share` of the nodes, which widens the beam by as much.
    pub fn walk_cost(&self, ef: usize, share: f64) -> f64 {
        let scores = (self.graph.m() * (ef + 16)) as u64;
        let guess = Work { code_scores: scores, exact_distances: if self.codes.is_none() { scores } else { 0 } };
        self.calibration.cost(ef).unwrap_or_else(|| self.cost_of(guess)) / share
    }

    /// Scoring the codes of `nodes` nodes, found among `tested`.
    pub fn sift_cost(&self, nodes: usize, tested: usize) -> f64 {
        let each = self.code_lines().map_or(f64::INFINITY, |lines| 1.0 + STREAMED_LINE * lines);
        (nodes + 1) as f64 * each + tested as f64 * FILTER_TEST
    }

    /// One query's share of an exact search for a `batch` of them.
    pub fn scan_cost(&self, nodes: usize, tested: usize, k: usize, batch: usize) -> f64 {
        let (dim, read) = (self.settings.dim as f64, EXACT_OVERHEAD + STREAMED_LINE * self.vector_lines());
        let (nodes, testing) = (nodes as f64, tested as f64 * FILTER_TEST / batch.max(1) as f64);
        if batch < LEAST_BATCH {
            return testing + nodes * read;
        }
        let products = batch.next_multiple_of(crate::simd::PANEL) as f64 * (PAIR_TEST + BYTE_PRODUCT * dim);
        let each = (read + ROUNDING * dim) / batch.min(1024) as f64 + products / batch as f64;
        testing + nodes * each + UPKEEP * k as f64 * (nodes / k as f64).ln_1p()
    }
}
