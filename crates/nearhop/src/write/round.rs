//! One round of an `add`: first its rows are staged in vacant slots, and then they are linked and given their keys.

use super::incoming::{Incoming, encoding_bytes};
use super::wave::{Round, Wave};
use crate::base::{Error, Result, Storage, Workers, require_memory};
use crate::graph::Insertion;
use crate::hnsw::NewNodes;
use crate::memory::Line;
use crate::simd;
use crate::state::{Encoded, Probe, Purpose, Staged, State};
use crate::store::Copies;

/// For each link of a new node, a round holds the new row of the node that it leads to, in a list that may double.
const BYTES_PER_LINK_PAIR: usize = 2 * 2 * size_of::<u32>();

/// Encodes the rows, and gives each a node. Also returns a probe for each new node.
///
/// The state must have had [`hash_stored`](super::hash_stored) applied.
pub fn stage(state: &State, incoming: Incoming, workers: &Workers) -> Result<(Staged, Vec<Probe>)> {
    let count = incoming.rows.len();
    let copies = state.copies().ok_or_else(|| Error::corrupt("no room was made for new rows"))?;
    let row_bytes = 2 * state.vectors.row_bytes() + 2 * incoming.dim * size_of::<f32>();
    require_memory(count * row_bytes + encoding_bytes(count, incoming.dim, workers))?;
    let (parts, rows): (_, Vec<_>) =
        workers.map(incoming.parts(), |part| encode(state, copies, part)).into_iter().unzip();

    let mut staged = Staged { parts, nodes: Vec::with_capacity(count), new_rows: Vec::with_capacity(count) };
    let mut vacant = state.sweep().vacant(&state.graph);
    let mut earlier_rows = Copies::default().grown(count)?;
    let mut probes = Vec::with_capacity(count);
    for (row, known) in rows.into_iter().flatten().enumerate() {
        let hash = staged.hash(row);
        let earlier = || earlier_rows.find(hash, |other| staged.vector(other as usize) == staged.vector(row));
        let copy = known.copy.or_else(|| earlier().map(|other| staged.nodes[other as usize]));
        if copy.is_none() {
            earlier_rows.insert(hash, row as u32);
            staged.new_rows.push(row);
            probes.push(known.probe);
        }
        staged.nodes.extend(copy.or_else(|| vacant.next()));
    }
    Ok((staged, probes))
}

/// Links the new nodes of a state that has a `round` of this `wave` staged.
pub fn link(
    state: &State,
    wave: &mut Wave,
    round: &Round,
    staged: &Staged,
    probes: Vec<Probe>,
    workers: &Workers,
) -> Result<Insertion> {
    let nodes: Vec<u32> = staged.new_nodes().collect();
    let runs: Vec<usize> = staged.new_rows.chunk_by(|a, b| a / round.run == b / round.run).map(<[_]>::len).collect();
    let near = wave.candidates.as_mut().map(|candidates| {
        candidates.note(&round.positions, &staged.nodes);
        candidates.for_round(state, staged.new_rows.iter().map(|&row| round.positions[row]).collect(), &nodes)
    });
    let new = NewNodes { nodes: &nodes, runs: &runs, near: near.as_ref().map(|near| near as _) };
    let m = state.graph.m();
    require_memory((nodes.len() * m).min(state.linked_nodes() + nodes.len()) * m * BYTES_PER_LINK_PAIR)?;
    let insertion = state.linker().insert(workers, new, probes, &mut state.random(Purpose::Levels))?;
    state.vectors.intact().map(|()| insertion)
}

/// What linking needs of a row, beside what is stored of it.
struct NewRow {
    probe: Probe,
    /// The node that already holds its vector.
    copy: Option<u32>,
}

fn encode(state: &State, copies: &Copies, part: Incoming) -> (Encoded, Vec<NewRow>) {
    let rows = part.rows.len();
    let format = state.vectors.format;
    let mut scratch = Vec::new();
    let mut stored = vec![0u32; rows * format.row_bytes() / size_of::<u32>()];
    let mut values = Vec::with_capacity(rows);
    let mut hashes = Vec::new();
    let mut losses = Vec::new();
    for (original, bytes) in part.iter().zip(bytemuck::cast_slice_mut(&mut stored).chunks_exact_mut(format.row_bytes()))
    {
        format.encode(original, bytes);
        hashes.push(copies.hash(bytes));
        let kept = format.decode(bytes, &mut scratch);
        values.push(kept.to_vec());
        if format.storage != Storage::F32 {
            losses.push((simd::squared_distance(original, kept), simd::dot(original, original)));
        }
    }
    let mut codes = vec![Line::ZERO; rows * state.codes.as_ref().map_or(0, |codes| codes.rows.width())];
    let (probes, misfits) = state.geometry().encode(values.into_iter(), &mut codes);
    let vectors = bytemuck::cast_slice(&stored).chunks_exact(format.row_bytes());
    let copy = |(&hash, vector): (&u32, &[u8])| copies.find(hash, |node| state.vectors.row(node) == vector);
    let rows = hashes.iter().zip(vectors).map(copy).zip(probes).map(|(copy, probe)| NewRow { probe, copy }).collect();
    (Encoded { vectors: stored, hashes, codes, misfits, losses }, rows)
}
