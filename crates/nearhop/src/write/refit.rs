//! Keeping the codes, which are a cache of the stored vectors, fitted to the data.

use hashbrown::HashSet;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use super::incoming::{Incoming, PART_ROWS, encoding_bytes};
use crate::base::{Form, Result, Settings, Workers, require_memory};
use crate::codes::{Codec, Codes, Survey, code_dims, survey};
use crate::memory::Rows;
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
/// Codes still serve while the rows' spread about their mean, and what the projection loses of it, have grown by less
/// than this factor. The second may also grow by this share of the spread.
const SERVING_GROWTH: f32 = 1.08;
const SERVING_ALLOWANCE: f32 = 0.005;

/// New codes, if the index with the `incoming` rows has doubled, turned over or drifted since the last fit.
///
/// A load that `is_streaming` doubles it again and again, so there the old codes stay while they serve.
pub fn refit(
    state: &State,
    incoming: Incoming,
    is_streaming: bool,
    workers: &Workers,
) -> Result<Option<Change<'static>>> {
    let size = (state.keys.len() + state.keyless().len() + incoming.rows.len()) as u64;
    let added = state.history.added + incoming.rows.len() as u64;
    let has_drifted = has_drifted(state.history.fit, size, added);
    let has_doubled = added.saturating_sub(state.history.fit.added) >= state.history.fit.size;
    if size < LEAST_NODES || !(has_doubled || has_drifted) {
        return Ok(None);
    }
    // The new codes will be about as large, and a lack of memory for them should show before the work.
    require_memory(state.codes.as_ref().map_or(0, |codes| codes.rows.bytes()))?;
    let Settings { dim, metric, m, design, .. } = state.settings;
    let mut random = state.random(Purpose::Fit);
    let sample = sample(state, incoming, &mut random)?;
    let checked = sample[..sample.len().min(CHECKED_ROWS * dim)].to_vec();
    if is_streaming && !has_drifted && state.codes.as_ref().is_some_and(|codes| still_serves(&codes.codec, &checked)) {
        return Ok(Some(Change::ExtendFit(size)));
    }
    let Survey { intrinsic_dim, codec } = survey(sample, dim, metric, 1, &mut random, workers)?;

    let codec = codec.filter(|_| !design.exact_distances);
    let misfit_share = codec.as_ref().map_or(Ok(0.0), |codec| misfit_share(codec, &checked))?;
    let codes = codec.map(|codec| encode_stored(state, codec, workers)).transpose()?;
    let is_hard = m.is_none() && state.graph.m() == DEFAULT_M && intrinsic_dim >= HARD_DIMENSION;
    let graph = is_hard.then(|| state.graph.widened(2 * DEFAULT_M).map(Box::new)).transpose()?;
    Ok(Some(Change::Refit { codes, graph, fit: Fit { size, added, misfit_share, misfits: 0 } }))
}

/// Codes of more lines than the present ones, if there can be such.
pub fn widen_codes(state: &State, workers: &Workers) -> Result<Option<Change<'static>>> {
    let Settings { dim, metric, .. } = state.settings;
    let lines = state.codes.as_ref().map(|codes| codes.rows.width());
    let Some(lines) = lines.filter(|&lines| code_dims(lines, metric) < dim) else { return Ok(None) };
    let mut random = state.random(Purpose::Fit);
    let sample = sample(state, Incoming::default(), &mut random)?;
    let Some(codec) = survey(sample, dim, metric, lines + 1, &mut random, workers)?.codec else { return Ok(None) };
    let codes = Some(encode_stored(state, codec, workers)?);
    Ok(Some(Change::Refit { codes, graph: None, fit: Fit { misfits: 0, ..state.history.fit } }))
}

fn has_drifted(fit: Fit, size: u64, added: u64) -> bool {
    let since = added.saturating_sub(fit.added);
    let unexpected = fit.misfits.saturating_sub((2.0 * fit.misfit_share * since as f32) as u64);
    let known = (fit.misfit_share * fit.size as f32) as u64;
    unexpected >= LEAST_MISFITS.max(size / MISFIT_PARTS).max(known)
}

/// Whether it fits these prepared `vectors` about as well as those that it was fitted on.
fn still_serves(codec: &Codec, vectors: &[f32]) -> bool {
    let queries = codec.queries(vectors.chunks_exact(codec.mean.len()), Form::Squared);
    let (spreads, losses): (Vec<f32>, Vec<f32>) = queries.iter().filter_map(|query| query.norms()).unzip();
    let share = |each: Vec<f32>| each.iter().sum::<f32>() / (each.len() as f32 * codec.shape.variance);
    share(spreads) < SERVING_GROWTH && share(losses) < SERVING_GROWTH * (1.0 - codec.shape.kept) + SERVING_ALLOWANCE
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
    let queries = codec.queries(vectors.chunks_exact(codec.mean.len()), Form::Squared);
    Ok(codec.misfits(&queries) as f32 / queries.len() as f32)
}

fn encode_stored(state: &State, codec: Codec, workers: &Workers) -> Result<Codes> {
    let Settings { dim, metric, .. } = state.settings;
    let lines = codec.shape.lines;
    let mut rows = Rows::zeroed(lines, state.graph.slots())?;
    require_memory(encoding_bytes(state.graph.slots(), dim, workers))?;
    workers.try_map(rows.all_mut().chunks_mut(PART_ROWS * lines).enumerate(), |(part, codes)| {
        let mut vectors = state.vectors.gather(((part * PART_ROWS) as u32..).take(codes.len() / lines));
        metric.prepare(&mut vectors, dim);
        codec.encode(vectors.chunks_exact(dim), codes);
    })?;
    state.vectors.intact().map(|()| Codes { codec, rows })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::base::Metric;

    #[test]
    fn codes_serve_only_rows_like_their_own() {
        const DIM: usize = 300;
        let mut random = Pcg64::seed_from_u64(1);
        // The rows vary mostly along the 30 axes from `first`.
        let mut rows = |count: usize, first: usize| -> Vec<f32> {
            let size = |at: usize| if (first..first + 30).contains(&(at % DIM)) { 1.0 } else { 0.05 };
            (0..count * DIM).map(|at| size(at) * random.random_range(-1.0..1.0)).collect()
        };
        let (sample, alike, shifted) = (rows(4096, 0), rows(CHECKED_ROWS, 0), rows(CHECKED_ROWS, 5));
        let fitted = survey(sample, DIM, Metric::L2, 1, &mut Pcg64::seed_from_u64(2), &Workers::alone()).unwrap();
        let codec = fitted.codec.unwrap();
        assert!(still_serves(&codec, &alike) && !still_serves(&codec, &shifted));
        assert!(!still_serves(&codec, &alike.iter().map(|value| 1.1 * value).collect::<Vec<_>>()));
    }
}
