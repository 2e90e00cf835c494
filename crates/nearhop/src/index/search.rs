//! The public searches, and sharing their queries out among threads.

use super::handle::Index;
use crate::base::{Result, Workers};
use crate::filter::Selection;
use crate::recall::Auditor;
use crate::search::{
    Batch, Depth, Found, Method, Neighbours, Planner, Search, Searcher, Work, answer_by_scan, answer_from_graph,
};
use crate::state::Calibration;

/// The queries that are projected together and answered under one hold of the lock.
const PART: usize = 32;
/// Walks whose beams add up to less than this take less time than handing them to a thread.
const LEAST_PLACES: usize = 512;
/// A search that costs more than this, in the planner's nanoseconds, holds up its caller for long.
const SLOW: f64 = 500_000.0;

impl Index {
    /// The `k` nearest vectors to each row of `queries`, at the index's recall target.
    ///
    /// The index audits a few of the queries, and sets its effort from them. So an answer may depend on the searches
    /// before it, but not on timing or on the number of threads.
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
        self.search_under(&self.auditor, queries, k, options)
    }

    /// [`search_with`](Self::search_with) under an audit of its own, so that no other search affects it. Its first
    /// hundred or so queries are all audited, which makes a small call much slower.
    pub fn search_isolated(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        self.search_under(&Auditor::default(), queries, k, options)
    }

    fn search_under(&self, auditor: &Auditor, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        let batch = Batch::new(queries, k, options, (self.dim, self.metric), self.len())?;
        options.run(|workers| auditor.search(self, batch, options.effort.or(self.recall), workers))
    }

    /// As [`Searcher::find`], for a batch with one filter.
    fn find_alike(
        &self,
        batch: &Batch,
        rows: &[usize],
        depth: Depth,
        workers: &Workers,
        work: &mut Work,
    ) -> Result<Vec<Found>> {
        let parts = rows.chunks(share(workers, rows, depth));
        let mut found =
            joined(workers.try_map(parts, |rows| answer_from_graph(&self.shared.read(), batch, rows, depth))?, work)?;
        let left: Vec<usize> = rows.iter().zip(&found).filter(|(_, found)| found.exact).map(|(&row, _)| row).collect();
        if !left.is_empty() {
            let scanned = self.shared.read_long(|state| answer_by_scan(state, batch, &left, workers, work))?;
            found.iter_mut().filter(|found| found.exact).zip(scanned).for_each(|(found, row)| found.row = row);
        }
        Ok(found)
    }
}

impl Searcher for Index {
    fn find(
        &self,
        batch: &Batch,
        rows: &[usize],
        depth: Depth,
        workers: &Workers,
        work: &mut Work,
    ) -> Result<Vec<Found>> {
        if !batch.has_filter_per_query() {
            return self.find_alike(batch, rows, depth, workers, work);
        }
        let parts = workers.try_map(rows.chunks(share(workers, rows, depth)), |rows| {
            let alone = Workers::new(Some(1))?;
            let mut work = Work::default();
            let mut found = Vec::new();
            for &row in rows {
                found.append(&mut self.find_alike(&batch.for_row(row), &[row], depth, &alone, &mut work)?);
            }
            Ok((found, work))
        })?;
        joined(parts, work)
    }

    fn share_kept(&self, batch: &Batch) -> Result<Option<f64>> {
        let state = self.shared.read();
        let planner = Planner::new(&state, &Selection::new(&state, batch.filter)?, batch);
        let scans =
            state.nodes() < Calibration::LEAST_NODES || planner.choose(Depth::Adaptive(batch.k)) == Method::Scan;
        Ok((!scans).then(|| planner.share_kept()))
    }

    fn calibrated_beam(&self, k: usize, recall: f64) -> Option<usize> {
        let state = self.shared.read();
        state.calibration.ef_for(k, recall, state.nodes())
    }

    fn first_slow_beam(&self, batch: &Batch, beams: &[usize]) -> Result<usize> {
        let state = self.shared.read();
        let planner = Planner::new(&state, &Selection::new(&state, batch.filter)?, batch);
        Ok(beams.partition_point(|&ef| planner.thorough_cost(ef) <= SLOW))
    }

    fn scan_over(&self, batch: &Batch, work: Work) -> Result<f64> {
        let state = self.shared.read();
        let planner = Planner::new(&state, &Selection::new(&state, batch.filter)?, batch);
        Ok(planner.scan_cost() / planner.cost_of(work))
    }
}

/// How many of `rows` make a task.
fn share(workers: &Workers, rows: &[usize], depth: Depth) -> usize {
    let beam = depth.beam().unwrap_or(0).max(PART);
    workers.task_size(rows.len(), LEAST_PLACES.div_ceil(beam), PART)
}

fn joined(parts: Vec<Result<(Vec<Found>, Work)>>, work: &mut Work) -> Result<Vec<Found>> {
    let mut all = Vec::new();
    for part in parts {
        let (mut found, part_work) = part?;
        *work += part_work;
        if all.is_empty() { all = found } else { all.append(&mut found) }
    }
    Ok(all)
}
