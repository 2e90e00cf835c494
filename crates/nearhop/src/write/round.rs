//! One round of an `add`: first its rows are staged in vacant slots, and then they are linked and given their keys.

use std::ops::RangeInclusive;

use super::incoming::{Incoming, encoding_bytes};
use crate::attributes::Record;
use crate::base::{Error, Key, Result, Storage, Workers, require_memory};
use crate::memory::Line;
use crate::simd;
use crate::state::{Change, Encoded, Purpose, Staged, State};
use crate::store::Copies;

/// A round adds at most one node for this many in the graph, since its members cannot walk through each other...
const NODES_PER_NEW_NODE: usize = 32;
/// ...within these limits, and this many values. Larger rounds keep more threads busy, and hold up searches longer.
pub const ROUND_ROWS: RangeInclusive<usize> = 32..=1024;
const ROUND_VALUES: usize = 1 << 19;

/// For each link of a new node, a round holds the new row of the node that it leads to, in a list that may double.
const BYTES_PER_LINK_PAIR: usize = 2 * 2 * size_of::<u32>();

pub fn round_size(state: &State) -> usize {
    let size = (state.linked_nodes() / NODES_PER_NEW_NODE).min(ROUND_VALUES / state.settings.dim);
    if state.settings.design.one_at_a_time { 1 } else { size.clamp(*ROUND_ROWS.start(), *ROUND_ROWS.end()) }
}

/// Encodes the rows, and gives each a node. The state must have had [`hash_stored`](super::hash_stored) applied.
pub fn stage(state: &State, incoming: Incoming, workers: &Workers) -> Result<Staged> {
    let count = incoming.rows.len();
    let copies = state.copies().ok_or_else(|| Error::corrupt("no room was made for new rows"))?;
    require_memory(count * 2 * state.vectors.row_bytes() + encoding_bytes(count, incoming.dim, workers))?;
    let parts = workers.map(incoming.parts(), |part| encode(state, copies, part));

    let mut staged = Staged { parts, nodes: Vec::with_capacity(count), new_rows: Vec::with_capacity(count) };
    let mut vacant = state.sweep().vacant(&state.graph);
    let mut earlier_rows = Copies::default();
    for row in 0..count {
        let hash = staged.hash(row);
        let vector = staged.vector(row);
        let stored = copies.find(hash, |node| state.vectors.row(node) == vector);
        let earlier = || earlier_rows.find(hash, |other| staged.vector(other as usize) == vector);
        let copy = stored.or_else(|| earlier().map(|other| staged.nodes[other as usize]));
        if copy.is_none() {
            earlier_rows.insert(hash, row as u32);
            staged.new_rows.push(row);
        }
        staged.nodes.extend(copy.or_else(|| vacant.next()));
    }
    Ok(staged)
}

/// Links the new nodes of a state that has them `staged`. Searches see none of the `keys` before, and all of them after.
pub fn link<'a>(
    state: &State,
    staged: &'a Staged,
    keys: Vec<Key>,
    records: Vec<Record>,
    workers: &Workers,
) -> Result<Change<'a>> {
    let nodes: Vec<u32> = staged.new_nodes().collect();
    let m = state.graph.m();
    require_memory((nodes.len() * m).min(state.linked_nodes() + nodes.len()) * m * BYTES_PER_LINK_PAIR)?;
    let insertion = state.linker().insert(workers, &nodes, &mut state.random(Purpose::Levels))?;
    state.vectors.intact().map(|()| Change::Insert { staged, keys, records, insertion })
}

fn encode(state: &State, copies: &Copies, part: Incoming) -> Encoded {
    let rows = part.rows.len();
    let format = state.vectors.format;
    let dim = state.settings.dim;
    let mut scratch = Vec::new();
    let mut stored = vec![0u32; rows * format.row_bytes() / size_of::<u32>()];
    let mut values = Vec::with_capacity(rows * dim);
    let mut hashes = Vec::new();
    let mut losses = Vec::new();
    for (original, bytes) in part.iter().zip(bytemuck::cast_slice_mut(&mut stored).chunks_exact_mut(format.row_bytes()))
    {
        format.encode(original, bytes);
        hashes.push(copies.hash(bytes));
        let kept = format.decode(bytes, &mut scratch);
        values.extend_from_slice(kept);
        if format.storage != Storage::F32 {
            losses.push((simd::squared_distance(original, kept), simd::dot(original, original)));
        }
    }
    let mut codes = vec![Line::ZERO; rows * state.codes.as_ref().map_or(0, |codes| codes.rows.width())];
    state.settings.metric.prepare(&mut values, dim);
    let misfits = state.codes.as_ref().map_or(0, |fitted| fitted.codec.encode(&values, &mut codes));
    Encoded { vectors: stored, hashes, codes, misfits, losses }
}
