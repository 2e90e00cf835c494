//! The public searches: choosing a method, sharing out the queries, and turning nodes into keys.

use std::ops::ControlFlow::{Break, Continue};

use serde::Serialize;

use super::filter::Selection;
use super::find::{Finder, Found};
use super::state::State;
use super::{Index, exact};
use crate::crew::Crew;
use crate::error::require;
use crate::hnsw::Own;
use crate::settings::validate_recall;
use crate::{Filter, Key, MAX_EF, Result};

/// An index this small is always scanned: a walk would visit most of it.
const ALWAYS_SCANNED: usize = 128;
/// The queries that are projected together and answered under one hold of the lock.
const PART: usize = 32;
/// Fewer queries than this take less time than starting a thread.
const LEAST_SHARE: usize = 16;
/// The most neighbours in one answer, which is 20 GB.
const MAX_RESULTS: usize = 1_000_000_000;

/// How hard a search tries.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Effort {
    /// Meet the index's recall target, by whichever method is cheapest.
    #[default]
    Target,
    /// The same for another target.
    Recall(f64),
    /// Walk the graph with this beam, or with `k` if that is larger.
    Ef(usize),
    /// Compare with every vector.
    Exact,
}

/// The options of a search.
#[derive(Clone, Copy, Default)]
pub struct Search<'a> {
    /// How hard to try.
    pub effort: Effort,
    /// Which keys may be returned.
    pub filter: Option<Filter<'a>>,
    /// `None` uses all cores where that pays.
    pub threads: Option<usize>,
    /// Asked often, on the calling thread. True ends the call with [`Error::Interrupted`](crate::Error::Interrupted).
    pub stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

/// The answers to a batch of queries: a row each, nearest first, with ties in order of key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Neighbours {
    /// The width of a row: the `k` asked for, or as many vectors as were eligible.
    pub k: usize,
    /// The rows' keys, one row after another.
    pub keys: Vec<Key>,
    /// The exact distance to each.
    pub distances: Vec<f32>,
    /// What the search computed.
    pub work: Work,
}

impl Neighbours {
    /// Each query's keys and distances. There are none if `k` is 0.
    pub fn rows(&self) -> impl Iterator<Item = (&[Key], &[f32])> {
        self.keys.chunks_exact(self.k.max(1)).zip(self.distances.chunks_exact(self.k.max(1)))
    }

    /// Cuts `rows` to one width, at most `k`.
    pub(super) fn from_rows(rows: Vec<Row>, k: usize, work: Work) -> Self {
        let k = rows.iter().map(Vec::len).fold(k, usize::min);
        let mut columns = (Vec::with_capacity(rows.len() * k), Vec::with_capacity(rows.len() * k));
        rows.into_iter().for_each(|row| columns.extend(row.into_iter().take(k)));
        Self { k, distances: columns.0, keys: columns.1, work }
    }
}

/// Distances computed, over all the queries of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Work {
    /// Estimates from codes.
    pub code_scores: u64,
    /// Distances to the vectors themselves.
    pub exact_distances: u64,
}

impl Work {
    pub(super) fn count(&mut self, exact: bool, distances: usize) {
        *if exact { &mut self.exact_distances } else { &mut self.code_scores } += distances as u64;
    }
}

impl std::ops::AddAssign for Work {
    fn add_assign(&mut self, other: Work) {
        self.code_scores += other.code_scores;
        self.exact_distances += other.exact_distances;
    }
}

pub(super) type Row = Vec<(f32, Key)>;

impl Index {
    /// The `k` nearest vectors to each row of `queries`, at the index's recall target.
    pub fn search(&self, queries: &[f32], k: usize) -> Result<Neighbours> {
        self.search_with(queries, k, &Search::default())
    }

    /// [`search`](Self::search) with options.
    ///
    /// ```
    /// use nearhop::{Effort, Filter, Index, Key, KeySet, Metric, Search};
    ///
    /// let index = Index::new(1, Metric::L2)?;
    /// index.add(&[0.0, 1.0, 2.0, 3.0])?;
    /// let odd: KeySet = [1, 3].into_iter().map(Key::Int).collect();
    /// let options = Search { effort: Effort::Recall(0.95), filter: Some(Filter::Allow(&odd)), ..Search::default() };
    /// assert_eq!(index.search_with(&[0.0], 10, &options)?.keys, [Key::Int(1), Key::Int(3)]);
    /// # Ok::<(), nearhop::Error>(())
    /// ```
    pub fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        self.search_from(queries, &[], k, options)
    }

    /// A search whose queries may each have their `own` node.
    pub(super) fn search_from(&self, queries: &[f32], own: &[Own], k: usize, options: &Search) -> Result<Neighbours> {
        let count = self.metric.check_rows(queries, self.dim)?;
        let mut pulse = |_, _| if options.stop.is_some_and(|stop| stop()) { Break(()) } else { Continue(()) };
        let (k, crew) =
            (self.check_request(count, k, options)?, Crew::new(options.threads)?.reporting(Some(&mut pulse), count));
        let mut work = Work::default();
        let rows = if let Some(Filter::AllowEach(sets)) = options.filter {
            let share = crew.share(count, LEAST_SHARE, PART);
            let parts = crew.try_map(queries.chunks(share * self.dim).zip(sets.chunks(share)), |(queries, sets)| {
                let (alone, mut work) = (Crew::new(Some(1))?, Work::default());
                let mut rows = Vec::new();
                for (query, set) in queries.chunks(self.dim).zip(sets) {
                    let options = Search { filter: Some(Filter::Allow(set)), ..*options };
                    rows.append(&mut self.answer(query, &[], k, &options, &alone, &mut work)?);
                }
                Ok((rows, work))
            })?;
            joined(parts, &mut work)?
        } else {
            self.answer(queries, own, k, options, &crew, &mut work)?
        };
        Ok(Neighbours::from_rows(rows, k, work))
    }

    /// Returns `k`, cut to the size of the index.
    pub(super) fn check_request(&self, queries: usize, k: usize, options: &Search) -> Result<usize> {
        require!(k > 0, "k must be at least 1");
        require!(options.effort != Effort::Ef(0), "ef must be at least 1");
        if let Effort::Recall(recall) = options.effort {
            validate_recall(recall)?;
        }
        if let Some(Filter::AllowEach(sets)) = options.filter {
            require!(sets.len() == queries, "there are {} sets of allowed keys for {queries} queries", sets.len());
        }
        let k = k.min(self.len());
        require!(
            k.saturating_mul(queries) <= MAX_RESULTS,
            "{queries} rows of {k} neighbours are over the limit of {MAX_RESULTS} in one call"
        );
        Ok(k)
    }

    /// A row for each query, all under one filter.
    fn answer(
        &self,
        queries: &[f32],
        own: &[Own],
        k: usize,
        options: &Search,
        crew: &Crew,
        work: &mut Work,
    ) -> Result<Vec<Row>> {
        let (dim, count) = (self.dim, queries.len() / self.dim);
        if k == 0 {
            return Ok(vec![Row::new(); count]);
        }
        let share = crew.share(count, LEAST_SHARE, PART);
        let parts = crew.try_map(queries.chunks(share * dim).enumerate(), |(part, queries)| {
            self.shared.read().approximate(queries, own.get(part * share..).unwrap_or_default(), count, k, options)
        })?;
        let mut rows = joined(parts, work)?;

        let unanswered = || queries.chunks(dim).zip(&rows).filter(|(_, row)| row.is_none());
        if unanswered().next().is_some() {
            let queries: Vec<f32> = unanswered().flat_map(|(query, _)| query).copied().collect();
            self.shared.read_long(|state| {
                let selection = Selection::new(state, options.filter)?;
                let nodes = selection.nodes();
                work.count(true, nodes.len() * (queries.len() / dim));
                let found = exact::scan(&state.geometry(), &nodes, queries, |_| k, crew)?;
                for (row, found) in rows.iter_mut().filter(|row| row.is_none()).zip(found) {
                    *row = Some(state.row(&found, k, &selection));
                }
                state.vectors.intact()
            })?;
        }
        Ok(rows.into_iter().flatten().collect())
    }
}

fn joined<T>(parts: Vec<Result<(Vec<T>, Work)>>, work: &mut Work) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for part in parts {
        let (mut rows, part_work) = part?;
        all.append(&mut rows);
        *work += part_work;
    }
    Ok(all)
}

impl State {
    /// The beam that `effort` calls for among a `batch` of unfiltered queries. None means an exact search.
    pub fn beam_for(&self, k: usize, effort: Effort, batch: usize) -> Option<usize> {
        let ef = self.least_beam(k, effort)?;
        let cheaper = || self.walk_cost(ef, 1.0) < self.scan_cost(self.nodes(), 0, k, batch);
        (matches!(effort, Effort::Ef(_)) || cheaper()).then_some(ef)
    }

    fn least_beam(&self, k: usize, effort: Effort) -> Option<usize> {
        let ef = match effort {
            Effort::Target => self.calibration.ef_for(k, self.settings.recall, self.nodes()),
            Effort::Recall(recall) => self.calibration.ef_for(k, recall, self.nodes()),
            Effort::Ef(ef) => Some(ef),
            Effort::Exact => None,
        };
        ef.map(|ef| ef.max(k)).filter(|&ef| ef <= MAX_EF && self.nodes() > ALWAYS_SCANNED)
    }

    /// Rows for some of a `batch` of queries. None for those that are left to an exact search.
    fn approximate(
        &self,
        queries: &[f32],
        own: &[Own],
        batch: usize,
        k: usize,
        options: &Search,
    ) -> Result<(Vec<Option<Row>>, Work)> {
        let (selection, mut work) = (Selection::new(self, options.filter)?, Work::default());
        let probes = || {
            self.geometry()
                .probes_for(queries.chunks(self.settings.dim).map(<[f32]>::to_vec), self.settings.metric.searching())
        };
        let finder = |ef| Finder { state: self, selection: &selection, k, ef };
        let found = if selection.is_filtered() {
            self.least_beam(k, options.effort).and_then(|ef| finder(ef).filtered(probes, batch, &mut work))
        } else {
            self.beam_for(k, options.effort, batch).map(|ef| finder(ef).walk(&mut probes(), own, usize::MAX, &mut work))
        };
        found.iter().flatten().flatten().flatten().for_each(|&(_, node)| self.keys.prefetch(node));
        let row = |found: Found| found.map(|found| self.row(&found, k, &selection)).filter(|row| row.len() == k);
        let rows = found.map_or_else(
            || vec![None; queries.len() / self.settings.dim],
            |found| found.into_iter().map(row).collect(),
        );
        self.vectors.intact().map(|()| (rows, work))
    }

    /// The nearest `k` eligible keys of the `found` nodes.
    fn row(&self, found: &[(f32, u32)], k: usize, selection: &Selection) -> Row {
        let mut row = Row::with_capacity(k.min(found.len()));
        for &(distance, node) in found {
            let distance = self.settings.metric.report(distance);
            if row.get(k - 1).is_some_and(|last| last.0 < distance) {
                break;
            }
            row.extend(selection.keys(node).take(k).map(|key| (distance, key.clone())));
        }
        row.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
        row.truncate(k);
        row
    }
}
