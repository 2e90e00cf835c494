//! One round of an `add`: storing its rows, linking them, and giving them their keys.

use std::ops::RangeInclusive;

use super::write::Writer;
use crate::base::{Key, Result, Storage};
use crate::hnsw::{NewNode, draw_level};
use crate::memory::Line;
use crate::simd;
use crate::state::{Purpose, State};
use crate::store::Copies;

/// A round adds at most one node for this many in the graph, since its members cannot walk through each other...
const NODES_PER_NEW_NODE: usize = 32;
/// ...within these limits, and this many values. Larger rounds keep more threads busy, and hold up searches longer.
pub const ROUND_ROWS: RangeInclusive<usize> = 32..=1024;
const ROUND_VALUES: usize = 1 << 19;

/// Some rows in the form that they are stored in.
struct Encoded {
    /// Words, so that rows are aligned for floats.
    vectors: Vec<u32>,
    hashes: Vec<u32>,
    codes: Vec<Line>,
    misfits: usize,
    /// For each row, the squared norm of what storage lost, and that of the row.
    losses: Vec<(f32, f32)>,
}

impl Writer<'_, '_> {
    /// Gets the memory for `rows` more rows, so that no round fails part-way or holds up searches to grow a table.
    pub fn make_room(&mut self, rows: usize) -> Result<()> {
        let state = self.turn.read();
        if self.turn.copies.is_none() {
            let nodes = state.keys.live().to_vec();
            let mut copies = Copies::default();
            let hash =
                |nodes: &[u32]| nodes.iter().map(|&node| copies.hash(state.vectors.row(node))).collect::<Vec<_>>();
            let hashes = self.workers.try_map(nodes.chunks(4096), hash)?;
            hashes.into_iter().flatten().zip(nodes).for_each(|(hash, node)| copies.insert(hash, node));
            self.turn.copies = Some(copies);
        }
        self.turn.copies.get_or_insert_default().reserve(rows);
        let table = state.keys.grown_table(rows);
        let slots = state.graph.slots() + rows;
        drop(state);
        let mut state = self.turn.write();
        state.keys.install(table);
        state.reserve(slots)
    }

    /// Searches see none of the round's keys until the last step, and then all of them.
    pub fn add_round(&mut self, vectors: &[f32], keys: &[Key], rows: &[usize]) -> Result<()> {
        let state = self.turn.read();
        let copies = self.turn.copies.get_or_insert_default() as &Copies;
        let encoded = self.workers.map(rows.chunks(64), |rows| encode(&state, copies, vectors, rows));
        let mut random = state.random(Purpose::Levels);
        drop(state);
        let (homes, nodes) = self.store(&encoded)?;

        let state = self.turn.read();
        let level = |_| if state.settings.design.single_layer { 0 } else { draw_level(&mut random, state.graph.m()) };
        let levels: Vec<usize> = nodes.iter().map(level).collect();
        let new_nodes = state.linker(&state.geometry()).search(&self.workers, &nodes, &levels);
        // Nothing leads to the new nodes yet, so a caller who stops here loses only their slots' contents.
        let new_nodes = new_nodes.inspect_err(|_| {
            nodes.iter().for_each(|&node| self.turn.forget(&state, node));
            self.turn.sweep.give_back(&nodes);
        })?;
        let spanning = state.is_tuned();
        drop(state);
        NewNode::place(&new_nodes, &mut self.turn.write().graph, spanning);

        let state = self.turn.read();
        let relinks = state.linker(&state.geometry()).link_back(&self.workers, &new_nodes);
        drop(state);

        let mut state = self.turn.write();
        relinks.iter().for_each(|relinks| relinks.apply(&mut state.graph));
        let mut replaced = Vec::new();
        for (&row, home) in rows.iter().zip(homes) {
            state.history.key_rules.note(&keys[row]);
            replaced.extend(state.keys.insert(keys[row].clone(), home));
        }
        state.history.added += rows.len() as u64;
        self.turn.retire(&mut state, &replaced);
        Ok(())
    }

    /// Gives each row a node: the one that holds its exact copy, or a new one. Returns those, and the new ones apart.
    fn store(&mut self, encoded: &[Encoded]) -> Result<(Vec<u32>, Vec<u32>)> {
        let state = &mut *self.turn.write();
        let notes = &mut *self.turn;
        let copies = notes.copies.get_or_insert_default();
        let mut homes = Vec::new();
        let mut fresh = Vec::new();
        for part in encoded {
            let rows = bytemuck::cast_slice::<_, u8>(&part.vectors).chunks_exact(state.vectors.rows.width());
            for (at, (row, &hash)) in rows.zip(&part.hashes).enumerate() {
                if let Some(node) = copies.find(hash, |node| state.vectors.row(node) == row) {
                    homes.push(node);
                    continue;
                }
                let node = notes.sweep.take_free_slot().unwrap_or(state.graph.slots() as u32);
                state.grow(state.graph.slots().max(node as usize + 1))?;
                state.vectors.rows.row_mut(node).copy_from_slice(row);
                if let Some(code) = state.codes.as_mut().map(|codes| codes.rows.row_mut(node)) {
                    code.copy_from_slice(&part.codes[at * code.len()..][..code.len()]);
                }
                copies.insert(hash, node);
                homes.push(node);
                fresh.push(node);
            }
            // Rows that the last fit was made for are not news.
            if state.history.added >= state.history.fitted_at {
                state.history.misfits += part.misfits as u64;
            }
            for &(lost, norm) in &part.losses {
                state.history.absolute_loss += f64::from(lost);
                state.history.relative_loss += f64::from(lost / norm.max(f32::MIN_POSITIVE));
            }
        }
        Ok((homes, fresh))
    }
}

impl State {
    pub fn round_size(&self) -> usize {
        let size = (self.nodes() / NODES_PER_NEW_NODE).min(ROUND_VALUES / self.settings.dim);
        if self.settings.design.one_at_a_time { 1 } else { size.clamp(*ROUND_ROWS.start(), *ROUND_ROWS.end()) }
    }
}

fn encode(state: &State, copies: &Copies, vectors: &[f32], rows: &[usize]) -> Encoded {
    let format = state.vectors.format;
    let dim = state.settings.dim;
    let mut scratch = Vec::new();
    let mut stored = vec![0u32; rows.len() * format.row_bytes() / 4];
    let mut values = Vec::with_capacity(rows.len() * dim);
    let mut hashes = Vec::new();
    let mut losses = Vec::new();
    for (&row, bytes) in rows.iter().zip(bytemuck::cast_slice_mut(&mut stored).chunks_exact_mut(format.row_bytes())) {
        let original = &vectors[row * dim..][..dim];
        format.encode(original, bytes);
        hashes.push(copies.hash(bytes));
        let kept = format.decode(bytes, &mut scratch);
        values.extend_from_slice(kept);
        if format.storage != Storage::F32 {
            losses.push((simd::squared_distance(original, kept), simd::dot(original, original)));
        }
    }
    let mut codes = vec![Line::ZERO; rows.len() * state.codes.as_ref().map_or(0, |codes| codes.rows.width())];
    state.settings.metric.prepare(&mut values, dim);
    let misfits = state.codes.as_ref().map_or(0, |fitted| fitted.codec.encode(&values, &mut codes));
    Encoded { vectors: stored, hashes, codes, misfits, losses }
}
