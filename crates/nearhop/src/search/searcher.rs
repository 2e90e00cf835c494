use super::request::{Batch, Depth};
use super::rows::{Found, Work};
use crate::base::{Result, Workers};

/// Something that can be searched at any depth: one index, or many shards.
pub trait Searcher {
    /// An answer for each of the batch's `rows`. It does not depend on earlier searches, or on the threads.
    fn find(
        &self,
        batch: &Batch,
        rows: &[usize],
        depth: Depth,
        workers: &Workers,
        work: &mut Work,
    ) -> Result<Vec<Found>>;

    /// About what share of the rows the batch's one filter keeps. None if a scan is cheapest at every depth.
    fn share_kept(&self, batch: &Batch) -> Result<Option<f64>>;

    /// The beam that met `recall` on the queries that it was calibrated on.
    fn calibrated_beam(&self, k: usize, recall: f64) -> Option<usize>;

    /// The first of `beams`, which ascend, that would hold up a caller for long, or their number if none would.
    fn first_slow_beam(&self, batch: &Batch, beams: &[usize]) -> Result<usize>;

    /// How many times as much as this `work` an exact search for one query of the batch would cost.
    fn scan_over(&self, batch: &Batch, work: Work) -> Result<f64>;
}
