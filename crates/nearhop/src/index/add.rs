//! Adding vectors: checking a call, and ordering its rows into waves of rounds.

use rand::seq::SliceRandom;

use super::handle::Index;
use super::writer::{Writer, if_memory_allows};
use crate::attributes::AttributeTable;
use crate::base::{Key, MAX_VECTORS, Progress, Result, Workers, require, require_memory};
use crate::graph::Extent;
use crate::state::{Change, Purpose};
use crate::write::{self, Incoming, ROUND_ROWS, check_attributes, check_keys, latest_rows};

/// A wave of rounds at most doubles the graph, so it stays a fair sample of the call. This bounds its memory.
const MOST_WAVE_ROWS: usize = 1 << 20;

/// The options of [`Index::add_with`].
#[derive(Default)]
pub struct Add<'a> {
    /// A key for each row. `None` counts on from the largest integer key so far, or from 0.
    pub keys: Option<&'a [Key]>,
    /// A row of attributes for each. A key that is replaced loses those that it had.
    pub attributes: Option<&'a AttributeTable>,
    /// `None` uses all cores where that pays. The result does not depend on it.
    pub threads: Option<usize>,
    /// Called often, on the calling thread, with the rows done and the rows in the call. `Break` stops the call with
    /// [`Error::Interrupted`](crate::Error::Interrupted). It may read the index. Changing or saving it from here
    /// is an error. If it panics, the index is as if the call had been stopped.
    pub progress: Option<Progress<'a>>,
}

impl std::fmt::Debug for Add<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Add").field("keys", &self.keys).field("threads", &self.threads).finish_non_exhaustive()
    }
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
        check_attributes(options.attributes, count)?;
        let mut writer = Writer::new(self, Workers::new(options.threads)?.reporting(options.progress, count))?;
        let rules = writer.state().history.key_rules;
        require_memory(count * (size_of::<Key>() + size_of::<usize>()))?;
        let (keys, rows) = match options.keys {
            Some(keys) => check_keys(keys, count, rules).and_then(|()| Ok((keys.to_vec(), latest_rows(keys)?)))?,
            None => (rules.automatic(count)?, (0..count).collect()),
        };
        require!(self.len() + rows.len() <= MAX_VECTORS, "an index holds at most {MAX_VECTORS} vectors");
        if count > 0 {
            let outcome = writer.add(
                Incoming { vectors, dim: self.dim, rows: &[] },
                Labels { keys: &keys, attributes: options.attributes },
                rows,
            );
            outcome.map_err(|error| error.with_added(|_| writer.workers.done()))?;
        }
        Ok(keys)
    }
}

/// What a call has for each row beside its vector.
#[derive(Clone, Copy)]
struct Labels<'a> {
    keys: &'a [Key],
    attributes: Option<&'a AttributeTable>,
}

impl Writer<'_, '_> {
    /// Adds these `rows` of a `call`.
    fn add(&mut self, call: Incoming, labels: Labels, mut rows: Vec<usize>) -> Result<()> {
        if let Some(table) = labels.attributes {
            self.change(|state, _| write::declare(state, table))?;
        }
        self.change(|state, _| write::own_vectors(state, call.vectors))?;
        self.change(|state, workers| write::refit(state, Incoming { rows: &rows, ..call }, workers))?;
        self.change(|state, workers| write::make_room(state, rows.len(), workers))?;
        if !self.state().settings.design.keep_order {
            rows.shuffle(&mut self.state().random(Purpose::Order));
        }
        let mut rest = &rows[..];
        while !rest.is_empty() {
            let size = self.state().nodes().clamp(*ROUND_ROWS.end(), MOST_WAVE_ROWS);
            let (wave, later) = rest.split_at(size.min(rest.len()));
            self.add_wave(Incoming { rows: wave, ..call }, labels)?;
            rest = later;
        }
        if_memory_allows(self.change(|state, workers| write::refit(state, Incoming::default(), workers)))?;
        self.finish()?;
        self.workers.advance(labels.keys.len() - rows.len());
        // The work is done, so it is too late to stop it.
        self.workers.report().or(Ok(()))
    }

    fn add_wave(&mut self, wave: Incoming, labels: Labels) -> Result<()> {
        if self.state().has_outgrown_calibration() {
            if_memory_allows(self.calibrate(None, true))?;
        }
        let by_region = write::order_by_region(&self.state(), wave, &self.workers)?;
        self.state().populate(wave.rows.len(), &self.workers)?;
        let mut rest = by_region.as_deref().unwrap_or(wave.rows);
        while !rest.is_empty() {
            self.workers.report()?;
            let (round, later) = rest.split_at(write::round_size(&self.state()).min(rest.len()));
            self.add_round(Incoming { rows: round, ..wave }, labels)?;
            rest = later;
        }
        Ok(())
    }

    fn add_round(&mut self, round: Incoming, labels: Labels) -> Result<()> {
        let staged = write::stage(&self.state(), round, &self.workers)?;
        self.change(|_, _| Ok(Change::Stage(&staged)))?;
        let keys = round.rows.iter().map(|&row| labels.keys[row].clone()).collect();
        let records =
            labels.attributes.map_or(Ok(Vec::new()), |table| write::records(&self.state(), table, round.rows))?;
        self.change(|state, workers| write::link(state, &staged, keys, records, workers))?;
        self.workers.advance(round.rows.len());
        if_memory_allows(self.sweep(Extent::Owed))
    }
}
