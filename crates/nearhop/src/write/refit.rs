//! Keeping the codes, which are a cache of the stored vectors, fitted to the data.

use hashbrown::HashSet;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use super::incoming::{Incoming, PART_ROWS, encoding_bytes};
use crate::base::{Result, Settings, Workers, require_memory};
use crate::codes::{Codec, Codes, Survey, survey};
use crate::memory::{Line, Rows};
use crate::state::{Change, DEFAULT_M, Fit, Purpose, State};

/// A smaller index walks on its vectors, which are all in cache.
const LEAST_NODES: u64 = 512;
/// The rows of a fit's sample: this many per dimension, within limits on their number and on their values.
const SAMPLE_PER_DIM: usize = 8;
const SAMPLE_ROWS: std::ops::RangeInclusive<usize> = 4096..=8192;
const SAMPLE_VALUES: usize = 1 << 25;
/// The codes are refitted once the vectors that they fit badly have doubled, make up one part in this many, and are
/// enough to pay for a fit. Such vectors are linked and searched on exact distances, which is several times slower.
const MISFIT_PARTS: u64 = 128;
const LEAST_MISFITS: u64 = 256;
/// From this intrinsic dimension, twice the links make for a faster search.
const HARD_DIMENSION: f32 = 28.0;
/// The rows of the sample on which the usual share of misfits is measured.
const CHECKED_ROWS: usize = 512;
/// Amid a load that comes in batches, a fit serves for this many times the changes.
const STREAMED_PATIENCE: u64 = 3;

/// New codes, if the index with the `incoming` rows has doubled, turned over or drifted since the last fit.
pub fn refit(
    state: &State,
    incoming: Incoming,
    is_streaming: bool,
    workers: &Workers,
) -> Result<Option<Change<'static>>> {
    let size = (state.keys.len() + state.keyless().len() + incoming.rows.len()) as u64;
    let added = state.history.added + incoming.rows.len() as u64;
    if !is_due(state.history.fit, size, added, if is_streaming { STREAMED_PATIENCE } else { 1 }) {
        return Ok(None);
    }
    // The new codes will be about as large, and a lack of memory for them should show before the work.
    require_memory(state.codes.as_ref().map_or(0, |codes| codes.rows.bytes()))?;
    let Settings { dim, metric, m, design, .. } = state.settings;
    let mut random = state.random(Purpose::Fit);
    let sample = sample(state, incoming, &mut random)?;
    let checked = sample[..sample.len().min(CHECKED_ROWS * dim)].to_vec();
    let Survey { intrinsic_dim, codec } = survey(sample, dim, metric, &mut random, workers)?;

    let codec = codec.filter(|_| !design.exact_distances);
    let misfit_share = codec.as_ref().map_or(Ok(0.0), |codec| misfit_share(codec, &checked))?;
    let codes = codec.map(|codec| encode_stored(state, codec, workers)).transpose()?;
    let is_hard = m.is_none() && state.graph.m() == DEFAULT_M && intrinsic_dim >= HARD_DIMENSION;
    let graph = is_hard.then(|| state.graph.widened(2 * DEFAULT_M).map(Box::new)).transpose()?;
    Ok(Some(Change::Refit { codes, graph, fit: Fit { size, added, misfit_share, misfits: 0 } }))
}

fn is_due(fit: Fit, size: u64, added: u64, patience: u64) -> bool {
    let since = added.saturating_sub(fit.added);
    let unexpected = fit.misfits.saturating_sub((2.0 * fit.misfit_share * since as f32) as u64);
    let known = (fit.misfit_share * fit.size as f32) as u64;
    let has_drifted = unexpected >= LEAST_MISFITS.max(size / MISFIT_PARTS).max(known);
    size >= LEAST_NODES && (since >= fit.size.saturating_mul(patience) || has_drifted)
}

/// Distinct, prepared vectors in random order, from the index and from `incoming` in proportion.
fn sample(state: &State, incoming: Incoming, random: &mut Pcg64) -> Result<Vec<f32>> {
    let dim = state.settings.dim;
    let total = state.nodes() + incoming.rows.len();
    let wanted =
        (SAMPLE_PER_DIM * dim).clamp(*SAMPLE_ROWS.start(), *SAMPLE_ROWS.end()).min(SAMPLE_VALUES / dim).min(total);
    let stored = state.vectors.read(&state.sample((wanted * state.nodes()).div_ceil(total), random)?)?;
    require_memory(((wanted + CHECKED_ROWS) * dim + incoming.rows.len()) * size_of::<f32>())?;
    let new = rand::seq::index::sample(random, incoming.rows.len(), wanted - stored.len() / dim);
    let mut seen = HashSet::new();
    let mut vectors: Vec<&[f32]> = stored
        .chunks_exact(dim)
        .chain(new.iter().map(|at| incoming.vector(at)))
        .filter(|&vector| seen.insert(bytemuck::cast_slice::<_, u8>(vector)))
        .collect();
    vectors.shuffle(random);
    let mut sample = vectors.concat();
    state.settings.metric.prepare(&mut sample, dim);
    Ok(sample)
}

fn misfit_share(codec: &Codec, vectors: &[f32]) -> Result<f32> {
    require_memory(2 * size_of_val(vectors))?;
    let rows = vectors.len() / codec.mean.len();
    Ok(codec.encode(vectors, &mut vec![Line::ZERO; rows * codec.shape.lines]) as f32 / rows as f32)
}

fn encode_stored(state: &State, codec: Codec, workers: &Workers) -> Result<Codes> {
    let Settings { dim, metric, .. } = state.settings;
    let lines = codec.shape.lines;
    let mut rows = Rows::zeroed(lines, state.graph.slots())?;
    require_memory(encoding_bytes(state.graph.slots(), dim, workers))?;
    workers.try_map(rows.all_mut().chunks_mut(PART_ROWS * lines).enumerate(), |(part, codes)| {
        let mut vectors = state.vectors.gather(((part * PART_ROWS) as u32..).take(codes.len() / lines));
        metric.prepare(&mut vectors, dim);
        codec.encode(&vectors, codes);
    })?;
    state.vectors.intact().map(|()| Codes { codec, rows })
}
