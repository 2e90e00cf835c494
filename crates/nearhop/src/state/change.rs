//! The values that stand for changes to a [`State`](super::State). Each leaves it sound, and fit to be searched.

use std::collections::BTreeMap;
use std::ops::Range;

use super::calibration::Calibration;
use super::history::{Fit, History};
use super::tables::State;
use crate::attributes::{Record, Records, Schema};
use crate::base::Key;
use crate::codes::Codes;
use crate::graph::{Graph, Insertion, Relinks};
use crate::memory::Line;
use crate::store::{Address, Copies, KeyTable, Vectors};

/// It is valid only for the state that it was worked out from.
pub enum Change<'a> {
    /// Gets the memory for nodes below `slots`, so that no later change holds up searches to grow a table.
    Reserve {
        slots: usize,
        /// How many more vectors are to be held in memory.
        vectors: usize,
        key_table: Option<KeyTable>,
        copies: Option<Copies>,
    },
    /// The table that finds exact copies, which the first `add` makes.
    SetCopies(Copies),
    /// Gets the memory for so many removals, so that none of them can fail.
    ReserveRemovals(usize),
    /// Keeps the same vectors in another way.
    ReplaceVectors(Vectors),
    /// The same vectors and long attributes, in a later file.
    Remap(Vectors, Records),
    /// New codes, and perhaps the graph with wider rows.
    Refit {
        codes: Option<Codes>,
        graph: Option<Box<Graph>>,
        fit: Fit,
    },
    /// The codes are found to serve an index of this size too.
    ExtendFit(u64),
    /// Writes vectors and codes to vacant slots, which stay vacant. Linking can then compare them.
    Stage(&'a Staged),
    /// Makes staged rows part of the index.
    Insert {
        staged: &'a Staged,
        /// One for each row, or none at all, which leaves the new nodes keyless.
        keys: Vec<Key>,
        /// One for each key, or none at all.
        records: Vec<Record>,
        insertion: &'a Insertion,
    },
    Remove(&'a [Key]),
    /// Takes some keys away and gives others to nodes of the graph. A node that loses its last is left keyless.
    Rekey {
        removed: &'a [Key],
        given: &'a [(Key, u32, Record)],
    },
    /// Removes keyless nodes from the graph.
    Retire(&'a [u32]),
    /// The same attribute names, and more after them.
    SetSchema(Schema),
    /// Gets the memory for these updates, so that none of them can fail.
    ReserveUpdates(&'a [(Address, Record)]),
    /// Replaces the attributes of some keys.
    Update(&'a [(Address, Record)]),
    /// Keeps the same attributes in less memory.
    ReplaceRecords(Box<[Records; 2]>),
    /// Takes the sweep over some slots.
    Repair {
        slots: Range<usize>,
        relinks: Vec<Relinks>,
    },
    /// A new calibration, and the queries that it was made on if those are new too.
    Calibrate {
        calibration: Calibration,
        tuning: Option<Vec<f32>>,
    },
    SetMetadata(BTreeMap<String, String>),
    /// Everything at once.
    Replace(Box<State>),
}

/// The rows of one round of an `add`.
pub struct Staged {
    /// In parts of equal size, but for the last.
    pub parts: Vec<Encoded>,
    /// The node of each row: the one that holds its exact copy, or a vacant one.
    pub nodes: Vec<u32>,
    /// The rows that have a vacant one.
    pub new_rows: Vec<usize>,
}

/// Some rows in the form that they are stored in.
pub struct Encoded {
    /// Words, so that rows are aligned for floats.
    pub vectors: Vec<u32>,
    pub codes: Vec<Line>,
    /// See [`Copies::hash`].
    pub hashes: Vec<u32>,
    /// How many of them the codes fit badly.
    pub misfits: usize,
    /// For each row, the squared norm of what storage lost, and that of the row.
    pub losses: Vec<(f32, f32)>,
}

impl Staged {
    fn locate(&self, row: usize) -> (&Encoded, usize) {
        let size = self.parts[0].hashes.len();
        (&self.parts[row / size], row % size)
    }

    pub fn vector(&self, row: usize) -> &[u8] {
        let (part, at) = self.locate(row);
        let width = part.vectors.len() / part.hashes.len();
        bytemuck::cast_slice(&part.vectors[at * width..][..width])
    }

    pub fn code(&self, row: usize) -> &[Line] {
        let (part, at) = self.locate(row);
        let width = part.codes.len() / part.hashes.len();
        &part.codes[at * width..][..width]
    }

    pub fn hash(&self, row: usize) -> u32 {
        let (part, at) = self.locate(row);
        part.hashes[at]
    }

    pub fn new_nodes(&self) -> impl Iterator<Item = u32> {
        self.new_rows.iter().map(|&row| self.nodes[row])
    }

    pub(super) fn count_in(&self, history: &mut History) {
        for part in &self.parts {
            // Up to `fit.added`, rows were sampled for the fit, and its misfit share already counts them.
            if history.added >= history.fit.added {
                history.fit.misfits += part.misfits as u64;
            }
            for &(lost, norm) in &part.losses {
                history.absolute_loss += f64::from(lost);
                history.relative_loss += f64::from(lost / norm.max(f32::MIN_POSITIVE));
            }
        }
        history.added += self.nodes.len() as u64;
    }

    /// Nodes must be numbered below this to hold them.
    pub fn slots(&self) -> usize {
        self.new_nodes().max().map_or(0, |last| last as usize + 1)
    }
}
