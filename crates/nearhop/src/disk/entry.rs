//! How a log holds a change. These types are the format, in postcard's wire format, and new variants go last.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::format::{SavedCalibration, SavedShape};
use crate::attributes::{Record, append};
use crate::base::{Key, require_memory, reserve};
use crate::codes::Codes;
use crate::graph::{Insertion, NewNode, Relinks};
use crate::state::{Change, Fit, Staged, State};
use crate::store::Address;

/// Links are logged with the rows, so that following a log costs a copy and not an insertion.
#[derive(Serialize, Deserialize)]
pub enum Entry<'a> {
    Insert(#[serde(borrow)] SavedInsert<'a>),
    Remove(Vec<SavedKey<'a>>),
    Rekey {
        removed: Vec<SavedKey<'a>>,
        given: Vec<(SavedKey<'a>, u32, &'a Bytes)>,
    },
    Retire(Cow<'a, [u32]>),
    Update(Vec<(SavedKey<'a>, &'a Bytes)>),
    Repair {
        start: usize,
        end: usize,
        relinks: SavedRelinks<'a>,
    },
    /// As in the file.
    Schema(Cow<'a, str>),
    /// The code of each slot follows it.
    Refit {
        codes: Option<SavedCodes<'a>>,
        m: usize,
        size: u64,
        added: u64,
        misfit_share: f32,
    },
    Calibrate {
        calibration: SavedCalibration,
        tuning: Option<Cow<'a, [f32]>>,
    },
    Metadata(Cow<'a, BTreeMap<String, String>>),
    ExtendFit(u64),
}

#[derive(Serialize, Deserialize)]
pub enum SavedKey<'a> {
    Int(u64),
    Text(&'a str),
    Negative(i64),
}

#[derive(Serialize, Deserialize)]
pub struct SavedInsert<'a> {
    /// The vectors and the codes of the rows, in parts.
    #[serde(borrow)]
    pub parts: Vec<(&'a Bytes, &'a Bytes)>,
    pub misfits: usize,
    pub losses: Vec<(f32, f32)>,
    pub nodes: Cow<'a, [u32]>,
    pub new: Vec<SavedNode<'a>>,
    pub relinks: SavedRelinks<'a>,
    pub keys: Vec<SavedKey<'a>>,
    pub records: Vec<&'a Bytes>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedNode<'a> {
    pub row: usize,
    pub links: Cow<'a, [Vec<u32>]>,
    pub parent: Option<u32>,
    pub dense: bool,
    pub outlier: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SavedRelinks<'a> {
    /// Each row's node and layer, and its links as u32s.
    #[serde(borrow)]
    pub rows: Vec<(u32, usize, &'a Bytes)>,
    pub dense: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedCodes<'a> {
    pub shape: SavedShape,
    pub mean: Cow<'a, [f32]>,
    /// The lines and the steps of each.
    #[serde(borrow)]
    pub panels: Vec<(&'a Bytes, &'a Bytes)>,
}

/// Appends the entry of a change to `state`, if it needs one. False if `entries` would then pass `most_bytes`, or if it
/// changes nearly everything.
pub fn log_change(state: &State, change: &Change, entries: &mut Vec<u8>, most_bytes: usize) -> bool {
    let entry = match change {
        // These are a process's own business, such as getting memory.
        Change::Reserve { .. }
        | Change::SetCopies(_)
        | Change::ReserveRemovals(_)
        | Change::ReserveUpdates(_)
        | Change::ReplaceRecords(_)
        | Change::Remap(..)
        | Change::Stage(_) => return true,
        Change::Replace(_) | Change::ReplaceVectors(_) => return false,
        Change::Insert { staged, keys, records, insertion } => Entry::Insert(insert(staged, keys, records, insertion)),
        Change::Remove(keys) => Entry::Remove(keys.iter().map(SavedKey::from).collect()),
        Change::Rekey { removed, given } => Entry::Rekey {
            removed: removed.iter().map(SavedKey::from).collect(),
            given: given.iter().map(|(key, node, record)| (key.into(), *node, bytes(&record.0))).collect(),
        },
        Change::Retire(nodes) => Entry::Retire(Cow::Borrowed(nodes)),
        Change::Update(updates) => Entry::Update(
            updates.iter().map(|(address, record)| (saved_key(state, *address), bytes(&record.0))).collect(),
        ),
        Change::Repair { slots, relinks } => {
            Entry::Repair { start: slots.start, end: slots.end, relinks: relinks[..].into() }
        }
        Change::SetSchema(schema) => match serde_json::to_string(schema) {
            Ok(names) => Entry::Schema(names.into()),
            Err(_) => return false,
        },
        Change::Refit { codes, graph, fit: Fit { size, added, misfit_share, .. } } => Entry::Refit {
            codes: codes.as_ref().map(SavedCodes::from),
            m: graph.as_ref().map_or(state.graph.m(), |graph| graph.m()),
            size: *size,
            added: *added,
            misfit_share: *misfit_share,
        },
        Change::ExtendFit(size) => Entry::ExtendFit(*size),
        Change::Calibrate { calibration, tuning } => {
            Entry::Calibrate { calibration: calibration.clone().into(), tuning: tuning.as_deref().map(Cow::Borrowed) }
        }
        Change::SetMetadata(metadata) => Entry::Metadata(Cow::Borrowed(metadata)),
    };
    let table: &[u8] = match change {
        Change::Refit { codes: Some(codes), .. } => bytemuck::cast_slice(codes.rows.all()),
        _ => &[],
    };
    let Ok(len) = postcard::serialized_size(&entry) else { return false };
    let bytes = size_of::<u64>() + len + table.len();
    let total = entries.len() + bytes;
    // Framing them will take as much memory again.
    if total > most_bytes || reserve(entries, bytes).and_then(|()| require_memory(total)).is_err() {
        return false;
    }
    entries.extend((len as u64).to_le_bytes());
    append(&entry, entries);
    entries.extend(table);
    true
}

fn bytes<T: bytemuck::Pod>(items: &[T]) -> &Bytes {
    Bytes::new(bytemuck::cast_slice(items))
}

fn insert<'a>(staged: &'a Staged, keys: &'a [Key], records: &'a [Record], insertion: &'a Insertion) -> SavedInsert<'a> {
    let node = |(&row, new): (&usize, &'a NewNode)| SavedNode {
        row,
        links: Cow::Borrowed(&new.links),
        parent: new.parent,
        dense: new.dense,
        outlier: new.outlier,
    };
    SavedInsert {
        parts: staged.parts.iter().map(|part| (bytes(&part.vectors), bytes(&part.codes))).collect(),
        misfits: staged.parts.iter().map(|part| part.misfits).sum(),
        losses: staged.parts.iter().flat_map(|part| &part.losses).copied().collect(),
        nodes: Cow::Borrowed(&staged.nodes),
        new: staged.new_rows.iter().zip(&insertion.nodes).map(node).collect(),
        relinks: insertion.relinks[..].into(),
        keys: keys.iter().map(SavedKey::from).collect(),
        records: records.iter().map(|record| bytes(&record.0)).collect(),
    }
}

fn saved_key(state: &State, address: Address) -> SavedKey<'_> {
    match state.keys.key_at(address) {
        Key::Negative(key) => SavedKey::Negative(key),
        Key::Int(key) => SavedKey::Int(key),
        Key::Text(_) => SavedKey::Text(state.keys.text_at(address).unwrap_or_default()),
    }
}

impl<'a> From<&'a Key> for SavedKey<'a> {
    fn from(key: &'a Key) -> Self {
        match key {
            Key::Negative(key) => Self::Negative(*key),
            Key::Int(key) => Self::Int(*key),
            Key::Text(key) => Self::Text(key),
        }
    }
}

impl<'a> From<&'a [Relinks]> for SavedRelinks<'a> {
    fn from(all: &'a [Relinks]) -> Self {
        Self {
            rows: all.iter().flat_map(Relinks::rows).map(|(node, layer, links)| (node, layer, bytes(links))).collect(),
            dense: all.iter().flat_map(|relinks| &relinks.dense).copied().collect(),
        }
    }
}

impl<'a> From<&'a Codes> for SavedCodes<'a> {
    fn from(Codes { codec, .. }: &'a Codes) -> Self {
        Self {
            shape: SavedShape(codec.shape),
            mean: Cow::Borrowed(&codec.mean),
            panels: codec.panels.iter().map(|panel| (bytes(&panel.lines), bytes(&panel.steps))).collect(),
        }
    }
}
