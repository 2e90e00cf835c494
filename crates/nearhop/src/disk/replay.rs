//! Applying a commit from a log. Checksums catch accidents; the checks here keep even a forged log from causing a panic.

use bytemuck::{Pod, pod_collect_to_vec};
use hashbrown::HashSet;
use serde_bytes::Bytes;

use super::attributes::parse_schema;
use super::entries::Entries;
use super::entry::{Entry, SavedCodes, SavedInsert, SavedKey, SavedNode, SavedRelinks};
use super::load::{check_calibration, check_counts, codec};
use crate::attributes::{Record, take};
use crate::base::{Error, Key, MAX_M, Result, require_memory, verify};
use crate::codes::Codes;
use crate::graph::{Extent, Graph, Insertion, MAX_LEVEL, NewNode, Relinks};
use crate::memory::{Line, Rows};
use crate::state::{Calibration, Change, Encoded, Fit, Staged, State};
use crate::write;

/// What a byte of an entry may come to once it is parsed.
const PARSED_BYTES: usize = 4;

/// Returns whether the index was calibrated. After an error the state may hold a part of the commit.
pub fn replay(state: &mut State, entries: &mut Entries) -> Result<bool> {
    let mut is_calibrated = false;
    let mut bytes = Vec::new();
    while entries.read_next(&mut bytes)? {
        require_memory(PARSED_BYTES * bytes.len())?;
        let entry = take(&mut &bytes[..]).ok_or_else(|| Error::corrupt("an entry cannot be read"))?;
        is_calibrated |= matches!(entry, Entry::Calibrate { .. });
        apply(state, entry, entries)?;
    }
    verify!(state.keyless().is_empty(), "a node is left without a key");
    write::collect_garbage(state)?.map_or(Ok(()), |mut change| state.apply(&mut change))?;
    Ok(is_calibrated)
}

fn apply(state: &mut State, entry: Entry, rest: &mut Entries) -> Result<()> {
    match entry {
        Entry::Insert(saved) => insert(state, saved),
        Entry::Remove(keys) => {
            state.apply(&mut Change::ReserveRemovals(keys.len()))?;
            state.apply(&mut Change::Remove(&keys.iter().map(key).collect::<Vec<_>>()))
        }
        Entry::Rekey { removed, given } => {
            let given: Vec<_> = given.iter().map(|(saved, node, bytes)| (key(saved), *node, record(bytes))).collect();
            let keys: HashSet<&Key> = given.iter().map(|(key, ..)| key).collect();
            let has_nodes = given.iter().all(|&(_, node, _)| state.is_linked(node));
            verify!(keys.len() == given.len() && has_nodes, "a key is repeated, or belongs to no node");
            state.history.key_rules.check_new(keys).map_err(Error::corrupt)?;
            state.apply(&mut write::make_room(state, given.len(), 0)?)?;
            state.apply(&mut Change::Rekey { removed: &removed.iter().map(key).collect::<Vec<_>>(), given: &given })
        }
        Entry::Retire(nodes) => {
            verify!(nodes.iter().all(|&node| state.keyless().contains(node)), "a node that is removed is in use");
            state.apply(&mut Change::ReserveRemovals(nodes.len()))?;
            state.apply(&mut Change::Retire(&nodes))
        }
        Entry::Update(rows) => {
            let update = |(saved, bytes): &(SavedKey, &Bytes)| Some((state.keys.address(&key(saved))?, record(bytes)));
            let updates: Option<Vec<_>> = rows.iter().map(update).collect();
            let updates = updates.ok_or_else(|| Error::corrupt("a key that is updated is missing"))?;
            state.apply(&mut Change::ReserveUpdates(&updates))?;
            state.apply(&mut Change::Update(&updates))
        }
        Entry::Repair { start, end, relinks: saved } => {
            let slots = state.graph.slots();
            let next = state.sweep().next(slots, end.saturating_sub(start).min(slots), Extent::Clean);
            verify!(next == Some(start..end), "a repair is out of turn");
            let relinks = vec![relinks(&state.graph, slots, saved)?];
            state.apply(&mut Change::Repair { slots: start..end, relinks })
        }
        Entry::Schema(names) => {
            let schema = parse_schema(names.as_bytes())?;
            verify!(schema.len() >= state.attributes.schema().len(), "it loses attribute names");
            state.apply(&mut Change::SetSchema(schema))
        }
        Entry::Refit { codes: saved, m, size, added, misfit_share } => {
            check_counts(&[size, added])?;
            verify!((state.graph.m()..=MAX_M).contains(&m), "a count is out of range");
            let codes = saved.map(|saved| codes(state, saved, rest)).transpose()?;
            let graph = (m > state.graph.m()).then(|| state.graph.widened(m).map(Box::new)).transpose()?;
            state.apply(&mut Change::Refit { codes, graph, fit: Fit { size, added, misfit_share, misfits: 0 } })
        }
        Entry::Calibrate { calibration, tuning } => {
            let calibration = Calibration::from(calibration);
            check_calibration(&calibration)?;
            let queries = tuning.as_deref().unwrap_or_default();
            state.settings.metric.check_rows(queries, state.settings.dim).map_err(Error::corrupt)?;
            state.apply(&mut Change::Calibrate { calibration, tuning: tuning.map(Vec::from) })
        }
        Entry::ExtendFit(size) => state.apply(&mut Change::ExtendFit(size)),
        Entry::Metadata(metadata) => state.apply(&mut Change::SetMetadata(metadata.into_owned())),
    }
}

fn insert(state: &mut State, saved: SavedInsert) -> Result<()> {
    let rows = saved.nodes.len();
    let keys: Vec<Key> = saved.keys.iter().map(key).collect();
    state.history.key_rules.check_new(&keys).map_err(Error::corrupt)?;
    let records: Vec<Record> = saved.records.iter().map(|bytes| record(bytes)).collect();
    verify!([0, rows].contains(&keys.len()) && [0, keys.len()].contains(&records.len()), "rows and keys do not match");

    let staged = staged(state, &saved)?;
    let slots = state.graph.slots().max(staged.slots());
    let nodes = new_nodes(state, &staged, slots, saved.new)?;
    let insertion = Insertion { nodes, relinks: vec![relinks(&state.graph, slots, saved.relinks)?] };
    state.apply(&mut write::make_room(state, rows, rows)?)?;
    state.apply(&mut Change::Stage(&staged))?;
    state.apply(&mut Change::Insert { staged: &staged, keys, records, insertion: &insertion })
}

fn staged(state: &State, saved: &SavedInsert) -> Result<Staged> {
    let rows = saved.nodes.len();
    let vectors: Vec<u32> = joined(saved.parts.iter().map(|part| part.0))?;
    let codes: Vec<Line> = joined(saved.parts.iter().map(|part| part.1))?;
    let row_bytes = state.vectors.row_bytes();
    let code_lines = state.codes.as_ref().map_or(0, |codes| codes.rows.width());
    let fits = size_of_val(&vectors[..]) == rows * row_bytes && codes.len() == rows * code_lines;
    verify!(fits && saved.misfits <= rows && saved.new.iter().all(|new| new.row < rows), "rows have the wrong size");

    let hash = |row| state.copies().map_or(0, |copies| copies.hash(row));
    let hashes = bytemuck::cast_slice(&vectors).chunks(row_bytes).map(hash).collect();
    let part = Encoded { vectors, codes, hashes, misfits: saved.misfits, losses: saved.losses.clone() };
    let new_rows = saved.new.iter().map(|new| new.row).collect();
    let staged = Staged { parts: vec![part], nodes: saved.nodes.to_vec(), new_rows };
    let vacant = state.sweep().vacant(&state.graph).take(saved.new.len());
    verify!(staged.new_nodes().eq(vacant), "a new node is in use");
    Ok(staged)
}

fn new_nodes(state: &State, staged: &Staged, slots: usize, saved: Vec<SavedNode>) -> Result<Vec<NewNode>> {
    let mut earlier = HashSet::with_capacity(saved.len());
    let mut nodes = Vec::with_capacity(saved.len());
    for (node, SavedNode { links, parent, dense, outlier, .. }) in staged.new_nodes().zip(saved) {
        verify!((1..=MAX_LEVEL + 1).contains(&links.len()), "a node has an impossible level");
        links.iter().enumerate().try_for_each(|(layer, links)| check_row(&state.graph, slots, node, layer, links))?;
        // So parents form no cycle.
        verify!(
            parent.is_none_or(|parent| state.is_linked(parent) || earlier.contains(&parent)),
            "a parent is no node"
        );
        earlier.insert(node);
        nodes.push(NewNode { node, links: links.into_owned(), parent, dense, outlier });
    }
    verify!(staged.nodes.iter().all(|node| state.is_linked(*node) || earlier.contains(node)), "a row has no node");
    Ok(nodes)
}

fn relinks(graph: &Graph, slots: usize, saved: SavedRelinks) -> Result<Relinks> {
    verify!(saved.dense.iter().all(|&node| (node as usize) < slots), "a mark is on no node");
    let mut relinks = Relinks::default();
    let mut links = Vec::new();
    for (node, layer, bytes) in saved.rows {
        links.clear();
        links.extend(bytes.as_chunks().0.iter().map(|&link| u32::from_le_bytes(link)));
        check_row(graph, slots, node, layer, &links)?;
        relinks.push(node, layer, &links);
    }
    relinks.dense = saved.dense;
    Ok(relinks)
}

fn check_row(graph: &Graph, slots: usize, node: u32, layer: usize, links: &[u32]) -> Result<()> {
    let last = links.iter().fold(node, |last, &link| last.max(link));
    verify!((last as usize) < slots && links.len() <= graph.capacity(layer), "a link leads to no node");
    Ok(())
}

/// It takes the table of the old codes, since filling that is much quicker than getting new memory.
fn codes(state: &mut State, saved: SavedCodes, rest: &mut Entries) -> Result<Codes> {
    let lines: Vec<Line> = joined(saved.panels.iter().map(|panel| panel.0))?;
    let steps = joined(saved.panels.iter().map(|panel| panel.1))?;
    let codec = codec(&state.settings, saved.shape.0, saved.mean.into_owned(), &lines, steps)?;
    let mut taken = Change::Refit { codes: None, graph: None, fit: state.history.fit };
    state.apply(&mut taken)?;
    let mut rows = match taken {
        Change::Refit { codes: Some(old), .. } if old.rows.width() == codec.shape.lines => old.rows,
        _ => Rows::new(codec.shape.lines),
    };
    let slots = state.graph.slots();
    rows.grow(slots)?;
    rest.fill(bytemuck::cast_slice_mut(&mut rows.all_mut()[..slots * codec.shape.lines]))?;
    Ok(Codes { codec, rows })
}

fn joined<'a, T: Pod>(parts: impl Iterator<Item = &'a Bytes>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    for part in parts {
        verify!(part.len().is_multiple_of(size_of::<T>()), "a table has the wrong size");
        items.append(&mut pod_collect_to_vec::<u8, T>(part));
    }
    Ok(items)
}

fn key(saved: &SavedKey) -> Key {
    match *saved {
        SavedKey::Int(key) => key.into(),
        SavedKey::Text(key) => key.into(),
        SavedKey::Negative(key) => Key::signed(key),
    }
}

fn record(bytes: &Bytes) -> Record {
    Record(bytes.to_vec())
}
