//! Making the tables ready to be changed.

use super::request::TASK_VALUES;
use crate::base::{Result, Workers, require_memory};
use crate::graph::Graph;
use crate::memory::{Line, Rows};
use crate::state::{Change, State};
use crate::store::{Copies, Format, Keys, Vectors};

/// The rows that a thread hashes at a time.
const TASK_ROWS: usize = 4096;

/// The format that holds the stored vectors and `incoming` too, if theirs does not or a narrower one does.
pub fn format_for(state: &State, incoming: &[f32], workers: &Workers) -> Option<Format> {
    let old = state.vectors.format;
    let all_narrow =
        || workers.map(incoming.chunks(TASK_VALUES), |part| old.could_narrow(part)).into_iter().all(|is| is);
    let narrow = (old.narrow || state.graph.slots() == 0) && all_narrow();
    (narrow != old.narrow).then_some(Format { narrow, ..old })
}

/// Keeps the vectors in memory in another format.
pub fn convert_vectors(state: &State, format: Format) -> Result<Change<'static>> {
    let mut rows = Rows::zeroed(format.row_bytes(), state.graph.slots())?;
    (0..state.graph.slots() as u32).for_each(|node| state.vectors.converted(node, format, rows.row_mut(node)));
    state.vectors.intact().map(|()| Change::ReplaceVectors(Vectors::in_memory(format, rows)))
}

/// Gets the memory for `rows` more rows, so that no round holds up searches to grow a table. Of their `vectors`, only
/// so many are to be held in memory.
pub fn make_room(state: &State, rows: usize, vectors: usize) -> Result<Change<'static>> {
    // Asked for at once, so that a call that is too large leaves no table grown.
    let code_bytes = state.codes.as_ref().map_or(0, |codes| codes.rows.width() * size_of::<Line>());
    let links_and_keys = Graph::expected_bytes(rows, state.graph.m()) + Keys::expected_bytes(rows);
    require_memory(vectors * state.vectors.row_bytes() + rows * code_bytes + links_and_keys)?;

    let copies = state.copies().filter(|copies| !copies.has_room(rows)).map(|copies| copies.grown(rows)).transpose()?;
    Ok(Change::Reserve { slots: state.graph.slots() + rows, vectors, key_table: state.keys.grown_table(rows)?, copies })
}

/// Makes the table that finds exact copies, with room for `more` rows, unless there is one.
pub fn hash_stored(state: &State, more: usize, workers: &Workers) -> Result<Option<Change<'static>>> {
    if state.copies().is_some() {
        return Ok(None);
    }
    let nodes = state.live_nodes()?;
    let mut copies = Copies::default().grown(nodes.len() + more)?;
    require_memory(size_of_val(&nodes[..]))?;
    let hash = |nodes: &[u32]| nodes.iter().map(|&node| copies.hash(state.vectors.row(node))).collect::<Vec<_>>();
    let hashes = workers.try_map(nodes.chunks(TASK_ROWS), hash)?;
    hashes.into_iter().flatten().zip(nodes).for_each(|(hash, node)| copies.insert(hash, node));
    state.vectors.intact().map(|()| Some(Change::SetCopies(copies)))
}
