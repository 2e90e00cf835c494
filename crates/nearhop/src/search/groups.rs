//! The nearest key of each of the nearest groups.
//!
//! A search for several times as many keys mostly finds enough groups. Where it does not, the next one leaves out the
//! groups that were found, so a huge group costs one more search and not one that is as long as itself.

use super::request::{Batch, Depth};
use super::rows::{Found, Row, Work};
use super::searcher::Searcher;
use crate::attributes::Term;
use crate::base::{Key, Result, Workers};
use crate::filter::{Condition, Filter, KeySet};
use crate::state::State;

/// The keys that are asked for, for each group: at first, and at most.
const FIRST_WIDENING: usize = 3;
const MOST_WIDENING: usize = 12;
/// The queries that a thread follows up at a time.
const TASK_QUERIES: usize = 8;

pub type Grouped = Vec<((f32, Key), Option<Term>)>;

/// Each key that is still there, with its value of the attribute.
pub fn with_groups(state: &State, name: &str, row: Row) -> Result<Grouped> {
    let attribute = state.attributes.schema().find(name).map(|(attribute, _)| attribute);
    let located: Vec<_> = row.into_iter().filter_map(|one| Some((state.keys.address(&one.1)?, one))).collect();
    located.iter().for_each(|&(address, _)| state.attributes.prefetch(address));
    let group = |address| Term::of(&state.attributes.value(address, attribute?)?);
    let grouped = located.into_iter().map(|(address, one)| (one, group(address))).collect();
    state.attributes.intact().map(|()| grouped)
}

/// As [`Searcher::find`], for a batch that has a `group_by`.
pub fn nearest_groups(
    searcher: &(impl Searcher + Sync),
    batch: &Batch,
    rows: &[usize],
    depth: Depth,
    workers: &Workers,
    work: &mut Work,
    groups_of: impl Fn(Row) -> Result<Grouped> + Sync,
) -> Result<Vec<Found>> {
    let widened = |widening: usize| Batch { k: widening * batch.k, group_by: None, ..*batch };
    let deepened = |widening: usize| depth.with_beam(|ef| ef.saturating_add((widening - 1) * batch.k));
    let follow_up = |row: usize, mut latest: Found, work: &mut Work| -> Result<Found> {
        let mut best = Found { exact: true, placement: latest.placement, ..Found::default() };
        let mut widening = FIRST_WIDENING;
        loop {
            let is_last = latest.row.len() < widening * batch.k;
            best.exact &= latest.exact;
            // The nearest few mostly have enough groups, and the rest need not be looked up.
            for part in latest.row.chunks(batch.k + batch.k / 4) {
                best.merge_groups(groups_of(part.to_vec())?, batch.k);
                if best.row.len() == batch.k {
                    return Ok(best);
                }
            }
            if is_last {
                return Ok(best);
            }
            widening = MOST_WIDENING.min(2 * widening);
            let others =
                Condition::outside(batch.group_by.unwrap_or_default(), best.groups.iter().flatten().cloned().collect());
            let found: KeySet = best.row.iter().map(|one| one.1.clone()).collect();
            let own = batch.for_row(row).filter.unwrap_or(Filter::All(&[]));
            let filters = [own, Filter::Where(&others), Filter::Deny(&found)];
            let rest = Batch { filter: Some(Filter::All(&filters)), sharing: 1, ..widened(widening) };
            latest = searcher.find(&rest, &[row], deepened(widening), &Workers::alone(), work)?.swap_remove(0);
        }
    };
    widened(FIRST_WIDENING).require_memory(rows.len())?;
    let mut first = searcher.find(&widened(FIRST_WIDENING), rows, deepened(FIRST_WIDENING), workers, work)?;
    let parts = workers.try_map(rows.chunks(TASK_QUERIES).zip(first.chunks_mut(TASK_QUERIES)), |(rows, found)| {
        let mut work = Work::default();
        for (&row, found) in rows.iter().zip(found) {
            *found = follow_up(row, std::mem::take(found), &mut work)?;
        }
        Result::Ok(work)
    })?;
    parts.into_iter().try_for_each(|part| part.map(|part| *work += part)).map(|()| first)
}
