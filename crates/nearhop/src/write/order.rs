//! The order in which the rows of an `add` are linked.

use super::incoming::{Incoming, PART_ROWS, encoding_bytes};
use super::wave::WAVE_ROWS;
use crate::base::{Result, Workers, require_memory};
use crate::codes::Codes;
use crate::memory::Rows;
use crate::state::State;

/// The positions, scores and halves that ordering keeps for each row.
const ORDERING_BYTES: usize = 32;

/// The same rows by region, if there are enough for that to pay. Rows that are linked one after another then find most
/// of what they read in cache, and end up close in memory.
pub fn order_by_region(state: &State, incoming: Incoming, workers: &Workers) -> Result<Option<Vec<usize>>> {
    let count = incoming.rows.len();
    let Some(Codes { codec, .. }) =
        state.codes.as_ref().filter(|_| count > *WAVE_ROWS.start() && !state.settings.design.keep_order)
    else {
        return Ok(None);
    };
    let codec = codec.first_line();
    let mut codes = Rows::zeroed(1, count)?;
    require_memory(count * ORDERING_BYTES + encoding_bytes(count, incoming.dim, workers))?;
    workers.try_map(incoming.parts().zip(codes.all_mut().chunks_mut(PART_ROWS)), |(part, codes)| {
        let mut values = part.iter().collect::<Vec<_>>().concat();
        codec.metric.prepare(&mut values, part.dim);
        codec.encode(values.chunks_exact(part.dim), codes);
    })?;
    let order = codec.order_by_region(codes.all(), workers)?;
    Ok(Some(order.iter().map(|&at| incoming.rows[at as usize]).collect()))
}
