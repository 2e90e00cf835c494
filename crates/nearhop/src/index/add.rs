//! Adding vectors: checking a call, then storing and linking its rows a round at a time.

use std::ops::ControlFlow;

use hashbrown::HashSet;
use rand::seq::SliceRandom;

use super::Index;
use super::state::{Purpose, State};
use super::write::Writer;
use crate::codes::Codes;
use crate::crew::{Crew, Progress};
use crate::error::require;
use crate::hnsw::{Newcomer, draw_level};
use crate::memory::{Line, Rows};
use crate::store::Copies;
use crate::{Error, Key, MAX_VECTORS, Result, Storage, simd};

/// A round adds at most one node for this many in the graph, since its members cannot walk through each other...
const NODES_PER_NEWCOMER: usize = 32;
/// ...within these limits. Larger rounds keep more threads busy; smaller ones hold up searches and Ctrl-C for less.
const ROUND_ROWS: std::ops::RangeInclusive<usize> = 32..=1024;
/// A wave of rounds at most doubles the graph, so it stays a fair sample of the call. This bounds its memory.
const MOST_WAVE_ROWS: usize = 1 << 20;
/// The values in a round, and in a part of an index that is being merged.
const ROUND_VALUES: usize = 1 << 19;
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
        let mut writer = Writer::new(self, Crew::new(options.threads)?.reporting(options.progress, count))?;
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
        let (total, rows) = (keys.len(), MERGE_VALUES / self.dim);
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

/// Some rows in the form that they are stored in.
struct Encoded {
    /// Words, so that rows are aligned for floats.
    vectors: Vec<u32>,
    hashes: Vec<u32>,
    codes: Vec<Line>,
    strangers: usize,
    /// For each row, the squared norm of what storage lost, and that of the row.
    losses: Vec<(f32, f32)>,
}

impl Writer<'_, '_> {
    fn add(&mut self, vectors: &[f32], keys: &[Key], mut rows: Vec<usize>) -> Result<()> {
        self.own_vectors()?;
        self.find_copies()?;
        self.keep_fitted(vectors, &rows)?;
        let (design, room) = {
            let state = self.turn.read();
            if !state.settings.design.keep_order {
                rows.shuffle(&mut state.random(Purpose::Order));
            }
            (state.settings.design, state.graph.slots() + rows.len())
        };
        // With the memory in hand, no round can fail part-way.
        self.turn.write().reserve(room)?;
        self.crew.advance(keys.len() - rows.len());

        let held_back = self.turn.read().rows_to_hold_back(rows.len());
        let (held_back, mut rest) = rows.split_at_mut(held_back);
        while !rest.is_empty() {
            if self.turn.read().has_outgrown_calibration() {
                self.calibrate(&[], true)?;
            }
            let size = self.turn.read().nodes().clamp(*ROUND_ROWS.end(), MOST_WAVE_ROWS);
            let wave;
            (wave, rest) = rest.split_at_mut(size.min(rest.len()));
            if !design.keep_order {
                self.order_by_region(vectors, wave)?;
            }
            self.add_wave(vectors, keys, wave)?;
        }
        self.keep_fitted(&[], &[])?;
        if self.turn.read().is_stale(held_back.len()) {
            let dim = vectors.len() / keys.len();
            self.calibrate(&held_back.iter().map(|&row| &vectors[row * dim..][..dim]).collect::<Vec<_>>(), false)?;
        }
        self.add_wave(vectors, keys, held_back)?;
        // The work is done, so it is too late to stop it.
        self.crew.pulse().or(Ok(()))
    }

    /// Rows that are linked one after another then find most of what they read in cache, and end up close in memory.
    fn order_by_region(&self, vectors: &[f32], rows: &mut [usize]) -> Result<()> {
        let state = self.turn.read();
        let Some(Codes { codec, .. }) = state.codes.as_ref().filter(|_| rows.len() > *ROUND_ROWS.end()) else {
            return Ok(());
        };
        let (dim, lines) = (state.settings.dim, codec.shape.lines);
        let mut codes = Rows::zeroed(lines, rows.len())?;
        self.crew.try_map(rows.chunks(64).zip(codes.all_mut().chunks_mut(64 * lines)), |(rows, codes)| {
            let mut values = rows.iter().map(|&row| &vectors[row * dim..][..dim]).collect::<Vec<_>>().concat();
            codec.metric.prepare(&mut values, dim);
            codec.encode(&values, codes);
        })?;
        let ordered: Vec<usize> =
            codec.order_by_region(codes.all(), &self.crew)?.iter().map(|&at| rows[at as usize]).collect();
        rows.copy_from_slice(&ordered);
        Ok(())
    }

    fn add_wave(&mut self, vectors: &[f32], keys: &[Key], mut rows: &[usize]) -> Result<()> {
        while !rows.is_empty() {
            self.crew.pulse()?;
            let round;
            (round, rows) = rows.split_at(self.turn.read().round_size().min(rows.len()));
            self.add_round(vectors, keys, round)?;
            self.crew.advance(round.len());
            self.sweep();
        }
        Ok(())
    }

    fn find_copies(&mut self) -> Result<()> {
        if self.turn.copies.is_none() {
            let (state, mut copies) = (self.turn.read(), Copies::default());
            let nodes = state.keys.live().to_vec();
            let hash =
                |nodes: &[u32]| nodes.iter().map(|&node| copies.hash(state.vectors.row(node))).collect::<Vec<_>>();
            let hashes = self.crew.try_map(nodes.chunks(4096), hash)?;
            hashes.into_iter().flatten().zip(nodes).for_each(|(hash, node)| copies.insert(hash, node));
            self.turn.copies = Some(copies);
        }
        Ok(())
    }

    /// Searches see none of the round's keys until the last step, and then all of them.
    fn add_round(&mut self, vectors: &[f32], keys: &[Key], rows: &[usize]) -> Result<()> {
        let (state, copies) = (self.turn.read(), self.turn.copies.get_or_insert_default() as &Copies);
        let encoded = self.crew.map(rows.chunks(64), |rows| encode(&state, copies, vectors, rows));
        let mut random = state.random(Purpose::Levels);
        drop(state);
        let (homes, nodes) = self.store(&encoded)?;

        let state = self.turn.read();
        let level = |_| if state.settings.design.single_layer { 0 } else { draw_level(&mut random, state.graph.m()) };
        let levels: Vec<usize> = nodes.iter().map(level).collect();
        let (newcomers, spanning) =
            (state.linker(&state.geometry()).search(&self.crew, &nodes, &levels), state.is_tuned());
        drop(state);
        Newcomer::place(&newcomers, &mut self.turn.write().graph, spanning);

        let state = self.turn.read();
        let relinks = state.linker(&state.geometry()).link_back(&self.crew, &newcomers);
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
        let (copies, mut homes, mut fresh) = (notes.copies.get_or_insert_default(), Vec::new(), Vec::new());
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
                state.history.strangers += part.strangers as u64;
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
    fn round_size(&self) -> usize {
        let size = (self.nodes() / NODES_PER_NEWCOMER).min(ROUND_VALUES / self.settings.dim);
        if self.settings.design.one_at_a_time { 1 } else { size.clamp(*ROUND_ROWS.start(), *ROUND_ROWS.end()) }
    }
}

fn encode(state: &State, copies: &Copies, vectors: &[f32], rows: &[usize]) -> Encoded {
    let (format, dim, mut scratch) = (state.vectors.format, state.settings.dim, Vec::new());
    let mut stored = vec![0u32; rows.len() * format.row_bytes() / 4];
    let (mut values, mut hashes, mut losses) = (Vec::with_capacity(rows.len() * dim), Vec::new(), Vec::new());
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
    let strangers = state.codes.as_ref().map_or(0, |fitted| fitted.codec.encode(&values, &mut codes));
    Encoded { vectors: stored, hashes, codes, strangers, losses }
}
