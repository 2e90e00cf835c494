//! The index that users hold.

use super::backing::Backing;
use super::lock::Shared;
use super::origins::Origins;
use crate::base::{Metric, Result, Settings};
use crate::recall::Auditor;
use crate::simd::instruction_set;
use crate::state::{Calibration, Contents, State};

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
    /// None unless it was opened.
    pub(super) backing: Option<Backing>,
    pub(super) origins: Origins,
    /// The rows of a transaction are only ever scanned, so they need no codes and no calibration.
    pub(super) is_draft: bool,
}

impl Index {
    /// An empty index with the default [`Settings`].
    pub fn new(dim: usize, metric: Metric) -> Result<Self> {
        Self::with_settings(Settings::new(dim, metric))
    }

    /// An empty index.
    pub fn with_settings(settings: Settings) -> Result<Self> {
        settings.validate()?;
        Ok(Self::from_state(State::new(Contents::empty(settings))))
    }

    pub(super) fn from_state(state: State) -> Self {
        // Chosen now, so that no fork can catch another thread in the middle of choosing.
        instruction_set();
        let Settings { dim, metric, recall, .. } = state.settings;
        Self {
            dim,
            metric,
            recall,
            shared: Shared::new(state),
            auditor: Auditor::default(),
            backing: None,
            origins: Origins::default(),
            is_draft: false,
        }
    }

    /// For a read that passes over so many `rows`.
    pub(super) fn read_rows<R>(&self, rows: usize, read: impl FnOnce(&State) -> R) -> R {
        self.shared.read_at_cost(|_| rows as f64 * (KEY_COST + self.dim as f64), |state, _| read(state))
    }

    /// For a read that passes over the whole index.
    pub(super) fn read_all<R>(&self, read: impl FnOnce(&State) -> R) -> R {
        self.read_rows(self.stored_len(), read)
    }

    /// The keys in the state as it stands.
    pub(super) fn stored_len(&self) -> usize {
        self.shared.read().keys.len()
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
}

impl std::fmt::Debug for Index {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("Index")
            .field("dim", &self.dim)
            .field("metric", &self.metric)
            .field("len", &self.stored_len())
            .finish()
    }
}
