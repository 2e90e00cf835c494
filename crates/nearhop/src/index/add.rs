//! Adding vectors: checking a call, and ordering its rows into waves of rounds.

use std::ops::ControlFlow;

use hashbrown::HashSet;
use rand::seq::SliceRandom;

use super::handle::Index;
use super::round::ROUND_ROWS;
use super::write::Writer;
use crate::base::{Error, Key, MAX_VECTORS, Progress, Result, Workers, require};
use crate::codes::Codes;
use crate::memory::Rows;
use crate::state::Purpose;

/// A wave of rounds at most doubles the graph, so it stays a fair sample of the call. This bounds its memory.
const MOST_WAVE_ROWS: usize = 1 << 20;
/// The values that are copied at a time from an index that is being merged.
const MERGE_VALUES: usize = 1 << 24;

/// The options of [`Index::add_with`].
#[derive(Default)]
pub struct Add<'a> {
    /// A key for each row. `None` counts on from the largest integer key so far, or from 0.
    pub keys: Option<&'a [Key]>,
    /// `None` uses all cores where that pays. The result does not depend on it.
    pub threads: Option<usize>,
    /// Called often, on the calling thread, with the rows done and the rows in the call. `Break` stops the call with
    /// [`Error::Interrupted`](crate::Error::Interrupted). It may search the index, but not change or save it.
    pub progress: Option<Progress<'a>>,
}

impl Index {
    /// Adds the rows of `vectors` under automatic keys, which it returns.
    pub fn add(&self, vectors: &[f32]) -> Result<Vec<Key>> {
        self.add_with(vectors, Add::default())
    }

    /// [`add`](Self::add) with options. An existing key is replaced, and of rows with one key the last wins.
    ///
    /// The whole call is checked before anything changes.
    ///
    /// ```
    /// use nearhop::{Add, Index, Key, Metric};
    ///
    /// let index = Index::new(2, Metric::Cosine)?;
    /// let keys = [Key::from("east"), Key::from("north")];
    /// index.add_with(&[1.0, 0.0, 0.0, 1.0], Add { keys: Some(&keys), ..Add::default() })?;
    /// assert_eq!(index.search(&[0.1, 0.9], 1)?.keys, [Key::from("north")]);
    /// # Ok::<(), nearhop::Error>(())
    /// ```
    pub fn add_with(&self, vectors: &[f32], options: Add) -> Result<Vec<Key>> {
        let count = self.metric.check_rows(vectors, self.dim)?;
        let mut writer = Writer::new(self, Workers::new(options.threads)?.reporting(options.progress, count))?;
        let rules = writer.turn.read().history.key_rules;
        let mut rows: Vec<usize> = (0..count).collect();
        let keys = if let Some(keys) = options.keys {
            require!(keys.len() == count, "there are {} keys for {count} vectors", keys.len());
            rules.check_kind(keys)?;
            let mut seen = HashSet::with_capacity(count);
            rows = rows.into_iter().rev().filter(|&row| seen.insert(&keys[row])).collect();
            rows.reverse();
            keys.to_vec()
        } else {
            rules.automatic(count)?
        };
        require!(self.len() + rows.len() <= MAX_VECTORS, "an index holds at most {MAX_VECTORS} vectors");
        if count > 0 {
            writer.add(vectors, &keys, rows)?;
        }
        Ok(keys)
    }

    /// Adds every vector of `other` under its key, replacing any that this index has under the same key.
    pub fn merge(&self, other: &Index) -> Result<()> {
        self.merge_with(other, &mut |_, _| ControlFlow::Continue(()))
    }

    /// [`merge`](Self::merge), reporting progress as [`Add::progress`] does.
    pub fn merge_with(&self, other: &Index, progress: Progress) -> Result<()> {
        require!(
            (self.dim, self.metric) == (other.dim, other.metric),
            "an index of dimension {} and metric {} cannot be merged into one of dimension {} and metric {}",
            other.dim,
            other.metric,
            self.dim,
            self.metric
        );
        if std::ptr::eq(self, other) {
            return Ok(());
        }
        let mut keys = other.keys();
        self.shared.read().history.key_rules.check_kind(&keys)?;
        other.check_mapped()?;
        keys.shuffle(&mut self.shared.read().random(Purpose::Order));
        let total = keys.len();
        let rows = MERGE_VALUES / self.dim;
        for (part, before) in keys.chunks(rows).zip((0..).step_by(rows)) {
            let state = other.shared.read();
            let (keys, nodes): (Vec<Key>, Vec<u32>) =
                part.iter().filter_map(|key| Some((key.clone(), state.keys.node(key)?))).unzip();
            let vectors = state.vectors.gather(nodes);
            drop(state);
            let progress = &mut |done, _| progress(before + done, total);
            self.add_with(&vectors, Add { keys: Some(&keys), threads: None, progress: Some(progress) }).map_err(
                |error| match error {
                    Error::Interrupted { added } => Error::Interrupted { added: before + added },
                    other => other,
                },
            )?;
        }
        Ok(())
    }
}

impl Writer<'_, '_> {
    fn add(&mut self, vectors: &[f32], keys: &[Key], mut rows: Vec<usize>) -> Result<()> {
        self.own_vectors(vectors)?;
        self.keep_fitted(vectors, &rows)?;
        self.make_room(rows.len())?;
        let keep_order = self.turn.read().settings.design.keep_order;
        if !keep_order {
            rows.shuffle(&mut self.turn.read().random(Purpose::Order));
        }
        let overridden = keys.len() - rows.len();
        let mut rest = &mut rows[..];
        while !rest.is_empty() {
            if self.turn.read().has_outgrown_calibration() {
                self.calibrate(true)?;
            }
            let size = self.turn.read().nodes().clamp(*ROUND_ROWS.end(), MOST_WAVE_ROWS);
            let wave;
            (wave, rest) = rest.split_at_mut(size.min(rest.len()));
            if !keep_order {
                self.order_by_region(vectors, wave)?;
            }
            self.turn.read().populate(wave.len(), &self.workers)?;
            self.add_wave(vectors, keys, wave)?;
        }
        self.keep_fitted(&[], &[])?;
        if self.turn.read().is_stale() {
            self.calibrate(false)?;
        }
        self.workers.advance(overridden);
        // The work is done, so it is too late to stop it.
        self.workers.report().or(Ok(()))
    }

    /// Rows that are linked one after another then find most of what they read in cache, and end up close in memory.
    fn order_by_region(&self, vectors: &[f32], rows: &mut [usize]) -> Result<()> {
        let state = self.turn.read();
        let Some(Codes { codec, .. }) = state.codes.as_ref().filter(|_| rows.len() > *ROUND_ROWS.end()) else {
            return Ok(());
        };
        let dim = state.settings.dim;
        let lines = codec.shape.lines;
        let mut codes = Rows::zeroed(lines, rows.len())?;
        self.workers.try_map(rows.chunks(64).zip(codes.all_mut().chunks_mut(64 * lines)), |(rows, codes)| {
            let mut values = rows.iter().map(|&row| &vectors[row * dim..][..dim]).collect::<Vec<_>>().concat();
            codec.metric.prepare(&mut values, dim);
            codec.encode(&values, codes);
        })?;
        let ordered: Vec<usize> =
            codec.order_by_region(codes.all(), &self.workers)?.iter().map(|&at| rows[at as usize]).collect();
        rows.copy_from_slice(&ordered);
        Ok(())
    }

    fn add_wave(&mut self, vectors: &[f32], keys: &[Key], mut rows: &[usize]) -> Result<()> {
        while !rows.is_empty() {
            self.workers.report()?;
            let round;
            (round, rows) = rows.split_at(self.turn.read().round_size().min(rows.len()));
            self.add_round(vectors, keys, round)?;
            self.workers.advance(round.len());
            self.sweep();
        }
        Ok(())
    }
}
