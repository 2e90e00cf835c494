//! The figures that describe an index.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::{Metric, Settings, Storage};
use crate::codes::code_dims;
use crate::graph::Graph;
use crate::memory::Line;
use crate::recall::ObservedRecall;
use crate::simd::instruction_set;
use crate::state::{Contents, Curve, State};
use crate::store::{Format, Keys};

/// The shape, health, memory and measured recall of an index.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The number of keys.
    pub vectors: usize,
    /// The number of distinct vectors: exact copies share a node.
    pub nodes: usize,
    /// The values in a vector.
    pub dim: usize,
    /// How distance is measured.
    pub metric: Metric,
    /// How vectors are kept.
    pub storage: Storage,
    /// Whether float32 values take a byte each, since all so far are whole numbers from 0 to 255.
    pub narrow: bool,
    /// The `m` in force.
    pub m: usize,
    /// The beam of an insertion.
    pub ef_construction: usize,
    /// The recall target.
    pub recall: f64,
    /// The vector instructions in use.
    pub instruction_set: &'static str,
    /// Whether the vectors are left in a mapped file.
    pub mapped: bool,
    /// From layer 0 up.
    pub layers: Vec<LayerStats>,
    /// How many nodes have 0, 1, 2, ... links on layer 0.
    pub degrees: Vec<usize>,
    /// Nodes that no path on layer 0 leads to from the entry point.
    pub unreachable: usize,
    /// The parts that layer 0 falls into, taking links as two-way.
    pub components: usize,
    /// `None` while walks use the vectors themselves.
    pub codes: Option<CodeStats>,
    /// `None` for float32 storage, which loses nothing.
    pub storage_loss: Option<StorageLoss>,
    /// Each name that an attribute has had, with what its values have been.
    pub attributes: BTreeMap<String, Vec<&'static str>>,
    /// Bytes by part.
    pub memory: Memory,
    /// Recall against a fixed `ef`, as last calibrated.
    pub curves: Vec<Curve>,
    /// Whether the calibration is on queries given to [`Index::tune`](crate::Index::tune).
    pub tuned: bool,
    /// What the audit has seen since the index was loaded or last calibrated. `None` before any audit.
    pub observed_recall: Option<ObservedRecall>,
}

/// One layer of the graph.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LayerStats {
    /// The nodes on it.
    pub nodes: usize,
    /// How many the level distribution predicts.
    pub expected: f64,
    /// Links per node.
    pub mean_links: f64,
}

/// The codes that walks use.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CodeStats {
    /// The size of one.
    pub bytes: usize,
    /// Its 4-bit values.
    pub dims: usize,
    /// The share of the data's variance that they span.
    pub variance_kept: f64,
    /// The noise of an estimated distance over the gap between near neighbours, on the sample that was fitted.
    pub error: f64,
}

/// What a smaller storage loses of the vectors that were added.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StorageLoss {
    /// The RMS length of the rounding error, as a share of a vector's length.
    pub relative_error: f64,
    /// The recall@10 of an exact search against the originals, estimated from that error at each calibration.
    pub recall: Option<f64>,
}

/// The memory of an index, in bytes.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// The stored vectors that are not mapped.
    pub vectors: usize,
    /// The codes and their projection.
    pub codes: usize,
    /// All layers of the graph.
    pub links: usize,
    /// The keys, both ways.
    pub keys: usize,
    /// The attributes that are not mapped, and the indexes of those that have been filtered on.
    pub attributes: usize,
}

impl Memory {
    /// All the parts.
    pub fn total(&self) -> usize {
        [self.vectors, self.codes, self.links, self.keys, self.attributes].into_iter().fold(0, usize::saturating_add)
    }

    /// The memory of a loaded index of `n` vectors with integer keys and no attributes, with this `m` and size of code.
    /// `narrow` is for values that are all whole numbers from 0 to 255.
    pub fn estimate(settings: &Settings, n: usize, m: usize, code_bytes: usize, narrow: bool) -> Memory {
        Memory {
            vectors: n.saturating_mul(Format::new(settings, narrow).row_bytes()),
            codes: n.saturating_add(2 * settings.dim).saturating_mul(code_bytes),
            links: Graph::expected_bytes(n, m.max(2)),
            keys: Keys::expected_bytes(n),
            attributes: 0,
        }
    }
}

impl Stats {
    pub(super) fn of(state: &State) -> Self {
        let Contents { settings, graph, history, .. } = &**state;
        let live = state.keys.live();
        let mut degrees = vec![0; graph.capacity(0) + 1];
        live.iter().for_each(|node| degrees[graph.links(node, 0).len()] += 1);
        let layer = |layer: usize| {
            let members: Vec<u32> = match layer {
                0 => live.to_vec(),
                _ => graph.upper[layer - 1].nodes.iter().copied().filter(|&node| live.contains(node)).collect(),
            };
            let links: usize = members.iter().map(|&node| graph.links(node, layer).len()).sum();
            let expected = live.len() as f64 / (graph.m() as f64).powi(layer as i32);
            LayerStats { nodes: members.len(), expected, mean_links: links as f64 / members.len().max(1) as f64 }
        };
        let code_bytes = state.codes.as_ref().map_or(0, |codes| size_of::<Line>() * codes.rows.width());
        Stats {
            vectors: state.keys.len(),
            nodes: live.len(),
            dim: settings.dim,
            metric: settings.metric,
            storage: settings.storage,
            narrow: state.vectors.format.narrow,
            m: graph.m(),
            ef_construction: settings.ef_construction,
            recall: settings.recall,
            instruction_set: instruction_set(),
            mapped: state.vectors.mapped().is_some(),
            layers: (0..=graph.upper.len()).map(layer).collect(),
            degrees,
            unreachable: graph.unreachable(live),
            components: graph.components(live),
            codes: state.codes.as_ref().map(|codes| codes.codec.shape).map(|shape| CodeStats {
                bytes: code_bytes,
                dims: code_dims(shape.lines, settings.metric),
                variance_kept: shape.kept.into(),
                error: shape.error.into(),
            }),
            storage_loss: (settings.storage != Storage::F32).then(|| StorageLoss {
                relative_error: (history.relative_loss / history.added.max(1) as f64).sqrt(),
                recall: state.calibration.storage_recall,
            }),
            attributes: state.attributes.schema().describe(),
            memory: Memory {
                vectors: state.vectors.recent().bytes(),
                links: graph.bytes(),
                keys: state.keys.bytes(),
                attributes: state.attributes.bytes(),
                ..Memory::estimate(settings, graph.slots(), graph.m(), code_bytes, state.vectors.format.narrow)
            },
            curves: state.calibration.curves.clone(),
            tuned: !state.tuning.is_empty(),
            observed_recall: None,
        }
    }
}
