//! The order in which the rows of an `add` are linked.

use super::incoming::{Incoming, PART_ROWS, encoding_bytes};
use crate::base::{Result, Workers, require_memory};
use crate::codes::Codec;
use crate::memory::{Line, Rows};

/// The positions, scores and halves that ordering keeps for each row.
const ORDERING_BYTES: usize = 32;

/// The rows' one-line codes, and their positions by region. Rows that are linked one after another then find most of what they
/// read in cache, and end up close in memory.
pub fn order_by_region(codec: &Codec, incoming: Incoming, workers: &Workers) -> Result<(Rows<Line>, Vec<u32>)> {
    let count = incoming.rows.len();
    let codec = codec.first_line();
    let mut codes = Rows::zeroed(1, count)?;
    require_memory(count * ORDERING_BYTES + encoding_bytes(count, incoming.dim, workers))?;
    workers.try_map(incoming.parts().zip(codes.all_mut().chunks_mut(PART_ROWS)), |(part, codes)| {
        let mut values = part.iter().collect::<Vec<_>>().concat();
        codec.metric.prepare(&mut values, part.dim);
        codec.encode(values.chunks_exact(part.dim), codes);
    })?;
    let order = codec.order_by_region(codes.all(), workers)?;
    Ok((codes, order))
}
