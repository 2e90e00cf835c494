//! Measuring recall: `tune` and `evaluate`.

use super::handle::Index;
use crate::base::{Result, Workers, require, require_memory};
use crate::recall::{self, Evaluation, MOST_TUNING_QUERIES, STORED_QUERIES, TestQueries};
use crate::search::{Depth, Effort, Method, Planner, Search};
use crate::state::Purpose;

const MOST_TUNED_K: usize = 1000;

impl Index {
    /// Calibrates on real `queries`, which gives the audit of every later process a head start.
    ///
    /// Up to 2,000 of them are kept, and saved with the index, to calibrate it again as it changes.
    /// With few queries the safety margin is wide, so give a few hundred.
    pub fn tune(&self, queries: &[f32], k: usize) -> Result<()> {
        let count = self.metric.check_rows(queries, self.dim)?;
        require!(count > 0 && k > 0, "tuning needs at least one query, and a k of at least 1");
        self.refuse_in_transaction("tune")?;
        self.write(Workers::new(None)?, |writer| {
            let mut random = writer.state().random(Purpose::Calibration);
            let kept = count.min(MOST_TUNING_QUERIES);
            require_memory((kept * self.dim + count) * size_of::<f32>())?;
            let rows = rand::seq::index::sample(&mut random, count, kept);
            let kept: Vec<&[f32]> = rows.iter().map(|row| &queries[row * self.dim..][..self.dim]).collect();
            writer.commit.calibrate(Some((kept.concat(), k.min(MOST_TUNED_K))), false, &writer.workers)
        })
    }

    /// The fixed beam that met `recall` at this `k` on stored vectors, or on the queries given to [`tune`](Self::tune).
    /// `None` where a scan is cheaper for one query.
    pub fn ef_for(&self, k: usize, recall: f64) -> Option<usize> {
        let state = self.latest();
        let ef = state.calibration.ef_for(k, recall, state.nodes())?.max(k);
        (Planner::unfiltered(&state, k).choose(Depth::Adaptive(ef)) != Method::Scan).then_some(ef)
    }

    /// Measures recall against exact search, with latency and distance counts.
    ///
    /// Without `queries`, stored vectors serve, each hidden from its own search along with its near copies.
    pub fn evaluate(&self, queries: Option<&[f32]>, k: usize, effort: Effort) -> Result<Evaluation> {
        self.evaluate_with(queries, k, &Search { effort, ..Search::default() })
    }

    /// [`evaluate`](Self::evaluate) with the options of a search. It neither affects other searches nor depends on them.
    pub fn evaluate_with(&self, queries: Option<&[f32]>, k: usize, options: &Search) -> Result<Evaluation> {
        self.refuse_in_transaction("evaluate")?;
        self.refresh()?;
        let tests = match queries {
            Some(queries) => TestQueries::given(queries)?,
            None => self.stored_queries(STORED_QUERIES)?,
        };
        let len = self.checked_len(options)?;
        self.call(options, |options| recall::evaluate(self, &self.settings(), len, &tests, k, options))
    }

    pub(crate) fn stored_queries(&self, most: usize) -> Result<TestQueries> {
        self.read_all(|state| TestQueries::stored(state, most, &mut state.random(Purpose::Evaluation)))
    }
}
