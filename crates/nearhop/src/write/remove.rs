//! Removing keys, repairing the links to their nodes, and giving their memory back.

use super::attributes::renumbered;
use crate::attributes::AttributeStore;
use crate::base::{Key, Result, Workers, require_memory};
use crate::codes::Codes;
use crate::graph::Extent;
use crate::state::{Calibration, Change, Contents, History, State};
use crate::store::Keys;

/// The most slots repaired in one step that searches wait for.
const REPAIR_STEP: usize = 8192;
/// The tables are rebuilt once fewer than one slot in this many is in use.
const SLOTS_PER_NODE: usize = 2;

/// For a few `keys`. An index that loses its last starts afresh, keeping only what its user told it.
pub fn remove<'a>(state: &State, keys: &'a [Key]) -> Result<Change<'a>> {
    let removes_all = state.keys.len() <= keys.len() && state.keys.iter().all(|(key, _)| keys.contains(&key));
    Ok(if removes_all { Change::Replace(Box::new(State::new(emptied(state)?))) } else { Change::Remove(keys) })
}

/// What is left of an index with no key.
fn emptied(state: &State) -> Result<Contents> {
    require_memory(size_of_val(&state.tuning[..]))?;
    Ok(Contents {
        tuning: state.tuning.clone(),
        metadata: state.metadata.clone(),
        attributes: AttributeStore::new(state.attributes.schema().clone(), Default::default())?,
        history: History { key_rules: state.history.key_rules, ..History::default() },
        calibration: Calibration { tuned_k: state.calibration.tuned_k, ..Calibration::default() },
        ..Contents::empty(state.settings.clone())
    })
}

/// The sweep's next step, unless it has gone to this `extent`.
pub fn repair(state: &State, extent: Extent, workers: &Workers) -> Result<Option<Change<'static>>> {
    let Some(slots) = state.sweep().next(state.graph.slots(), REPAIR_STEP, extent) else { return Ok(None) };
    // The lists of new rows may double as they grow.
    require_memory(2 * slots.len() * state.graph.capacity(0) * size_of::<u32>())?;
    Ok(Some(Change::Repair { relinks: state.linker().repair(workers, slots.clone()), slots }))
}

/// Whether [`compact`] would free much memory.
pub fn is_sparse(state: &State) -> bool {
    state.nodes() * SLOTS_PER_NODE < state.graph.slots() || state.keys.has_shrunk()
}

/// The same index in tables that just hold it. Its sweep must be clean.
pub fn compact(state: &State) -> Result<Change<'static>> {
    let numbering = state.numbering()?;
    let nodes = &numbering.old;
    let codes = |codes: &Codes| codes.rows.select(nodes).map(|rows| Codes { codec: codes.codec.clone(), rows });
    let keys = state.keys.iter().map(|(key, node)| Ok((key, numbering.of(node))));
    Ok(Change::Replace(Box::new(State::new(Contents {
        graph: numbering.renumber(&state.graph)?,
        vectors: state.vectors.select(nodes)?,
        codes: state.codes.as_ref().map(codes).transpose()?,
        keys: Keys::from_distinct(nodes.len(), keys)?,
        attributes: renumbered(state)?,
        calibration: state.calibration.clone(),
        history: state.history,
        ..emptied(state)?
    }))))
}
