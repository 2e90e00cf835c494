use std::time::Instant;

use serde::Serialize;

use super::filter::Selection;
use super::find::Finder;
use super::state::{Purpose, State};
use super::trial::{Source, Trial, mean_and_error};
use super::{Effort, Index, Search, Work, exact};
use crate::Result;
use crate::crew::Crew;
use crate::error::require;

/// How many stored vectors stand in for queries.
pub const STORED_QUERIES: usize = 1000;

/// What [`Index::evaluate`] measured.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The share of answers that are no farther than the true k-th neighbour.
    pub recall: f64,
    /// The lower end of its 95% confidence interval.
    pub recall_low: f64,
    /// The upper end.
    pub recall_high: f64,
    /// How many queries were run.
    pub queries: usize,
    /// The number of neighbours.
    pub k: usize,
    /// The beam, or `None` for an exact search.
    pub ef: Option<usize>,
    /// The mean latency of one query at a time on one thread.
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

impl Index {
    /// Measures recall against exact search, with latency and distance counts. Exact copies count as one neighbour.
    ///
    /// Without `queries`, stored vectors serve, each hidden from its own search.
    pub fn evaluate(&self, queries: Option<&[f32]>, k: usize, effort: Effort) -> Result<Evaluation> {
        let count = queries.map_or(Ok(STORED_QUERIES), |queries| self.metric.check_rows(queries, self.dim))?;
        let k = self.check_request(count, k, &Search { effort, ..Search::default() })?;
        require!(count > 0, "there are no queries to evaluate");
        self.shared.read_long(|state| {
            require!(k > 0 && state.nodes() > 0, "an empty index has no recall to evaluate");
            let crew = Crew::new(None)?;
            let sources: Vec<_> = match queries {
                Some(queries) => queries.chunks_exact(self.dim).map(Source::Outside).collect(),
                None => state
                    .sample(count, &mut state.random(Purpose::Evaluation))
                    .into_iter()
                    .map(Source::Stored)
                    .collect(),
            };
            let trial = Trial::new(state, &sources, |_| k, &crew)?;
            run(state, &trial, k, state.beam_for(k, effort, 1))
        })
    }
}

fn run(state: &State, trial: &Trial, k: usize, ef: Option<usize>) -> Result<Evaluation> {
    let (geometry, selection, alone) = (state.geometry(), Selection::everything(state), Crew::new(Some(1))?);
    let (mut recalls, mut seconds, mut work) = (Vec::new(), Vec::new(), Work::default());
    for row in 0..trial.len() {
        let start = Instant::now();
        let query = trial.query(row).to_vec();
        let found = if let Some(ef) = ef {
            let mut probes = geometry.probes_for([query].into_iter(), state.settings.metric.searching());
            let finder = Finder { state, selection: &selection, k, ef };
            finder.walk(&mut probes, &[trial.hidden(row)], usize::MAX, &mut work).pop().flatten()
        } else {
            work.count(true, state.nodes());
            exact::scan(&geometry, &selection.nodes(), query, |_| k + 1, &alone)?.pop()
        };
        seconds.push(start.elapsed().as_secs_f64());
        recalls.push(trial.recall(row, k, &found.unwrap_or_default()));
    }
    state.vectors.intact()?;
    Ok(Evaluation::new(k, ef, &recalls, seconds, work, ef.is_none()))
}

impl Evaluation {
    /// From each query's recall and latency. An `exact` search has no sampling error.
    pub(crate) fn new(
        k: usize,
        ef: Option<usize>,
        recalls: &[f64],
        mut seconds: Vec<f64>,
        work: Work,
        exact: bool,
    ) -> Self {
        seconds.sort_unstable_by(f64::total_cmp);
        let (count, (recall, error)) = (recalls.len() as f64, mean_and_error(recalls, k));
        let reach = if exact { 0.0 } else { 1.96 * error };
        let percentile = |share: f64| seconds[(share * count).ceil() as usize - 1];
        Self {
            recall,
            recall_low: (recall - reach).max(0.0),
            recall_high: (recall + reach).min(1.0),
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
