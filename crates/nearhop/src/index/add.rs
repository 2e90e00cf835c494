//! Adding vectors: checking a call, and ordering its rows into waves of rounds.

use rand::seq::SliceRandom;

use super::commit::Commit;
use super::handle::Index;
use super::writer::{Writer, if_memory_allows};
use crate::attributes::AttributeTable;
use crate::base::{Error, Key, MAX_VECTORS, Progress, Result, Workers, require, require_memory};
use crate::graph::Extent;
use crate::state::{Change, Purpose};
use crate::store::Format;
use crate::write::{self, Incoming, Round, Wave, check_attributes, check_keys, latest_rows};

/// Where vectors are to stay out of memory, they are written out each time that they come to this.
const SPILLED_BYTES: usize = if cfg!(test) { 8 << 10 } else { 32 << 20 };

/// Makes calls like [`Index::add_with`], which are all one commit.
pub type Adder<'a> = &'a mut dyn FnMut(&[f32], Add) -> Result<Vec<Key>>;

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
        self.add_many(|add| add(vectors, options))
    }

    /// For rows that come in batches. Unlike a transaction, it shows them to other threads as they come.
    #[doc(hidden)]
    pub fn add_many<R, E: From<Error>>(
        &self,
        load: impl FnOnce(Adder) -> std::result::Result<R, E>,
    ) -> std::result::Result<R, E> {
        if self.is_in_transaction() {
            return load(&mut |vectors, options| self.add_to_draft(vectors, options));
        }
        let mut commit = Commit::new(self, self.lock_for_writing()?)?;
        let result = commit.add_all(load)?;
        Writer::new(&mut commit, Workers::new(None)?).persist()?;
        Ok(result)
    }

    /// Whether an add that fails part-way keeps the rows that it had added.
    pub(super) fn keeps_partial_adds(&self) -> bool {
        self.backing.is_none() && !self.is_draft && !self.is_in_transaction()
    }
}

impl Commit<'_> {
    /// The upkeep that ends a call is done once, after the last of many batches.
    pub fn add_all<R, E: From<Error>>(
        &mut self,
        load: impl FnOnce(Adder) -> std::result::Result<R, E>,
    ) -> std::result::Result<R, E> {
        let mut threads = None;
        let result = load(&mut |vectors, options| {
            threads = options.threads;
            self.add(vectors, options)
        })?;
        if self.is_streaming() {
            Writer::new(self, Workers::new(threads)?).finish()?;
        }
        Ok(result)
    }

    fn add(&mut self, vectors: &[f32], options: Add) -> Result<Vec<Key>> {
        let index = self.index;
        let workers = Workers::new(options.threads)?;
        let count = write::check_rows(vectors, index.dim, index.metric, &workers)?;
        check_attributes(options.attributes, count)?;
        self.batches += 1;
        let mut writer = Writer::new(self, workers.reporting(options.progress, count));
        let rules = writer.state().history.key_rules;
        require_memory(count * (size_of::<Key>() + size_of::<usize>()))?;
        let (keys, rows) = match options.keys {
            Some(keys) => check_keys(keys, count, rules).and_then(|()| Ok((keys.to_vec(), latest_rows(keys)?)))?,
            None => (rules.automatic(count)?, (0..count).collect()),
        };
        if count > 0 {
            let outcome = writer.add(vectors, rows, &keys, options.attributes);
            let added = |_| if index.keeps_partial_adds() { writer.workers.done() } else { 0 };
            outcome.map_err(|error| error.with_added(added))?;
        }
        Ok(keys)
    }
}

/// What becomes of the node that each row of a call gets.
pub enum Labels<'a> {
    /// It has the row's key and attributes at once.
    Given { keys: &'a [Key], attributes: Option<&'a AttributeTable> },
    /// It is left keyless, and noted here under its row.
    Later(&'a mut [u32]),
}

impl Writer<'_, '_, '_> {
    fn add(
        &mut self,
        vectors: &[f32],
        rows: Vec<usize>,
        keys: &[Key],
        attributes: Option<&AttributeTable>,
    ) -> Result<()> {
        let repeats = keys.len() - rows.len();
        self.link(vectors, rows, &mut Labels::Given { keys, attributes })?;
        if_memory_allows(self.refit(Incoming::default()))?;
        if !self.commit.is_streaming() {
            self.finish()?;
        }
        self.workers.advance(repeats);
        // The work is done, so it is too late to stop it.
        self.workers.report().or(Ok(()))
    }

    /// Links these `rows` of a call's `vectors` into the graph.
    pub fn link(&mut self, vectors: &[f32], mut rows: Vec<usize>, labels: &mut Labels) -> Result<()> {
        let size = self.commit.index.stored_len() + self.state().keyless().len() + rows.len();
        require!(size <= MAX_VECTORS, "an index holds at most {MAX_VECTORS} vectors");
        if let Labels::Given { attributes: Some(table), .. } = labels {
            self.change(|state, _| write::declare(state, table))?;
        }
        let call = Incoming { vectors, dim: self.commit.index.dim, rows: &[] };
        self.prepare(Incoming { rows: &rows, ..call })?;
        if !self.state().settings.design.keep_order {
            rows.shuffle(&mut self.state().random(Purpose::Order));
        }
        let mut rest = &rows[..];
        while !rest.is_empty() {
            let (wave, later) = rest.split_at(write::wave_size(&self.state(), rest.len()));
            self.add_wave(Incoming { rows: wave, ..call }, labels)?;
            rest = later;
        }
        Ok(())
    }

    /// Fits the format, the codes and the room to the rows that are coming.
    fn prepare(&mut self, incoming: Incoming) -> Result<()> {
        let count = incoming.rows.len();
        let format = write::format_for(&self.state(), incoming.vectors, &self.workers);
        let row_bytes = self.state().vectors.row_bytes();
        // A log cannot hold a change of format.
        self.commit.expect(if format.is_some() { usize::MAX } else { count * row_bytes });
        if let Some(format) = format {
            self.store_vectors_as(format)?;
        }
        self.change(|state, workers| write::hash_stored(state, count, workers))?;
        let has_codes = self.state().codes.is_some();
        let refitted = self.refit(incoming);
        if has_codes {
            if_memory_allows(refitted)?
        } else {
            refitted?
        }
        self.make_room(count).or_else(|_| {
            // Rows that skip the log need not all be in memory.
            self.commit.expect(usize::MAX);
            self.make_room(count)
        })
    }

    fn make_room(&mut self, rows: usize) -> Result<()> {
        let spilled_rows = SPILLED_BYTES / self.state().vectors.row_bytes();
        let held = if self.commit.active_spill().is_some() { rows.min(spilled_rows) } else { rows };
        self.change(|state, _| write::make_room(state, rows, held)).map(drop)
    }

    fn store_vectors_as(&mut self, format: Format) -> Result<()> {
        let state = self.state();
        let change = match self.commit.active_spill().filter(|_| state.graph.slots() > 0) {
            Some(spill) => spill.take_vectors(&state, format)?,
            None => write::convert_vectors(&state, format)?,
        };
        drop(state);
        self.commit.apply(&mut [change])
    }

    fn add_wave(&mut self, incoming: Incoming, labels: &mut Labels) -> Result<()> {
        if self.state().has_outgrown_calibration() {
            if_memory_allows(self.commit.calibrate(None, true, &self.workers))?;
        }
        let mut wave = Wave::new(&self.state(), incoming, &self.workers)?;
        self.state().populate(incoming.rows.len(), &self.workers)?;
        loop {
            let Some(round) = wave.next_round(&self.state()) else { return Ok(()) };
            self.workers.report()?;
            self.add_round(&mut wave, &round, incoming, labels)?;
        }
    }

    /// Searches see none of its keys before its last change, and all of them after.
    fn add_round(&mut self, wave: &mut Wave, round: &Round, call: Incoming, labels: &mut Labels) -> Result<()> {
        let (staged, probes) = write::stage(&self.state(), Incoming { rows: &round.rows, ..call }, &self.workers)?;
        self.change(|_, _| Ok(Change::Stage(&staged)))?;
        let (keys, records) = match labels {
            Labels::Given { keys, attributes } => (
                round.rows.iter().map(|&row| keys[row].clone()).collect(),
                attributes.map_or(Ok(Vec::new()), |table| write::records(&self.state(), table, &round.rows))?,
            ),
            Labels::Later(nodes) => {
                round.rows.iter().zip(&staged.nodes).for_each(|(&row, &node)| nodes[row] = node);
                Default::default()
            }
        };
        let insertion = write::link(&self.state(), wave, round, &staged, probes, &self.workers)?;
        self.commit.apply_with(
            &mut [Change::Insert { staged: &staged, keys, records, insertion: &insertion }],
            &self.workers,
        )?;
        insertion.free(&self.workers);
        self.workers.advance(round.rows.len());
        if self.commit.active_spill().is_some() && self.state().vectors.recent().bytes() >= SPILLED_BYTES {
            let format = self.state().vectors.format;
            self.store_vectors_as(format)?;
        }
        if_memory_allows(self.sweep(Extent::Owed))
    }
}
