//! Measuring a whole sharded index against exact search.

use std::time::Instant;

use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::{Searchable, ShardedIndex};
use crate::error::require;
use crate::index::STORED_QUERIES;
use crate::{Effort, Evaluation, Result, Search, Work};

impl ShardedIndex {
    /// Measures recall against exact search, with latency and distance counts. Each shard has its own beam, so the
    /// result has an `ef` only if `effort` gives one.
    ///
    /// Without `queries`, stored vectors serve. Each is left out of its answer but still guides its walk, which
    /// flatters the recall a little.
    pub fn evaluate(&self, queries: Option<&[f32]>, k: usize, effort: Effort) -> Result<Evaluation> {
        let own = usize::from(queries.is_none());
        require!(k > 0, "k must be at least 1");
        require!(self.len() > own, "the index has too few vectors for a recall");
        let stored = if queries.is_none() { self.sample()? } else { Vec::new() };
        let (queries, k) = (queries.unwrap_or(&stored), k.min(self.len() - own));
        require!(!queries.is_empty(), "there are no queries to evaluate");
        let truth = self.search_with(queries, k + own, &Search { effort: Effort::Exact, ..Search::default() })?;

        let (mut recalls, mut seconds, mut work) = (Vec::new(), Vec::new(), Work::default());
        for (query, (_, truth)) in queries.chunks(self.dim()).zip(truth.rows()) {
            let start = Instant::now();
            let found = self.search_with(query, k + own, &Search { effort, threads: Some(1), ..Search::default() })?;
            seconds.push(start.elapsed().as_secs_f64());
            let hits = found.distances.partition_point(|&distance| distance <= truth[k + own - 1]);
            recalls.push(hits.saturating_sub(own) as f64 / k as f64);
            work += found.work;
        }
        let ef = if let Effort::Ef(ef) = effort { Some(ef) } else { None };
        Ok(Evaluation::new(k, ef, &recalls, seconds, work, effort == Effort::Exact))
    }

    /// Stored vectors, from each shard in proportion to its size.
    fn sample(&self) -> Result<Vec<f32>> {
        let (mut random, mut vectors) = (Pcg64::seed_from_u64(self.manifest().settings.seed), Vec::new());
        for shard in &self.shards {
            let keys = shard.keys();
            let count = (STORED_QUERIES * keys.len()).div_ceil(self.len()).min(keys.len());
            let chosen = rand::seq::index::sample(&mut random, keys.len(), count);
            vectors.append(&mut self.get(&chosen.iter().map(|at| keys[at].clone()).collect::<Vec<_>>())?);
        }
        Ok(vectors)
    }
}
