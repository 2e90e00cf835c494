use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::error::{Error, Result, require};
use super::limits::{MAX_DIM, MAX_EF, MAX_M};

/// How distance is measured. Smaller is nearer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = Error, parse_err_fn = unknown_metric)]
pub enum Metric {
    /// Euclidean distance, not squared.
    L2,
    /// One minus the cosine.
    Cosine,
    /// The negative inner product.
    Ip,
}

/// How vectors are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = Error, parse_err_fn = unknown_storage)]
#[non_exhaustive]
pub enum Storage {
    /// The very bits that were added.
    F32,
    /// Half floats, scaled per vector.
    F16,
    /// Bytes, scaled per vector.
    I8,
}

fn unknown_metric(name: &str) -> Error {
    Error::not_one_of("metric", Metric::VARIANTS, name)
}

fn unknown_storage(name: &str) -> Error {
    Error::not_one_of("storage", Storage::VARIANTS, name)
}

/// Everything that is chosen when an index is made. It is saved with the index.
///
/// It may gain fields, so end a literal with `..Settings::new(dim, metric)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The values in a vector, from 1 to [`MAX_DIM`].
    pub dim: usize,
    /// How distance is measured.
    pub metric: Metric,
    /// Links chosen per node and layer; layer 0 holds up to twice as many. `None` is 16, or 32 on hard data.
    pub m: Option<usize>,
    /// The beam that finds a new vector's links.
    pub ef_construction: usize,
    /// The recall that a search meets unless it asks for something else.
    pub recall: f64,
    /// How vectors are kept.
    pub storage: Storage,
    /// The same calls and the same seed give the same saved bytes.
    pub seed: u64,
    /// Switches for experiments.
    #[doc(hidden)]
    pub design: Design,
}

impl Settings {
    /// The defaults: `m` from the data, `ef_construction` 200, recall 0.99, float32 storage and seed 0.
    pub fn new(dim: usize, metric: Metric) -> Self {
        let design = Design::default();
        Self { dim, metric, m: None, ef_construction: 200, recall: 0.99, storage: Storage::F32, seed: 0, design }
    }

    /// Fails, naming the setting, if one is out of range.
    pub fn validate(&self) -> Result<()> {
        let ranges = [
            ("dim", self.dim, 1..=MAX_DIM),
            ("m", self.m.unwrap_or(2), 2..=MAX_M),
            ("ef_construction", self.ef_construction, 1..=MAX_EF),
        ];
        for (name, value, range) in ranges {
            require!(range.contains(&value), "{name} must be from {} to {}, not {value}", range.start(), range.end());
        }
        validate_recall(self.recall)
    }
}

pub fn validate_recall(recall: f64) -> Result<()> {
    require!(recall > 0.0 && recall <= 1.0, "recall must be above 0 and at most 1, not {recall}");
    Ok(())
}

/// Turns parts of the engine off, to measure what each is worth. The default is the tuned engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Design {
    /// How links are chosen.
    pub rule: Rule,
    /// No upper layers: every walk starts at the first node.
    pub single_layer: bool,
    /// Walk on the vectors themselves, not on codes.
    pub exact_distances: bool,
    /// Link each vector before the next is searched for, not in parallel rounds.
    pub one_at_a_time: bool,
    /// Insert in the order given, not shuffled.
    pub keep_order: bool,
}

/// How a node chooses its links among the candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// The diversity rule, slightly relaxed, and links that keep every node reachable.
    #[default]
    Tuned,
    /// The paper's rule: keep a candidate only if it is closer to the node than to every link already kept.
    Diverse,
    /// The nearest candidates.
    Nearest,
}
