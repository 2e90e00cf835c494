//! Measuring the index as it changes, and widening its codes where the counted work calls for that.
//!
//! A fit chooses the width from a thin sample, which has none of the dense spots that near copies make.

use super::commit::Commit;
use crate::base::{Result, Workers};
use crate::recall::{self, TestQueries, Tuning};
use crate::search::{Batch, Depth, Searcher, Work};
use crate::state::{Calibration, Change, Purpose};
use crate::write;

/// Widths are compared on searches for this many neighbours.
const K: usize = 10;
/// The queries on which reads are counted.
const QUERIES: usize = 128;
/// Wider codes take memory, so they must bring the cost down to this share.
const WORTHWHILE: f64 = 0.9;

impl Commit<'_> {
    /// Measures the index, roughly if `provisional`, and on new queries at their `k` if there is a `tuning`.
    pub fn calibrate(&mut self, tuning: Option<(Vec<f32>, usize)>, provisional: bool, workers: &Workers) -> Result<()> {
        let index = self.index;
        if index.is_draft {
            return Ok(());
        }
        let (queries, k) = tuning.unzip();
        let measure = || {
            let state = index.shared.read();
            let tuning =
                Tuning { queries: queries.as_ref().unwrap_or(&state.tuning), k: k.or(state.calibration.tuned_k) };
            recall::calibrate(index, &state, tuning, provisional, workers)
        };
        let mut calibration = measure()?;
        // A trial costs a fit, so one that failed waits for new codes or a much larger index.
        let may_widen = provisional || self.is_streaming() || index.shared.read().calibration.provisional;
        while may_widen && self.reads_many_vectors(&calibration, workers)? {
            let Some(wider) = write::widen_codes(&index.shared.read(), workers)? else { break };
            // The change is left holding the codes that it replaced, so applying it again puts those back.
            let mut swap = [wider];
            self.apply(&mut swap)?;
            let tried = measure()?;
            let cost =
                |calibration: &Calibration| calibration.point_for(K, index.recall).map_or(0.0, |point| point.cost);
            if cost(&tried) >= WORTHWHILE * cost(&calibration) {
                self.apply(&mut swap)?;
                break;
            }
            calibration = tried;
        }
        self.apply(&mut [Change::Calibrate { calibration, tuning: queries }])?;
        // Earlier audits were of an index too unlike this one to count.
        index.auditor.forget();
        Ok(())
    }

    /// Whether, to make up for their codes' noise, searches read more than another line of every code would come to.
    fn reads_many_vectors(&self, calibration: &Calibration, workers: &Workers) -> Result<bool> {
        let state = self.index.shared.read();
        let Some(point) = calibration.point_for(K, self.index.recall).filter(|_| state.codes.is_some()) else {
            return Ok(false);
        };
        let tests = TestQueries::stored(&state, QUERIES, &mut state.random(Purpose::Calibration))?;
        let batch = Batch { queries: &tests.vectors, dim: self.index.dim, k: K, sharing: 1, ..Batch::default() };
        let mut work = Work::default();
        self.index.find(&batch, &batch.rows(), Depth::Fixed(point.ef), workers, &mut work)?;
        let Work { code_scores, exact_distances } = work.per(batch.len());
        Ok(exact_distances.saturating_sub(K as u64) * state.vectors.row_bytes() as u64 / 64 > code_scores)
    }
}
