//! Answering queries at the depth that audits of others like them call for.
//!
//! Searches share only counters and snapshots that are swapped whole, so none waits for another. Threads that race may
//! lose an observation. Calls that come one after another lose none, and every choice follows from their counts.

use std::sync::Arc;

use arc_swap::ArcSwap;
use serde::Serialize;

use super::account::Totals;
use super::audit::Call;
use super::evidence::{Goal, Plan};
use super::stream::Stream;
use crate::base::{Result, Workers};
use crate::search::{Batch, Depth, Effort, Found, Neighbours, Own, Searcher};

/// What the audit has seen of the searches that had a recall target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ObservedRecall {
    /// The estimated mean recall of their answers.
    pub recall: f64,
    /// The lower end of its 95% confidence interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// How many queries there were.
    pub queries: u64,
    /// How many of them were audited.
    pub audited: u64,
}

/// Sets the depth of searches from their own queries. It holds statistics, and no query.
#[derive(Default)]
pub struct Auditor {
    streams: ArcSwap<Vec<(Class, Arc<Stream>)>>,
}

/// Queries that differ in this never share audits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// In half octaves.
    k: u32,
    /// How many times the filter halves the rows, in steps of two.
    filter: Option<u8>,
    grouped: bool,
    starts_at_own_node: bool,
}

impl Auditor {
    /// Answers a batch. An `effort` of [`Effort::Target`] must have been spelled out.
    pub fn search(
        &self,
        searcher: &impl Searcher,
        batch: Batch,
        effort: Effort,
        workers: &Workers,
    ) -> Result<Neighbours> {
        let mut call = Call::new(searcher, batch, workers);
        if batch.len() == 0 && batch.k > 0 && !batch.has_filter_per_query() {
            // A filter of the wrong kind of key is an error even so.
            searcher.share_kept(&batch)?;
        }
        let mut all = Neighbours::with_room(batch.len(), batch.k)?;
        for start in (0..batch.len()).step_by(batch.block_size()) {
            let rows: Vec<usize> = (start..batch.len()).take(batch.block_size()).collect();
            self.answer(&mut call, &rows, effort)?.into_iter().try_for_each(|found| all.push(found.row))?;
        }
        Ok(all.finish(batch.k, call.work))
    }

    /// The same for some `rows` of a batch.
    pub(super) fn answer(&self, call: &mut Call<impl Searcher>, rows: &[usize], effort: Effort) -> Result<Vec<Found>> {
        let batch = call.batch;
        batch.require_memory(rows.len())?;
        if batch.k == 0 {
            return Ok(vec![Found::default(); rows.len()]);
        }
        let recall = match effort {
            Effort::Recall(recall) => recall,
            Effort::Ef(ef) => return call.searcher.find(&batch, rows, Depth::Fixed(ef), call.workers, &mut call.work),
            Effort::Exact | Effort::Target => 1.0,
        };
        if !batch.has_filter_per_query() {
            return self.answer_class(call, Class::of(call.searcher, &batch)?, rows, recall);
        }
        let class = |(at, &row): (usize, &usize)| Ok((Class::of(call.searcher, &batch.for_row(row))?, at));
        let mut classes = rows.iter().enumerate().map(class).collect::<Result<Vec<_>>>()?;
        classes.sort_unstable();
        let mut all = vec![Found::default(); rows.len()];
        for members in classes.chunk_by(|a, b| a.0 == b.0) {
            let rows: Vec<usize> = members.iter().map(|&(_, at)| rows[at]).collect();
            for (&(_, at), found) in members.iter().zip(self.answer_class(call, members[0].0, &rows, recall)?) {
                all[at] = found;
            }
        }
        Ok(all)
    }

    fn answer_class(
        &self,
        call: &mut Call<impl Searcher>,
        class: Option<Class>,
        rows: &[usize],
        recall: f64,
    ) -> Result<Vec<Found>> {
        let (Some(class), Some(goal)) = (class, Goal::new(call.batch.k, recall)) else {
            return call.searcher.find(&call.batch, rows, Depth::Exact, call.workers, &mut call.work);
        };
        let streams = self.streams.load();
        let created;
        let stream = match streams.iter().find(|(known, _)| *known == class) {
            Some((_, stream)) => stream,
            None => {
                created = Arc::new(Stream::new(goal));
                self.streams.rcu(|streams| {
                    let others = streams.iter().filter(|(known, _)| *known != class).cloned();
                    others.chain([(class, created.clone())]).collect::<Vec<_>>()
                });
                &created
            }
        };
        stream.answer(call, rows, goal)
    }

    /// The plan for the next query, if all so far were of one class and it has been audited.
    pub(super) fn plan(&self, k: usize, recall: f64) -> Option<Plan> {
        let streams = self.streams.load();
        let [(_, stream)] = &streams[..] else { return None };
        stream.plan(Goal::new(k, recall)?)
    }

    /// Starts afresh, for when the index is no longer the one that was audited.
    pub fn forget(&self) {
        self.streams.store(Arc::default());
    }

    /// None before any audit.
    pub fn observed(&self) -> Option<ObservedRecall> {
        let all_totals: Vec<Totals> = self.streams.load().iter().flat_map(|(_, stream)| stream.all_totals()).collect();
        let queries: u64 = all_totals.iter().map(|totals| totals.queries).sum();
        let audited: u64 = all_totals.iter().map(|totals| totals.audited).sum();
        let recall = 1.0 - all_totals.iter().map(|totals| totals.missed).sum::<f64>() / queries as f64;
        let margin = 1.96 * all_totals.iter().map(|totals| totals.error.powi(2)).sum::<f64>().sqrt() / queries as f64;
        let low = (recall - margin).max(0.0);
        let high = (recall + margin).min(1.0);
        (audited > 0).then_some(ObservedRecall { recall, low, high, queries, audited })
    }
}

impl Class {
    /// That of a batch with one filter. None if it needs no audit.
    fn of(searcher: &impl Searcher, batch: &Batch) -> Result<Option<Self>> {
        let class = |share: f64| Self {
            k: batch.k.saturating_mul(batch.k).ilog2(),
            filter: batch.filter.map(|_| (-share.clamp(1e-6, 1.0).log2() / 2.0).round() as u8),
            grouped: batch.group_by.is_some(),
            starts_at_own_node: matches!(batch.own(0), Own::Start(_)),
        };
        Ok(searcher.share_kept(batch)?.map(class))
    }
}
