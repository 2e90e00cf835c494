//! Cutting the rows of an `add` into waves, and each wave into rounds.

use std::ops::RangeInclusive;

use crate::state::State;

/// A wave at most doubles the graph, so it stays a fair sample of the call. The upper limit bounds its memory.
pub const WAVE_ROWS: RangeInclusive<usize> = 1024..=1 << 20;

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

pub fn wave_size(state: &State) -> usize {
    state.linked_nodes().clamp(*WAVE_ROWS.start(), *WAVE_ROWS.end())
}

/// The rows of a wave that are still to be added.
pub struct Wave<'a> {
    /// Equal stretches of its order, but for the last. A round takes a run from each, so its runs lie far apart.
    stretches: Vec<&'a [usize]>,
}

/// Rows that are linked at the same time.
pub struct Round {
    pub rows: Vec<usize>,
    /// The length of its runs, but for the last.
    pub run: usize,
}

impl<'a> Wave<'a> {
    pub fn new(state: &State, rows: &'a [usize]) -> Self {
        let runs = round_size(state).min(rows.len() / LEAST_ROUNDS) / RUN_ROWS;
        let runs = if state.settings.design.keep_order { 1 } else { runs.max(1) };
        Self { stretches: rows.chunks(rows.len().div_ceil(runs).max(1)).collect() }
    }

    pub fn next_round(&mut self, state: &State) -> Option<Round> {
        let left = self.stretches.first().filter(|left| !left.is_empty())?.len();
        let run = (round_size(state) / self.stretches.len()).clamp(1, MOST_RUN_ROWS).min(left);
        let runs = self.stretches.iter_mut().filter_map(|stretch| stretch.split_off(..run.min(stretch.len())));
        Some(Round { rows: runs.flatten().copied().collect(), run })
    }
}

fn round_size(state: &State) -> usize {
    let size = (state.linked_nodes() / NODES_PER_NEW_NODE).min(ROUND_VALUES / state.settings.dim);
    if state.settings.design.one_at_a_time { 1 } else { size.clamp(*ROUND_ROWS.start(), *ROUND_ROWS.end()) }
}
