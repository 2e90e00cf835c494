//! A search over shards: which of them each query visits, and merging what they find.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Manifest;
use super::reach::reach_for;
use super::regions::Position;
use crate::error::require;
use crate::settings::validate_recall;
use crate::{Effort, Filter, Index, Key, Neighbours, Result, Search, Settings, Work};

/// Of the misses that a recall target allows, the share that goes to shards left unvisited. Walks get the rest.
const UNVISITED_SHARE: f64 = 0.5;
/// The most neighbours in one answer, as for a single index.
const MAX_RESULTS: usize = 1_000_000_000;

/// Some queries for one shard.
pub struct Visit<'a> {
    /// The shard's number.
    pub shard: usize,
    /// How hard it must try.
    pub effort: Effort,
    /// The queries' rows in their batch, ascending. Under a filter, these are all of them.
    pub rows: Cow<'a, [usize]>,
}

/// What a shard found for a [`Visit`]. Unlike those of [`Neighbours`], its rows may differ in length.
#[derive(Default)]
pub struct Answer {
    /// The length of each row.
    pub lengths: Vec<usize>,
    /// The rows' keys, one row after another.
    pub keys: Vec<Key>,
    /// The distance to each.
    pub distances: Vec<f32>,
    /// What the search computed.
    pub work: Work,
}

impl Answer {
    /// Searches one shard.
    pub fn find(shard: &Index, queries: &[f32], k: usize, options: &Search) -> Result<Self> {
        let mut answer = Self::default();
        if let Some(Filter::AllowEach(sets)) = options.filter {
            // As one batch, every row would be cut to the fewest keys that any query has in this shard.
            for (query, set) in queries.chunks(shard.dim()).zip(sets) {
                answer
                    .append(1, shard.search_with(query, k, &Search { filter: Some(Filter::Allow(set)), ..*options })?);
            }
        } else {
            answer.append(queries.len() / shard.dim(), shard.search_with(queries, k, options)?);
        }
        Ok(answer)
    }

    pub(super) fn append(&mut self, rows: usize, mut found: Neighbours) {
        self.lengths.extend(std::iter::repeat_n(found.k, rows));
        self.keys.append(&mut found.keys);
        self.distances.append(&mut found.distances);
        self.work += found.work;
    }
}

/// The nearest `k` so far, for each query of a batch.
pub(super) struct Merged {
    k: usize,
    rows: Vec<Vec<(f32, Key)>>,
    work: Work,
}

fn nearer(a: &(f32, Key), b: &(f32, Key)) -> Ordering {
    a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1))
}

impl Merged {
    pub fn new(queries: usize, k: usize) -> Self {
        Self { k, rows: vec![Vec::new(); queries], work: Work::default() }
    }

    pub fn take(&mut self, rows: &[usize], answer: Answer) -> Result<()> {
        let total = answer.lengths.iter().fold(0, |total: usize, &length| total.saturating_add(length));
        let whole = answer.lengths.len() == rows.len() && [answer.keys.len(), answer.distances.len()] == [total; 2];
        require!(whole, "a shard's answer does not match its queries");
        let mut found = answer.distances.into_iter().zip(answer.keys);
        for (&row, length) in rows.iter().zip(answer.lengths) {
            let (row, before) = (&mut self.rows[row], self.k - 1);
            let (bound, kept) = (row.get(before).map_or(f32::INFINITY, |last| last.0), row.len());
            row.extend(found.by_ref().take(length).filter(|one| one.0 <= bound));
            if row.len() > kept {
                row.sort_by(nearer);
                row.truncate(self.k);
            }
        }
        self.work += answer.work;
        Ok(())
    }

    pub fn append(&mut self, mut later: Self) {
        self.rows.append(&mut later.rows);
        self.work += later.work;
    }

    /// Rows are as wide as the narrowest, which is less than `k` only under a filter.
    pub fn finish(self, vectors: usize) -> Neighbours {
        let k = self.rows.iter().map(Vec::len).fold(self.k.min(vectors), usize::min);
        let (distances, keys) = self.rows.into_iter().flat_map(|row| row.into_iter().take(k)).unzip();
        Neighbours { k, keys, distances, work: self.work }
    }
}

impl Manifest {
    /// Searches shards that are held elsewhere, with the result of [`ShardedIndex::search_with`].
    ///
    /// `ask` is called once or twice. It must yield an [`Answer::find`] for each visit, in order, with this `k` and
    /// filter.
    ///
    /// [`ShardedIndex::search_with`]: super::ShardedIndex::search_with
    pub fn scatter(
        &self,
        queries: &[f32],
        k: usize,
        options: &Search,
        mut ask: impl FnMut(&[Visit]) -> Result<Vec<Answer>>,
    ) -> Result<Neighbours> {
        self.check_request(queries, k, options)?;
        let merged = self.gather(queries, k, options, |visits, merged| {
            let answers = ask(visits)?;
            require!(answers.len() == visits.len(), "{} of {} shards answered", answers.len(), visits.len());
            visits.iter().zip(answers).try_for_each(|(visit, answer)| merged.take(&visit.rows, answer))
        });
        Ok(merged?.finish(self.vectors()))
    }

    /// Returns the number of queries.
    pub(super) fn check_request(&self, queries: &[f32], k: usize, options: &Search) -> Result<usize> {
        let count = self.settings.metric.check_rows(queries, self.settings.dim)?;
        require!(k > 0 && options.effort != Effort::Ef(0), "{} must be at least 1", if k == 0 { "k" } else { "ef" });
        validate_recall(self.target(options.effort))?;
        if let Some(Filter::AllowEach(sets)) = options.filter {
            require!(sets.len() == count, "there are {} sets of allowed keys for {count} queries", sets.len());
        }
        let results = k.min(self.vectors()).saturating_mul(count);
        require!(results <= MAX_RESULTS, "{results} neighbours are over the limit of {MAX_RESULTS} in one call");
        Ok(count)
    }

    fn target(&self, effort: Effort) -> f64 {
        if let Effort::Recall(recall) = effort { recall } else { self.settings.recall }
    }

    /// How many shards a query visits on average without a filter, as measured when the index was built.
    pub fn mean_visits(&self, k: usize, recall: f64) -> f64 {
        let reach = self.reach_for(k, recall);
        let points = self.reach.iter().find(|curve| curve.k >= k).map_or(&[][..], |curve| &curve.points);
        let point = reach.and_then(|reach| points.iter().rfind(|point| point.reach <= reach));
        point.map_or(self.shards() as f64, |point| point.shards)
    }

    fn reach_for(&self, k: usize, recall: f64) -> Option<f32> {
        reach_for(&self.reach, k, 1.0 - UNVISITED_SHARE * (1.0 - recall))
    }

    /// `visit` must put the answer to each visit into the merged rows.
    pub(super) fn gather(
        &self,
        queries: &[f32],
        k: usize,
        options: &Search,
        mut visit: impl FnMut(&[Visit], &mut Merged) -> Result<()>,
    ) -> Result<Merged> {
        let (Settings { dim, metric, .. }, target) = (&self.settings, self.target(options.effort));
        let mut merged = Merged::new(queries.len() / dim, k);
        // The reach was measured without a filter, and one can put the nearest eligible keys anywhere.
        let routable = options.filter.is_none() && options.effort != Effort::Exact;
        let Some((regions, reach)) = self.regions.as_ref().zip(self.reach_for(k, target)).filter(|_| routable) else {
            let rows: Vec<usize> = (0..merged.rows.len()).collect();
            let everyone = |shard| Visit { shard, effort: options.effort, rows: Cow::Borrowed(&rows) };
            visit(&(0..self.shards()).map(everyone).collect::<Vec<_>>(), &mut merged)?;
            return Ok(merged);
        };
        let effort = match options.effort {
            Effort::Ef(ef) => Effort::Ef(ef),
            _ => Effort::Recall(1.0 - (1.0 - UNVISITED_SHARE) * (1.0 - target)),
        };
        let positions: Vec<Position> = queries.chunks_exact(*dim).map(|query| regions.position(query)).collect();
        let visits = |goes: &dyn Fn(usize, usize) -> bool| {
            let rows = |shard| (0..positions.len()).filter(|&row| goes(row, shard)).collect();
            let visits = (0..self.shards()).map(|shard| Visit { shard, effort, rows: rows(shard) });
            visits.filter(|visit| !visit.rows.is_empty()).collect::<Vec<_>>()
        };
        visit(&visits(&|row, shard| positions[row].home == shard), &mut merged)?;
        let onward = visits(&|row, shard| {
            let kth = merged.rows[row].get(k - 1).map(|last| last.0);
            positions[row].home != shard && positions[row].reaches(shard, reach, *metric, kth)
        });
        visit(&onward, &mut merged)?;
        Ok(merged)
    }
}
