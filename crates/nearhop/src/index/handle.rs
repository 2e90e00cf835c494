//! The index that users hold, and what can be read from it directly.

use std::collections::BTreeMap;

use super::lock::Shared;
use super::notes::Notes;
use crate::base::{Error, Key, Metric, Result, Settings, require};
use crate::recall::Auditor;
use crate::state::{Calibration, State};

/// The most bytes of metadata.
const MAX_METADATA: usize = 1 << 20;

/// A growing set of keyed vectors that finds the nearest to a query.
///
/// Vectors are passed as rows of [`dim`](Self::dim) values, one after another. Every method takes `&self`: any number
/// of threads may search while one writes, and writers take turns.
pub struct Index {
    pub(super) dim: usize,
    pub(super) metric: Metric,
    pub(super) recall: f64,
    pub(super) shared: Shared<State, Notes>,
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
        Ok(Self::from_state(State::new(settings)))
    }

    pub(crate) fn from_state(state: State) -> Self {
        let Settings { dim, metric, recall, .. } = state.settings;
        Self { dim, metric, recall, shared: Shared::new(state), auditor: Auditor::default() }
    }

    /// Verifies all of a mapped file.
    pub(crate) fn check_mapped(&self) -> Result<()> {
        self.shared.read_long(|state| {
            let Some(mapped) = &state.vectors.mapped else { return Ok(()) };
            mapped.read(0..mapped.unverified().len());
            mapped.intact()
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
        self.shared.read_long(|state| state.keys.sorted()).into_iter().map(|(key, _)| key).collect()
    }

    /// The stored vectors of `keys`, one after another. With float32 storage they are the very bits that were added.
    pub fn get(&self, keys: &[Key]) -> Result<Vec<f32>> {
        let get = |state: &State| {
            state.history.key_rules.check_kind(keys)?;
            let nodes = keys.iter().map(|key| state.keys.node(key).ok_or_else(|| Error::MissingKey(key.clone())));
            let vectors = state.vectors.gather(nodes.collect::<Result<Vec<_>>>()?);
            state.vectors.intact().map(|()| vectors)
        };
        if keys.len() < 1024 { get(&self.shared.read()) } else { self.shared.read_long(get) }
    }

    /// Notes that are saved with the index, such as the name of the embedding model.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        self.shared.read().metadata.clone()
    }

    /// Replaces the metadata, which may come to 1 MiB.
    pub fn set_metadata(&self, metadata: BTreeMap<String, String>) -> Result<()> {
        let bytes: usize = metadata.iter().map(|(name, value)| name.len() + value.len() + 1).sum();
        require!(bytes <= MAX_METADATA, "the metadata is {bytes} bytes, over the limit of {MAX_METADATA}");
        self.shared.turn()?.write().metadata = metadata;
        Ok(())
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
