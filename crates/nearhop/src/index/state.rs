//! Everything that a search reads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::geometry::Geometry;
use crate::codes::Codes;
use crate::crew::Crew;
use crate::graph::Graph;
use crate::store::{Format, KeyRules, Keys, Vectors};
use crate::{Result, Settings};

/// `m` until the data shows that it needs more.
pub const DEFAULT_M: usize = 16;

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
    pub stamp: u64,
}

/// The counts behind every automatic choice. They are saved, so a loaded index goes on as the original would.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct History {
    pub key_rules: KeyRules,
    /// Rows ever added, and nodes ever removed.
    pub added: u64,
    pub removed: u64,
    /// The size that the codes were fitted for, and what `added` was to be once that size was reached.
    pub fitted_size: u64,
    pub fitted_at: u64,
    /// The rows added since then that the codes fit badly, beyond the share that they did from the start.
    pub strangers: u64,
    pub stranger_share: f32,
    /// Summed over all rows added: the squared norm of what storage lost, as a share of the row's, and in itself.
    pub relative_loss: f64,
    pub absolute_loss: f64,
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
            stamp: 0,
        }
    }

    pub fn geometry(&self) -> Geometry<'_> {
        Geometry { metric: self.settings.metric, vectors: &self.vectors, codes: self.codes.as_ref() }
    }

    /// How many distinct vectors it holds.
    pub fn nodes(&self) -> usize {
        self.keys.live().len()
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
    pub fn populate(&self, more: usize, crew: &Crew) -> Result<()> {
        self.vectors.rows.populate(more, crew)?;
        self.codes.as_ref().map_or(Ok(()), |codes| codes.rows.populate(more, crew))?;
        self.graph.base.populate(more, crew)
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
