//! The tables of an index together.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64;

use super::calibration::Calibration;
use super::geometry::Geometry;
use super::history::History;
use crate::base::{Result, Rule, Settings, Workers};
use crate::codes::Codes;
use crate::graph::Graph;
use crate::store::{Format, Keys, Vectors};

/// `m` until the data shows that it needs more.
pub const DEFAULT_M: usize = 16;

/// The index is calibrated again once its additions and removals come to this share of its size.
const STALE_SHARE: f64 = 1.0 / 3.0;
/// During a long `add`, it is calibrated roughly each time that it grows by this factor, for the searches beside it.
const PROVISIONAL_GROWTH: usize = 8;

pub struct State {
    pub settings: Settings,
    pub graph: Graph,
    pub vectors: Vectors,
    pub codes: Option<Codes>,
    pub keys: Keys,
    pub calibration: Calibration,
    /// The queries given to `tune`, kept so that later calibrations use them too.
    pub tuning: Vec<f32>,
    pub history: History,
    pub metadata: BTreeMap<String, String>,
    /// Differs between any two indexes in this process.
    pub id: u64,
    /// Changes whenever the keys do.
    pub version: u64,
}

impl State {
    pub fn new(settings: Settings) -> Self {
        let (keys, calibration, tuning, history, metadata) = Default::default();
        let graph = Graph::new(settings.m.unwrap_or(DEFAULT_M));
        let vectors = Vectors::new(Format::new(&settings, false));
        Self {
            settings,
            graph,
            vectors,
            codes: None,
            keys,
            calibration,
            tuning,
            history,
            metadata,
            id: new_id(),
            version: 0,
        }
    }

    pub fn geometry(&self) -> Geometry<'_> {
        Geometry { metric: self.settings.metric, vectors: &self.vectors, codes: self.codes.as_ref() }
    }

    /// Whether the graph has the tuned rule, and with it a spanning tree and the shortcuts in searching.
    pub fn is_tuned(&self) -> bool {
        self.settings.design.rule == Rule::Tuned
    }

    /// How many distinct vectors it holds.
    pub fn nodes(&self) -> usize {
        self.keys.live().len()
    }

    /// Whether the index has changed enough since it was calibrated.
    pub fn is_stale(&self) -> bool {
        let Calibration { nodes, changes, provisional, .. } = self.calibration;
        let changes = (self.history.added + self.history.removed).saturating_sub(changes) as f64;
        // Copies add no nodes, and must not set off ever more calibrations.
        let size = nodes.max(self.keys.len() / 2) as f64;
        (nodes > 0 || self.nodes() >= Calibration::LEAST_NODES) && (provisional || changes > STALE_SHARE * size)
    }

    /// Whether a long `add` has taken it far past the size at which it was calibrated.
    pub fn has_outgrown_calibration(&self) -> bool {
        self.nodes() >= PROVISIONAL_GROWTH * self.calibration.nodes.max(Calibration::LEAST_NODES / 2)
    }

    /// Random numbers that depend only on the seed, on how much has been added, and on what they are for.
    pub fn random(&self, purpose: Purpose) -> Pcg64 {
        let mix = |seed: u64, more: u64| Pcg64::seed_from_u64(seed).next_u64() ^ more;
        Pcg64::seed_from_u64(mix(mix(self.settings.seed, purpose as u64), self.history.added))
    }

    /// Up to `most` live nodes, chosen at random.
    pub fn sample(&self, most: usize, random: &mut Pcg64) -> Vec<u32> {
        let live = self.keys.live().to_vec();
        rand::seq::index::sample(random, live.len(), most.min(live.len())).iter().map(|at| live[at]).collect()
    }

    /// For each slot, its number among the live nodes, as in a saved file.
    pub fn numbering(&self) -> Vec<u32> {
        let mut numbers = vec![u32::MAX; self.graph.slots()];
        self.keys.live().iter().zip(0..).for_each(|(node, number)| numbers[node as usize] = number);
        numbers
    }

    /// Makes room for `slots` nodes without using it.
    pub fn reserve(&mut self, slots: usize) -> Result<()> {
        self.vectors.rows.reserve(slots)?;
        self.codes.as_mut().map_or(Ok(()), |codes| codes.rows.reserve(slots))?;
        self.graph.base.reserve(slots)
    }

    /// Gets the pages for `more` nodes.
    pub fn populate(&self, more: usize, workers: &Workers) -> Result<()> {
        self.vectors.rows.populate(more, workers)?;
        self.codes.as_ref().map_or(Ok(()), |codes| codes.rows.populate(more, workers))?;
        self.graph.base.populate(more, workers)
    }

    pub fn grow(&mut self, slots: usize) -> Result<()> {
        self.vectors.rows.grow(slots)?;
        self.codes.as_mut().map_or(Ok(()), |codes| codes.rows.grow(slots))?;
        self.graph.grow(slots)
    }
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Order,
    Levels,
    Fit,
    Calibration,
    Evaluation,
}

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}
