//! Auditing queries: a much deeper search, and what each rung below it would have missed.

use hashbrown::HashMap;

use super::evidence::{Audit, Plan};
use super::ladder::{Ladder, RUNGS, TOP};
use super::trial::recall_of;
use crate::base::{Result, Workers};
use crate::search::{Batch, Depth, Found, Searcher, Work};

/// An audit's beam has at least this many places beyond the first k.
const LEAST_SPARE: usize = 150;
/// A walk can share the blind spot of a shallower one. So the first audits, and one in so many after them, look as
/// deep as is possible without a long wait.
const FIRST_DEEP: u64 = 32;
const DEEP_INTERVAL: u64 = 24;
/// Only a scan has no blind spot. It serves wherever it costs at most this many of the searches that it audits.
const WORTH_A_SCAN: f64 = 16.0;

/// The searches of one call.
pub struct Call<'a, 'p, S> {
    pub searcher: &'a S,
    pub batch: Batch<'a>,
    pub workers: &'a Workers<'p>,
    pub work: Work,
    /// Audit only what cannot be answered otherwise, so that what is timed is the search itself.
    pub sparing: bool,
}

/// A query of the batch, with its best answer so far and the level that gave it.
pub struct Answered {
    pub row: usize,
    pub found: Found,
    pub level: f32,
    /// The mean of what that answer and those beside it took.
    pub work: Work,
    pub audited: bool,
}

impl<'a, 'p, S: Searcher> Call<'a, 'p, S> {
    pub fn new(searcher: &'a S, batch: Batch<'a>, workers: &'a Workers<'p>) -> Self {
        Self { searcher, batch, workers, work: Work::default(), sparing: false }
    }

    pub fn ladder(&self) -> Ladder {
        Ladder { k: self.batch.k }
    }

    /// Searches as one of `sharing` queries that could share a scan.
    pub fn find(&mut self, rows: &[usize], depth: Depth, sharing: usize) -> Result<Vec<Found>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let sharing = if self.batch.has_filter_per_query() { 1 } else { sharing };
        let batch = Batch { sharing, ..self.batch };
        self.searcher.find(&batch, rows, depth, self.workers, &mut self.work)
    }

    /// The first answers to `rows`.
    pub fn answer(&mut self, rows: &[usize], level: f32) -> Result<Vec<Answered>> {
        let before = std::mem::take(&mut self.work);
        let found = self.find(rows, self.ladder().depth(level), self.batch.sharing)?;
        let work = self.work.per(rows.len());
        self.work += before;
        Ok(rows.iter().zip(found).map(|(&row, found)| Answered { row, found, level, work, audited: false }).collect())
    }

    /// Audits `queries`, which come after `before` others of their kind, and gives them the better answer.
    pub fn audit(&mut self, queries: Vec<&mut Answered>, before: u64, plan: Plan) -> Result<Vec<Audit>> {
        let Some(first) = queries.first() else { return Ok(Vec::new()) };
        let batch = Batch { sharing: queries.len().min(self.batch.sharing), ..self.batch.for_row(first.row) };
        if self.searcher.scan_over(&batch, first.work)? <= WORTH_A_SCAN {
            return self.audit_against(queries, TOP, plan);
        }
        let usual = plan.reference().max(self.ladder().rung(self.batch.k + LEAST_SPARE));
        let (deep, others): (Vec<_>, Vec<_>) = (before..)
            .zip(queries)
            .partition(|(number, _)| plan.astray || *number < FIRST_DEEP || number % DEEP_INTERVAL == 0);
        let mut audits = Vec::new();
        if !deep.is_empty() {
            let reference =
                usual.max(self.deepest_quick_rung(&Batch { sharing: batch.sharing.min(deep.len()), ..batch })?);
            audits = self.audit_against(deep.into_iter().map(|(_, query)| query).collect(), reference, plan)?;
        }
        audits.extend(self.audit_against(others.into_iter().map(|(_, query)| query).collect(), usual, plan)?);
        Ok(audits)
    }

    fn deepest_quick_rung(&self, batch: &Batch) -> Result<usize> {
        let beams: [usize; RUNGS] = std::array::from_fn(|rung| self.ladder().beam(rung as f32));
        Ok(self.searcher.first_slow_beam(batch, &beams)?.saturating_sub(1))
    }

    fn audit_against(&mut self, mut queries: Vec<&mut Answered>, reference: usize, plan: Plan) -> Result<Vec<Audit>> {
        let rows: Vec<usize> = queries.iter().filter(|query| !query.found.exact).map(|query| query.row).collect();
        let mut deeper =
            self.find(&rows, Depth::Thorough(self.ladder().beam(reference as f32)), rows.len())?.into_iter();
        // A walk now and then loses what a shallower one found, so a miss in the first answer must not be skipped.
        let mut first_missed = Vec::new();
        for query in &mut queries {
            let better = if query.found.exact { None } else { deeper.next() };
            let first = better.map(|better| std::mem::replace(&mut query.found, better));
            let missed = first.is_some_and(|first| recall(&first, &query.found) < 1.0);
            first_missed.push(if missed { query.level.ceil() as usize } else { 0 });
            query.audited = true;
        }
        let depth = |query: &&mut Answered| if query.found.exact { TOP } else { reference };
        let mut audits: Vec<Audit> = queries.iter().map(|query| vec![0.0; depth(query)]).collect();

        // Each query climbs until it has found everything, as a lone query would: a scan shared here proves nothing.
        let mut climbing: Vec<usize> = (0..queries.len()).collect();
        let mut rung = 0;
        while !climbing.is_empty() {
            // Far above the level in force, every other rung will do. The skipped one is taken to be no better.
            let next = rung + if rung + 2 < plan.reference() { 1 } else { 2 };
            let rows: Vec<usize> = climbing.iter().map(|&at| queries[at].row).collect();
            for (&at, found) in climbing.iter().zip(self.find(&rows, self.ladder().depth(rung as f32), 1)?) {
                let missed = 1.0 - recall(&found, &queries[at].found) as f32;
                audits[at].iter_mut().take(next).skip(rung).for_each(|each| *each = missed);
            }
            climbing.retain(|&at| next < audits[at].len() && (audits[at][rung] > 0.0 || next <= first_missed[at]));
            rung = next;
        }
        Ok(audits)
    }
}

/// A key that is not the nearest of its group is a miss, however near it is.
fn recall(found: &Found, truth: &Found) -> f64 {
    if truth.groups.is_empty() {
        return recall_of(&found.row, &truth.row);
    }
    let nearest: HashMap<_, _> = truth.groups.iter().zip(&truth.row).filter(|(group, _)| group.is_some()).collect();
    let is_beaten = |group, distance| nearest.get(group).is_some_and(|best| best.0 < distance);
    let unbeaten = found.groups.iter().zip(&found.row).filter(|(group, one)| !is_beaten(*group, one.0));
    recall_of(&unbeaten.map(|(_, one)| one.clone()).collect::<Vec<_>>(), &truth.row)
}
