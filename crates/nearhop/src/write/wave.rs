//! Cutting the rows of an `add` into waves, and each wave into rounds.

use std::ops::{Range, RangeInclusive};

use super::candidates::{Candidates, fanout};
use super::incoming::Incoming;
use super::order::order_by_region;
use crate::base::{Error, Result, Workers};
use crate::state::State;

/// The upper limit bounds a wave's memory. One that walks for its links at most doubles the graph, which so stays a fair
/// sample of the call.
const WAVE_ROWS: RangeInclusive<usize> = 1024..=1 << 20;
/// A wave of at least so many rows, and half as many as the graph has, gets its candidates from matrix products. It may
/// grow the graph by this factor.
const LEAST_BULK_ROWS: usize = 1 << 16;
const BULK_GROWTH: usize = 8;

/// A round adds at most one node for this many in the graph, since its members cannot walk through each other...
const NODES_PER_NEW_NODE: usize = 32;
/// ...within these limits, and this many values. Larger rounds keep more threads busy, and hold up searches longer.
const ROUND_ROWS: RangeInclusive<usize> = 32..=4096;
const ROUND_VALUES: usize = 1 << 21;

/// Each row of a round is compared with those before it in its run. Runs are about this long...
const RUN_ROWS: usize = 256;
/// ...if the wave has this many rounds, so that later rows join up what separate runs could not. Any other round is one
/// run, of at most this many rows.
const LEAST_ROUNDS: usize = 16;
const MOST_RUN_ROWS: usize = 1024;

/// How many of the rows that are `left` of a call make its next wave.
pub fn wave_size(state: &State, left: usize) -> usize {
    let nodes = state.linked_nodes();
    // The products take in the whole graph each time, so the last wave should be the largest.
    let sizes = std::iter::successors(Some(nodes + left), |size| Some(size / BULK_GROWTH));
    let next = sizes.take_while(|&size| size > nodes + nodes / 4).last().map_or(left, |size| size - nodes);
    let most = if is_bulk(state, next) { next } else { nodes.min(next).max(*WAVE_ROWS.start()) };
    most.min(*WAVE_ROWS.end()).min(left)
}

fn is_bulk(state: &State, rows: usize) -> bool {
    is_ordered(state, rows) && fanout(state).is_some() && rows >= LEAST_BULK_ROWS.max(state.linked_nodes() / 2)
}

fn is_ordered(state: &State, rows: usize) -> bool {
    state.codes.is_some() && rows > *WAVE_ROWS.start() && !state.settings.design.keep_order
}

/// Rows of a call, in the order that they are linked.
pub struct Wave {
    rows: Vec<usize>,
    pub candidates: Option<Candidates>,
    /// What is left of equal stretches of them. A round takes a run from each, so its runs lie far apart.
    stretches: Vec<Range<usize>>,
}

/// Rows that are linked at the same time.
pub struct Round {
    pub rows: Vec<usize>,
    /// Where they are in their wave.
    pub positions: Vec<usize>,
    /// The length of its runs, but for the last.
    pub run: usize,
}

impl Wave {
    pub fn new(state: &State, incoming: Incoming, workers: &Workers) -> Result<Self> {
        let count = incoming.rows.len();
        let mut rows = incoming.rows.to_vec();
        let mut candidates = None;
        if let Some(stored) = state.codes.as_ref().filter(|_| is_ordered(state, count)) {
            let (codes, order) = order_by_region(&stored.codec, incoming, workers)?;
            rows.iter_mut().zip(&order).for_each(|(row, &at)| *row = incoming.rows[at as usize]);
            if let Some(fanout) = fanout(state).filter(|_| is_bulk(state, count)) {
                candidates = match Candidates::new(state, stored, codes, &order, fanout, workers) {
                    // Walks need no memory, and make as good a graph.
                    Err(Error::OutOfMemory { .. }) => None,
                    found => Some(found?),
                };
            }
        }
        let widest = round_size(state, state.linked_nodes() + if candidates.is_some() { count / 2 } else { 0 });
        let runs = if state.settings.design.keep_order { 1 } else { widest.min(count / LEAST_ROUNDS) / RUN_ROWS };
        let stretch = count.div_ceil(runs.max(1)).max(1);
        let stretches = (0..count).step_by(stretch).map(|start| start..count.min(start + stretch)).collect();
        Ok(Self { rows, candidates, stretches })
    }

    pub fn next_round(&mut self, state: &State) -> Option<Round> {
        let left = self.stretches.first().filter(|left| !left.is_empty())?.len();
        let run = (round_size(state, state.linked_nodes()) / self.stretches.len()).clamp(1, MOST_RUN_ROWS).min(left);
        let positions: Vec<usize> = self.stretches.iter_mut().flat_map(|stretch| stretch.take(run)).collect();
        Some(Round { rows: positions.iter().map(|&at| self.rows[at]).collect(), positions, run })
    }
}

/// For a graph of so many `nodes`.
fn round_size(state: &State, nodes: usize) -> usize {
    let size = (nodes / NODES_PER_NEW_NODE).min(ROUND_VALUES / state.settings.dim);
    if state.settings.design.one_at_a_time { 1 } else { size.clamp(*ROUND_ROWS.start(), *ROUND_ROWS.end()) }
}
