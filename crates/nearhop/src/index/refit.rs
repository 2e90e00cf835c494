//! Keeping the codes, which are a cache of the stored vectors, fitted to the data.

use hashbrown::HashSet;
use rand::seq::SliceRandom;

use super::write::Writer;
use crate::base::Result;
use crate::codes::{Codes, Survey, survey};
use crate::state::{DEFAULT_M, Purpose, State};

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
/// The rows encoded in one task.
const PART: usize = 64;

impl Writer<'_, '_> {
    /// Refits if the index, with the given `rows` of `incoming`, has doubled, turned over or drifted since the last fit.
    pub fn keep_fitted(&mut self, incoming: &[f32], rows: &[usize]) -> Result<()> {
        let state = self.turn.read();
        let history = state.history;
        let size = (state.keys.len() + rows.len()) as u64;
        let added = history.added + rows.len() as u64;
        let since = added.saturating_sub(history.fitted_at);
        let unexpected = history.misfits.saturating_sub((2.0 * history.misfit_share * since as f32) as u64);
        let known = (history.misfit_share * history.fitted_size as f32) as u64;
        let drifted = unexpected >= LEAST_MISFITS.max(size / MISFIT_PARTS).max(known);
        if size < LEAST_NODES || since < history.fitted_size && !drifted {
            return Ok(());
        }
        let settings = &state.settings;
        let mut random = state.random(Purpose::Fit);
        let sample = sample(&state, incoming, rows, &mut random);
        let check = sample[..sample.len().min(8 * PART * settings.dim)].to_vec();
        let Survey { intrinsic_dim, codec } =
            survey(sample, settings.dim, settings.metric, &mut random, &self.workers)?;

        let codec = codec.filter(|_| !settings.design.exact_distances);
        let mut codes = codec.map(|codec| Codes::zeroed(codec, state.graph.slots())).transpose()?;
        let mut misfit_share = 0.0;
        if let Some(Codes { codec, rows }) = &mut codes {
            let lines = rows.width();
            let checked = check.len() / settings.dim;
            misfit_share =
                codec.encode(&check, &mut vec![crate::memory::Line::ZERO; checked * lines]) as f32 / checked as f32;
            self.workers.try_map(rows.all_mut().chunks_mut(PART * lines).enumerate(), |(part, codes)| {
                let mut vectors =
                    state.vectors.gather((part * PART..).take(codes.len() / lines).map(|node| node as u32));
                settings.metric.prepare(&mut vectors, settings.dim);
                codec.encode(&vectors, codes);
            })?;
        }
        let hard = settings.m.is_none() && state.graph.m() == DEFAULT_M && intrinsic_dim >= HARD_DIMENSION;
        let wider = hard.then(|| state.graph.widened(2 * DEFAULT_M)).transpose()?;
        drop(state);

        let mut state = self.turn.write();
        // The old tables are dropped after the lock is released.
        let _old =
            (std::mem::replace(&mut state.codes, codes), wider.map(|wider| std::mem::replace(&mut state.graph, wider)));
        let history = &mut state.history;
        history.fitted_size = size;
        history.fitted_at = added;
        history.misfits = 0;
        history.misfit_share = misfit_share;
        state.calibration.provisional = true;
        drop(state);
        Ok(())
    }
}

/// Distinct, prepared vectors in random order, from the index and from `rows` of `incoming` in proportion.
fn sample(state: &State, incoming: &[f32], rows: &[usize], random: &mut rand_pcg::Pcg64) -> Vec<f32> {
    let dim = state.settings.dim;
    let total = state.nodes() + rows.len();
    let wanted =
        (SAMPLE_PER_DIM * dim).clamp(*SAMPLE_ROWS.start(), *SAMPLE_ROWS.end()).min(SAMPLE_VALUES / dim).min(total);
    let stored = state.vectors.gather(state.sample((wanted * state.nodes()).div_ceil(total), random));
    let new = rand::seq::index::sample(random, rows.len(), wanted - stored.len() / dim);
    let new = new.iter().map(|at| &incoming[rows[at] * dim..][..dim]);
    let mut seen = HashSet::new();
    let mut vectors: Vec<&[f32]> = stored
        .chunks_exact(dim)
        .chain(new)
        .filter(|&vector| seen.insert(bytemuck::cast_slice::<_, u8>(vector)))
        .collect();
    vectors.shuffle(random);
    let mut sample = vectors.concat();
    state.settings.metric.prepare(&mut sample, dim);
    sample
}
