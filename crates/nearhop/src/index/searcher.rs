//! Searching at a given depth: sharing queries out among threads, and holding the right lock for each part.

use super::handle::Index;
use crate::base::{Result, Workers};
use crate::filter::Selection;
use crate::search::{
    Batch, Depth, Found, Planner, Row, Searcher, Work, answer_by_scan, answer_from_graph, nearest_groups, with_groups,
};
use crate::state::State;

/// The queries that are projected together and answered under one hold of the lock.
const PART: usize = 32;
/// Walks whose beams add up to less than this take less time than handing them to a thread.
const LEAST_PLACES: usize = 512;
/// A search that costs more than this, in the planner's nanoseconds, holds up its caller for long.
const SLOW: f64 = 500_000.0;

impl Index {
    /// Reads for so many `rows` of a batch with one filter, each at the cost that `each` gives.
    fn read_for<R>(
        &self,
        batch: &Batch,
        rows: usize,
        each: impl FnOnce(Planner) -> f64,
        read: impl FnOnce(&State, bool) -> R,
    ) -> R {
        let cost = |state: &State, share| rows as f64 * each(Planner::rough(state, batch, share));
        self.shared.read_filtered(batch.filter, cost, read)
    }

    fn plan<R>(&self, batch: &Batch, read: impl FnOnce(Planner) -> R) -> Result<R> {
        let plan = |state: &State, _| Ok(read(Planner::new(state, &Selection::new(state, batch.filter)?, batch)));
        self.read_for(batch, 0, |_| 0.0, plan)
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
        let parts = workers.try_map(rows.chunks(task_size(workers, rows, depth)), |rows| {
            let answer = |state: &State, _| answer_from_graph(state, batch, rows, depth);
            self.read_for(batch, rows.len(), |planner| planner.graph_cost(depth), answer)
        })?;
        let mut found = joined(parts, work)?;
        let left: Vec<usize> = rows.iter().zip(&found).filter(|(_, found)| found.exact).map(|(&row, _)| row).collect();
        if !left.is_empty() {
            let alone = Workers::alone();
            let scan = |state: &State, is_long| {
                answer_by_scan(state, batch, &left, if is_long { workers } else { &alone }, work)
            };
            let sharing = Batch { sharing: left.len(), ..*batch };
            let scanned = self.read_for(&sharing, left.len(), |planner| planner.scan_cost(), scan)?;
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
        if let Some(name) = batch.group_by {
            let groups_of = |row: Row| self.read_rows(row.len(), |state| with_groups(state, name, row));
            return nearest_groups(self, batch, rows, depth, workers, work, groups_of);
        }
        if !batch.has_filter_per_query() {
            return self.find_alike(batch, rows, depth, workers, work);
        }
        let parts = workers.try_map(rows.chunks(task_size(workers, rows, depth)), |rows| {
            let alone = Workers::alone();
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
        self.plan(batch, |planner| planner.has_use_for_graph().then(|| planner.share_kept()))
    }

    fn calibrated_beam(&self, k: usize, recall: f64) -> Option<usize> {
        let state = self.shared.read();
        state.calibration.ef_for(k, recall, state.nodes())
    }

    fn first_slow_beam(&self, batch: &Batch, beams: &[usize]) -> Result<usize> {
        self.plan(batch, |planner| beams.partition_point(|&ef| planner.thorough_cost(ef) <= SLOW))
    }

    fn scan_over(&self, batch: &Batch, work: Work) -> Result<f64> {
        self.plan(batch, |planner| planner.scan_cost() / planner.cost_of(work))
    }
}

/// How many of `rows` make a task.
fn task_size(workers: &Workers, rows: &[usize], depth: Depth) -> usize {
    let beam = depth.beam().unwrap_or(0).max(PART);
    workers.task_size(rows.len(), LEAST_PLACES.div_ceil(beam)..=PART)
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
