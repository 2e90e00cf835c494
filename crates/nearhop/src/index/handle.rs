//! The index that users hold, and what can be read from it directly.

use std::collections::BTreeMap;

use super::lock::Shared;
use crate::attributes::Records;
use crate::base::{Error, Key, Metric, Result, Settings, require, require_memory};
use crate::recall::Auditor;
use crate::simd::instruction_set;
use crate::state::{Calibration, Change, Contents, State};

/// The most bytes of metadata.
const MAX_METADATA: usize = 1 << 20;
/// Finding or copying a key, in the planner's nanoseconds. A value of its vector adds one.
const KEY_COST: f64 = 100.0;

/// A growing set of keyed vectors that finds the nearest to a query.
///
/// Vectors are passed as rows of [`dim`](Self::dim) values, one after another. Every method takes `&self`: any number
/// of threads may search while one writes, and writers take turns.
pub struct Index {
    pub(super) dim: usize,
    pub(super) metric: Metric,
    pub(super) recall: f64,
    pub(super) shared: Shared,
    pub(super) auditor: Auditor,
}

impl Index {
    /// An empty index with the default [`Settings`].
    pub fn new(dim: usize, metric: Metric) -> Result<Self> {
        Self::with_settings(Settings::new(dim, metric))
    }

    /// An empty index.
    pub fn with_settings(settings: Settings) -> Result<Self> {
        settings.validate()?;
        Ok(Self::from_contents(Contents::empty(settings)))
    }

    pub(super) fn from_contents(contents: Contents) -> Self {
        // Chosen now, so that no fork can catch another thread in the middle of choosing.
        instruction_set();
        let Settings { dim, metric, recall, .. } = contents.settings;
        Self { dim, metric, recall, shared: Shared::new(State::new(contents)), auditor: Auditor::default() }
    }

    /// For a read that passes over so many `rows`.
    pub(super) fn read_rows<R>(&self, rows: usize, read: impl FnOnce(&State) -> R) -> R {
        self.shared.read_at_cost(|_| rows as f64 * (KEY_COST + self.dim as f64), |state, _| read(state))
    }

    /// For a read that passes over the whole index.
    pub(super) fn read_all<R>(&self, read: impl FnOnce(&State) -> R) -> R {
        self.read_rows(self.len(), read)
    }

    /// Verifies all of a mapped file.
    pub(crate) fn check_mapped(&self) -> Result<()> {
        self.read_all(|state| {
            let attributes = state.attributes.records().into_iter().filter_map(Records::mapped);
            attributes.chain(&state.vectors.mapped).try_for_each(|mapped| {
                mapped.read(0..mapped.unverified().len());
                mapped.intact()
            })
        })
    }

    pub(crate) fn calibration(&self) -> Calibration {
        self.shared.read().calibration.clone()
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> Settings {
        self.shared.read().settings.clone()
    }

    /// The values in a vector.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// How distance is measured.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// The `m` in force, which the index chooses unless its settings give one.
    pub fn m(&self) -> usize {
        self.shared.read().graph.m()
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.shared.read().keys.len()
    }

    /// The memory that its stored vectors take.
    pub fn vector_bytes(&self) -> usize {
        self.shared.read().vectors.rows.bytes()
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether its keys are strings; `None` until the first is added.
    pub fn has_text_keys(&self) -> Option<bool> {
        self.shared.read().history.key_rules.text
    }

    /// Whether it holds the key.
    pub fn contains(&self, key: &Key) -> bool {
        self.shared.read().keys.node(key).is_some()
    }

    /// All keys, ascending.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::with_capacity(self.len());
        self.read_all(|state| keys.extend(state.keys.iter().map(|(key, _)| key.clone())));
        keys.sort_unstable();
        keys
    }

    /// The stored vectors of `keys`, one after another. With float32 storage they are the very bits that were added.
    pub fn get(&self, keys: &[Key]) -> Result<Vec<f32>> {
        require_memory(2 * keys.len() * size_of::<u32>())?;
        self.read_rows(keys.len(), |state| {
            state.history.key_rules.check_kind(keys)?;
            let nodes = keys.iter().map(|key| state.keys.node(key).ok_or_else(|| Error::MissingKey(key.clone())));
            state.vectors.read(&nodes.collect::<Result<Vec<_>>>()?)
        })
    }

    /// Notes that are saved with the index, such as the name of the embedding model.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        self.shared.read().metadata.clone()
    }

    /// Replaces the metadata, which may come to 1 MiB.
    pub fn set_metadata(&self, metadata: BTreeMap<String, String>) -> Result<()> {
        let bytes: usize = metadata.iter().map(|(name, value)| name.len() + value.len() + 1).sum();
        require!(bytes <= MAX_METADATA, "the metadata is {bytes} bytes, over the limit of {MAX_METADATA}");
        self.shared.exclusive()?.apply(Change::SetMetadata(metadata))
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("Index")
            .field("dim", &self.dim)
            .field("metric", &self.metric)
            .field("len", &self.len())
            .finish()
    }
}
