//! Making the tables ready to be changed.

use crate::base::{Result, Workers, require_memory};
use crate::graph::Graph;
use crate::memory::Line;
use crate::state::{Change, State};
use crate::store::{Copies, Format, Keys};

/// The rows that a thread hashes at a time.
const TASK_ROWS: usize = 4096;

/// Brings mapped vectors into memory, where they can be changed, in rows that can also hold `incoming`.
pub fn own_vectors(state: &State, incoming: &[f32]) -> Result<Option<Change<'static>>> {
    let old = state.vectors.format;
    let slots = state.graph.slots();
    let format = Format { narrow: (old.narrow || slots == 0) && old.could_narrow(incoming), ..old };
    let must_copy = state.vectors.mapped.is_some() || format.narrow != old.narrow;
    must_copy.then(|| state.vectors.copied(slots, format).map(Change::ReplaceVectors)).transpose()
}

/// Gets the memory for `rows` more rows, so that no round holds up searches to grow a table.
pub fn make_room(state: &State, rows: usize, workers: &Workers) -> Result<Change<'static>> {
    // Asked for at once, so that a call that is too large leaves no table grown.
    let code_bytes = state.codes.as_ref().map_or(0, |codes| codes.rows.width() * size_of::<Line>());
    let links_and_keys = Graph::expected_bytes(rows, state.graph.m()) + Keys::expected_bytes(rows);
    require_memory(rows * (state.vectors.rows.width() + code_bytes) + links_and_keys)?;

    let copies = match state.copies() {
        Some(copies) if copies.has_room(rows) => None,
        Some(copies) => Some(copies.grown(rows)?),
        None => Some(hash_stored(state, rows, workers)?),
    };
    Ok(Change::Reserve { slots: state.graph.slots() + rows, key_table: state.keys.grown_table(rows)?, copies })
}

fn hash_stored(state: &State, more: usize, workers: &Workers) -> Result<Copies> {
    let nodes = state.live_nodes()?;
    let mut copies = Copies::default().grown(nodes.len() + more)?;
    require_memory(size_of_val(&nodes[..]))?;
    let hash = |nodes: &[u32]| nodes.iter().map(|&node| copies.hash(state.vectors.row(node))).collect::<Vec<_>>();
    let hashes = workers.try_map(nodes.chunks(TASK_ROWS), hash)?;
    hashes.into_iter().flatten().zip(nodes).for_each(|(hash, node)| copies.insert(hash, node));
    Ok(copies)
}
