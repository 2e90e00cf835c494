//! What the file says about an index beside its tables. These names are the format, and never change.
//!
//! A field may be added if it has a default, so that older files still open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{Design, Metric, Rule, Settings, Storage};
use crate::codes::Shape;
use crate::state::{Calibration, Curve, Fit, History, Point};
use crate::store::KeyRules;

#[derive(Serialize, Deserialize)]
pub struct Description {
    #[serde(with = "SavedSettings")]
    pub settings: Settings,
    pub m: usize,
    pub nodes: usize,
    pub narrow: bool,
    pub root: Option<u32>,
    #[serde(default)]
    pub outliers: Vec<u32>,
    pub upper_layers: usize,
    pub codes: Option<SavedShape>,
    pub calibration: SavedCalibration,
    pub history: SavedHistory,
    pub metadata: BTreeMap<String, String>,
    /// In a checkpoint, the id of the last commit that it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<u64>,
}

// Serde's `remote` converts these to and from the types that they name, and stops compiling if those change.

#[derive(Serialize, Deserialize)]
#[serde(remote = "Settings")]
pub struct SavedSettings {
    dim: usize,
    #[serde(with = "SavedMetric")]
    metric: Metric,
    m: Option<usize>,
    ef_construction: usize,
    recall: f64,
    #[serde(with = "SavedStorage")]
    storage: Storage,
    seed: u64,
    #[serde(with = "SavedDesign")]
    design: Design,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Metric", rename_all = "lowercase")]
enum SavedMetric {
    L2,
    Cosine,
    Ip,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Storage", rename_all = "lowercase")]
enum SavedStorage {
    F32,
    F16,
    I8,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Design")]
struct SavedDesign {
    #[serde(with = "SavedRule")]
    rule: Rule,
    single_layer: bool,
    exact_distances: bool,
    one_at_a_time: bool,
    keep_order: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Rule", rename_all = "lowercase")]
enum SavedRule {
    Tuned,
    Diverse,
    Nearest,
}

#[derive(Serialize, Deserialize)]
pub struct SavedShape(#[serde(with = "ShapeFields")] pub Shape);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Shape")]
struct ShapeFields {
    lines: usize,
    variance: f32,
    kept: f32,
    residual_dims: f32,
    gap: f32,
    error: f32,
}

#[derive(Serialize, Deserialize)]
struct SavedPoint(#[serde(with = "PointFields")] Point);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Point")]
struct PointFields {
    ef: usize,
    recall: f64,
    error: f64,
    cost: f64,
}

#[derive(Serialize, Deserialize)]
struct SavedCurve {
    k: usize,
    queries: usize,
    points: Vec<SavedPoint>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SavedCalibration {
    curves: Vec<SavedCurve>,
    nodes: usize,
    changes: u64,
    provisional: bool,
    tuned_k: Option<usize>,
    storage_recall: Option<f64>,
}

impl From<Calibration> for SavedCalibration {
    fn from(Calibration { curves, nodes, changes, provisional, tuned_k, storage_recall }: Calibration) -> Self {
        let curve = |Curve { k, queries, points }| SavedCurve {
            k,
            queries,
            points: points.into_iter().map(SavedPoint).collect(),
        };
        Self { curves: curves.into_iter().map(curve).collect(), nodes, changes, provisional, tuned_k, storage_recall }
    }
}

impl From<SavedCalibration> for Calibration {
    fn from(saved: SavedCalibration) -> Self {
        let SavedCalibration { curves, nodes, changes, provisional, tuned_k, storage_recall } = saved;
        let curve = |SavedCurve { k, queries, points }| Curve {
            k,
            queries,
            points: points.iter().map(|point| point.0).collect(),
        };
        Self { curves: curves.into_iter().map(curve).collect(), nodes, changes, provisional, tuned_k, storage_recall }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "KeyRules")]
struct SavedKeyRules {
    text: Option<bool>,
    largest: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    signed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SavedHistory {
    #[serde(with = "SavedKeyRules")]
    key_rules: KeyRules,
    added: u64,
    removed: u64,
    fitted_size: u64,
    fitted_at: u64,
    #[serde(rename = "strangers")]
    misfits: u64,
    #[serde(rename = "stranger_share")]
    misfit_share: f32,
    relative_loss: f64,
    absolute_loss: f64,
}

impl From<History> for SavedHistory {
    fn from(History { key_rules, added, removed, fit, relative_loss, absolute_loss }: History) -> Self {
        let Fit { size: fitted_size, added: fitted_at, misfit_share, misfits } = fit;
        Self { key_rules, added, removed, fitted_size, fitted_at, misfits, misfit_share, relative_loss, absolute_loss }
    }
}

impl From<SavedHistory> for History {
    fn from(saved: SavedHistory) -> Self {
        let SavedHistory { key_rules, added, removed, misfits, misfit_share, relative_loss, absolute_loss, .. } = saved;
        let fit = Fit { size: saved.fitted_size, added: saved.fitted_at, misfit_share, misfits };
        Self { key_rules, added, removed, fit, relative_loss, absolute_loss }
    }
}
