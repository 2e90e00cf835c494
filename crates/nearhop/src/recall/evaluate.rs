//! Measuring searches against exact ones.

use std::time::Instant;

use serde::Serialize;

use super::audit::Call;
use super::auditor::Auditor;
use super::trial::{TestQueries, Trial, mean_and_error};
use crate::base::{Result, Settings, Workers, require};
use crate::search::{Batch, Effort, Search, Searcher, Work};

/// The audit sees this many queries before any is measured, so that its first, slow answers are not.
const WARM_UP: usize = 2000;
/// A query has failed if its recall is below this.
const FAILED: f64 = 0.5;
/// How many stored vectors stand in for queries.
pub const STORED_QUERIES: usize = 1000;

/// What [`Index::evaluate`](crate::Index::evaluate) measured.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The share of answers that are no farther than the true k-th neighbour.
    pub recall: f64,
    /// The lower end of its 95% confidence interval.
    pub recall_low: f64,
    /// The upper end.
    pub recall_high: f64,
    /// The share of queries whose recall is under 0.5.
    pub failed: f64,
    /// How many queries were run.
    pub queries: usize,
    /// The number of neighbours.
    pub k: usize,
    /// The beam, which under a recall target is that of a typical query. `None` if there is no one beam, as in a scan.
    pub ef: Option<usize>,
    /// The mean latency of one query at a time on one thread, not counting audits.
    pub mean_seconds: f64,
    /// The median.
    pub p50_seconds: f64,
    /// The 95th percentile.
    pub p95_seconds: f64,
    /// The 99th percentile.
    pub p99_seconds: f64,
    /// Estimates from codes, per query.
    pub code_scores: f64,
    /// Exact distances, per query.
    pub exact_distances: f64,
}

/// Measures searches of `len` keys with these `settings`, one query at a time, under an audit of their own.
pub fn evaluate(
    searcher: &impl Searcher,
    settings: &Settings,
    len: usize,
    tests: &TestQueries,
    k: usize,
    options: &Search,
) -> Result<Evaluation> {
    let batch = Batch::new(&tests.vectors, k, options, (settings.dim, settings.metric), len)?;
    require!(options.group_by.is_none(), "evaluate takes no group_by");
    require!(len > 0, "an empty index has no recall to evaluate");
    require!(batch.len() > 0, "there are no queries to evaluate");
    require!(tests.keys.is_empty() || !batch.has_filter_per_query(), "a filter for each query needs the queries");
    options.run(|workers| {
        let trial = Trial::new(searcher, &batch, &tests.keys, settings.metric, workers)?;
        let own = trial.own();
        let batch = Batch { own: &own, sharing: 1, ..batch };
        let effort = options.effort.or(settings.recall);
        let auditor = Auditor::default();
        let mut call = Call::new(searcher, batch, workers);
        if let Effort::Recall(recall) = effort {
            let rows: Vec<usize> = (0..batch.len()).cycle().take(WARM_UP).collect();
            for rows in rows.chunks(WARM_UP / 8) {
                let found = auditor.answer(&mut call, rows, effort)?;
                // Searches that are left to a scan have nothing more to learn, and are slow.
                if found.iter().all(|found| found.exact)
                    && auditor.plan(batch.k, recall).is_none_or(|plan| plan.is_settled())
                {
                    break;
                }
            }
        }

        let alone = Workers::alone();
        let mut call = Call { sparing: true, ..Call::new(searcher, batch, &alone) };
        let mut seconds = Vec::new();
        let mut recalls = Vec::new();
        let mut exact = true;
        for row in 0..batch.len() {
            workers.report()?;
            let start = Instant::now();
            let found = auditor.answer(&mut call, &[row], effort)?.swap_remove(0);
            seconds.push(start.elapsed().as_secs_f64());
            recalls.push(trial.recall(row, batch.k, &found.row));
            exact &= found.exact;
        }
        let ef = match effort {
            Effort::Ef(ef) => Some(ef.max(batch.k)),
            Effort::Recall(recall) => auditor.plan(batch.k, recall).map(|plan| call.ladder().beam(plan.level)),
            _ => None,
        };
        Ok(Evaluation::new(batch.k, ef.filter(|_| !exact), &recalls, seconds, call.work, exact))
    })
}

impl Evaluation {
    /// From each query's recall and latency. An `exact` search has no sampling error.
    fn new(k: usize, ef: Option<usize>, recalls: &[f64], mut seconds: Vec<f64>, work: Work, exact: bool) -> Self {
        seconds.sort_unstable_by(f64::total_cmp);
        let count = recalls.len() as f64;
        let (recall, error) = mean_and_error(recalls, k);
        let margin = if exact { 0.0 } else { 1.96 * error };
        let percentile = |share: f64| seconds[(share * count).ceil() as usize - 1];
        Self {
            recall,
            recall_low: (recall - margin).max(0.0),
            recall_high: (recall + margin).min(1.0),
            failed: recalls.iter().filter(|&&recall| recall < FAILED).count() as f64 / count,
            queries: recalls.len(),
            k,
            ef,
            mean_seconds: seconds.iter().sum::<f64>() / count,
            p50_seconds: percentile(0.5),
            p95_seconds: percentile(0.95),
            p99_seconds: percentile(0.99),
            code_scores: work.code_scores as f64 / count,
            exact_distances: work.exact_distances as f64 / count,
        }
    }
}
