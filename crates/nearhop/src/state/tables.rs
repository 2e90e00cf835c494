//! The tables of an index together.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::calibration::Calibration;
use super::geometry::Geometry;
use super::history::History;
use super::journal::Journal;
use crate::attributes::{AttributeStore, Schema};
use crate::base::{Result, Settings, Workers, require_memory};
use crate::codes::Codes;
use crate::graph::{Graph, Numbering, Sweep};
use crate::hnsw::{Heuristics, Linker};
use crate::memory::NodeSet;
use crate::store::{Copies, Format, Keys, Vectors};

/// `m` until the data shows that it needs more.
pub const DEFAULT_M: usize = 16;

/// The index is calibrated again once its additions and removals come to this share of its size.
const STALE_SHARE: f64 = 1.0 / 3.0;
/// During a long `add`, it is calibrated roughly each time that it grows by this factor, for the searches beside it.
const PROVISIONAL_GROWTH: usize = 8;

/// All that is saved of an index.
pub struct Contents {
    pub settings: Settings,
    pub graph: Graph,
    pub vectors: Vectors,
    pub codes: Option<Codes>,
    pub keys: Keys,
    pub attributes: AttributeStore,
    pub calibration: Calibration,
    /// The queries given to `tune`, kept so that later calibrations use them too.
    pub tuning: Vec<f32>,
    pub history: History,
    pub metadata: BTreeMap<String, String>,
}

impl Contents {
    pub fn empty(settings: Settings) -> Self {
        Self {
            graph: Graph::new(settings.m.unwrap_or(DEFAULT_M)),
            vectors: Vectors::new(Format::new(&settings, false)),
            settings,
            codes: None,
            keys: Keys::default(),
            attributes: AttributeStore::default(),
            calibration: Calibration::default(),
            tuning: Vec::new(),
            history: History::default(),
            metadata: BTreeMap::new(),
        }
    }
}

/// An index at one moment. Anything can read its [`Contents`], and only [`State::apply`] changes them.
pub struct State {
    pub(super) contents: Contents,
    pub(super) sweep: Sweep,
    /// Nodes that a transaction has linked and not yet given keys, or has taken the keys from. They only route.
    pub(super) keyless: NodeSet,
    /// Made by the first `add`, so an index that is only searched never pays for it.
    pub(super) copies: Option<Copies>,
    pub(super) journal: Journal,
    id: u64,
}

impl std::ops::Deref for State {
    type Target = Contents;

    #[inline(always)]
    fn deref(&self) -> &Contents {
        &self.contents
    }
}

impl State {
    pub fn new(contents: Contents) -> Self {
        Self::with_free_slots(contents, Vec::new())
    }

    pub fn with_free_slots(contents: Contents, free: Vec<u32>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            contents,
            sweep: Sweep::clean(free),
            keyless: NodeSet::default(),
            copies: None,
            journal: Journal::default(),
            id: NEXT_ID.fetch_add(1, Relaxed),
        }
    }

    /// Differs between any two indexes in this process.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// What conditions are checked against. An index with no keys takes any.
    pub fn schema(&self) -> Option<&Schema> {
        (self.keys.len() > 0).then(|| self.attributes.schema())
    }

    pub fn sweep(&self) -> &Sweep {
        &self.sweep
    }

    pub fn copies(&self) -> Option<&Copies> {
        self.copies.as_ref()
    }

    pub fn geometry(&self) -> Geometry<'_> {
        Geometry { metric: self.settings.metric, vectors: &self.vectors, codes: self.codes.as_ref() }
    }

    pub fn heuristics(&self) -> Heuristics {
        Heuristics::new(self.settings.design, self.settings.dim)
    }

    pub fn linker(&self) -> Linker<'_, Geometry<'_>> {
        let ef = self.settings.ef_construction.max(self.graph.m());
        Linker { graph: &self.graph, space: self.geometry(), heuristics: self.heuristics(), ef }
    }

    /// How many distinct vectors it holds.
    pub fn nodes(&self) -> usize {
        self.keys.live().len()
    }

    pub fn keyless(&self) -> &NodeSet {
        &self.keyless
    }

    /// The nodes that new ones may link to.
    pub fn linked(&self) -> impl Iterator<Item = u32> {
        self.keys.live().iter().chain(self.keyless.iter())
    }

    pub fn is_linked(&self, node: u32) -> bool {
        self.keys.live().contains(node) || self.keyless.contains(node)
    }

    pub fn linked_nodes(&self) -> usize {
        self.nodes() + self.keyless.len()
    }

    /// Whether a walk may come to a node that is no answer.
    pub fn has_nodes_without_keys(&self) -> bool {
        !(self.graph.removed.is_empty() && self.keyless.is_empty())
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

    pub fn live_nodes(&self) -> Result<Vec<u32>> {
        require_memory(self.nodes() * size_of::<u32>()).map(|()| self.keys.live().to_vec())
    }

    /// Up to `most` live nodes, chosen at random.
    pub fn sample(&self, most: usize, random: &mut Pcg64) -> Result<Vec<u32>> {
        sample(&self.live_nodes()?, most, random)
    }

    /// For a state with no removed node left in its graph.
    pub fn numbering(&self) -> Result<Numbering> {
        Numbering::new(&self.graph, self.keys.live())
    }

    /// Has the system provide the pages for `more` nodes, within the room that is reserved.
    pub fn populate(&self, more: usize, workers: &Workers) -> Result<()> {
        self.vectors.recent().populate(more, workers)?;
        self.codes.as_ref().map_or(Ok(()), |codes| codes.rows.populate(more, workers))?;
        self.graph.base.populate(more, workers)
    }
}

/// Up to `most` of the `nodes`, chosen at random.
pub fn sample(nodes: &[u32], most: usize, random: &mut Pcg64) -> Result<Vec<u32>> {
    // A large sample is drawn from a list of all positions.
    require_memory(size_of_val(nodes))?;
    Ok(rand::seq::index::sample(random, nodes.len(), most.min(nodes.len())).iter().map(|at| nodes[at]).collect())
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Order,
    Levels,
    Fit,
    Calibration,
    Evaluation,
}
