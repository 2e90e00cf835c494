//! Builds indexes on a data set and measures their searches, one query at a time on one thread.

use std::{hint::black_box, time::Instant};

use nearhop::limits::MAX_EF;
use nearhop::{Effort, Index, Neighbours, Result, Search, Settings};
use serde::Serialize;

use crate::{
    Dataset, Spread,
    run::ensure,
    spread::{mean, quantiles},
    truth::Truth,
};

/// The numbers that one timed pass of the exact scan may read. All its queries cost the same, so a few will do.
const SCAN_BUDGET: usize = 1 << 30;
const MIN_SCAN_QUERIES: usize = 10;
/// Where the ladder of efs ends, unless k is large.
const LAST_EF: usize = 2048;
const SETTLING_QUERIES: usize = 3000;
const MAX_REPEATS: usize = 1000;

/// A data set with its ground truth.
pub struct Workload {
    pub(crate) data: Dataset,
    pub(crate) k: usize,
    repeats: usize,
    truth: Truth,
}

/// What a search found and the work that it did. The same in every run.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Accuracy {
    pub recall: f64,
    /// Half the width of the recall's 95% confidence interval.
    pub recall_margin: f64,
    /// Per query.
    pub code_scores: f64,
    /// Per query.
    pub exact_distances: f64,
}

impl Accuracy {
    /// Distances of both kinds, per query.
    pub fn distances(&self) -> f64 {
        self.code_scores + self.exact_distances
    }
}

/// Speed over repeated passes through the queries.
#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    pub queries_per_second: Spread,
    pub p50_seconds: f64,
    pub p95_seconds: f64,
    pub p99_seconds: f64,
}

impl Timing {
    /// The mean time of a query in the median pass.
    pub fn seconds(&self) -> f64 {
        self.queries_per_second.median.recip()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub accuracy: Accuracy,
    #[serde(flatten)]
    pub timing: Timing,
}

impl Workload {
    /// Finds the ground truth. `k` shrinks to the number of vectors; each timing makes `repeats` passes.
    pub fn new(data: Dataset, k: usize, repeats: usize) -> Result<Self> {
        ensure(k > 0, "k must be at least 1")?;
        ensure((1..=MAX_REPEATS).contains(&repeats), format!("repeats must be from 1 to {MAX_REPEATS}"))?;
        let k = k.min(data.len());
        Ok(Self { truth: Truth::new(&data, k), data, k, repeats })
    }

    /// An index of the data, and the seconds that it took to build.
    pub fn build(&self, settings: &Settings) -> Result<(Index, f64)> {
        let index = Index::with_settings(self.data.fit(settings))?;
        let start = Instant::now();
        index.add(&self.data.base)?;
        Ok((index, start.elapsed().as_secs_f64()))
    }

    /// Searches until the audit's first answers, which are slower and better than the rest, are past.
    pub(crate) fn settle_audit(&self, index: &Index) -> Result<()> {
        let mut queries = self.data.queries.chunks(self.data.dim).cycle().take(SETTLING_QUERIES);
        queries.try_for_each(|query| self.search(index, query, Effort::Target).map(drop))
    }

    /// The untimed pass comes first, and warms the caches for the timed ones.
    pub fn measure(&self, index: &Index, effort: Effort) -> Result<Measurement> {
        Ok(Measurement { accuracy: self.accuracy(index, effort)?, timing: self.timing(index, effort)? })
    }

    pub fn accuracy(&self, index: &Index, effort: Effort) -> Result<Accuracy> {
        let mut recalls = Vec::new();
        let mut code_scores = 0;
        let mut exact_distances = 0;
        for (number, query) in self.queries(effort).enumerate() {
            let found = self.search(index, query, effort)?;
            recalls.push(self.truth.recall(&self.data, number, &found.keys));
            code_scores += found.work.code_scores;
            exact_distances += found.work.exact_distances;
        }
        let queries = recalls.len() as f64;
        let recall = mean(recalls.iter().copied());
        let variance = mean(recalls.iter().map(|each| (each - recall).powi(2)));
        Ok(Accuracy {
            recall,
            recall_margin: 1.96 * (variance / (queries - 1.0).max(1.0)).sqrt(),
            code_scores: code_scores as f64 / queries,
            exact_distances: exact_distances as f64 / queries,
        })
    }

    pub(crate) fn timing(&self, index: &Index, effort: Effort) -> Result<Timing> {
        let mut latencies = Vec::new();
        for _ in 0..self.repeats {
            for query in self.queries(effort) {
                let start = Instant::now();
                black_box(self.search(index, query, effort)?);
                latencies.push(start.elapsed().as_secs_f64());
            }
        }
        let passes = latencies.chunks(latencies.len() / self.repeats);
        let queries_per_second = passes.map(|pass| mean(pass.iter().copied()).recip()).collect();
        let [p50_seconds, p95_seconds, p99_seconds] = quantiles(latencies, [0.5, 0.95, 0.99]);
        Ok(Timing { queries_per_second, p50_seconds, p95_seconds, p99_seconds })
    }

    /// k, then those of 2, 3, 4, 6, 8, 12, 16, 24, ... that are well above it, up to the size of the data.
    pub(crate) fn ef_ladder(&self) -> impl Iterator<Item = usize> {
        let k = self.k;
        let last = self.data.len().min((8 * self.k).clamp(LAST_EF, MAX_EF));
        let steps = (0..).flat_map(|power| [2 << power, 3 << power]).take_while(move |&ef| ef <= last);
        std::iter::once(k).chain(steps.filter(move |&ef| 4 * ef > 5 * k))
    }

    fn queries(&self, effort: Effort) -> impl Iterator<Item = &[f32]> {
        let count = match effort {
            Effort::Exact => (SCAN_BUDGET / self.data.base.len()).max(MIN_SCAN_QUERIES),
            _ => usize::MAX,
        };
        self.data.queries.chunks(self.data.dim).take(count)
    }

    fn search(&self, index: &Index, query: &[f32], effort: Effort) -> Result<Neighbours> {
        index.search_with(query, self.k, &Search { effort, threads: Some(1), ..Search::default() })
    }
}
