//! The one writer, and what adding and removing share.

use super::Index;
use crate::crew::Crew;
use crate::hnsw::{Linker, Sweep};
use crate::lock::Turn;
use crate::state::{Calibration, Geometry, History, State};
use crate::store::{Copies, Format};
use crate::{Key, Result};

/// The most keys removed, and slots repaired, in one step that searches wait for.
const REMOVAL_STEP: usize = 256;
const REPAIR_STEP: usize = 8192;

/// What only writers need.
#[derive(Default)]
pub struct Notes {
    /// Made by the first `add`, so an index that is only searched never pays for it.
    pub copies: Option<Copies>,
    pub sweep: Sweep,
}

pub struct Writer<'a, 'p> {
    pub index: &'a Index,
    pub turn: Turn<'a, State, Notes>,
    pub crew: Crew<'p>,
}

impl State {
    pub fn linker<'a>(&'a self, geometry: &'a Geometry<'a>) -> Linker<'a, Geometry<'a>> {
        let ef = self.settings.ef_construction.max(self.graph.m());
        Linker { graph: &self.graph, space: geometry, rule: self.settings.design.rule, ef }
    }
}

impl Index {
    /// Removes the keys, and returns how many of them were there.
    ///
    /// The graph is repaired and the space reused as removals go on; there is nothing to rebuild.
    pub fn remove(&self, keys: &[Key]) -> Result<usize> {
        let mut writer = Writer::new(self, Crew::new(None)?)?;
        writer.turn.read().history.key_rules.check_kind(keys)?;
        let before = writer.turn.read().keys.len();
        if keys.iter().any(|key| self.contains(key)) {
            writer.remove(keys)?;
        }
        Ok(before - self.len())
    }
}

impl<'a, 'p> Writer<'a, 'p> {
    pub fn new(index: &'a Index, crew: Crew<'p>) -> Result<Self> {
        Ok(Self { index, turn: index.shared.turn()?, crew })
    }

    /// Brings mapped vectors into memory, where they can be changed, in rows that can also hold `incoming`.
    pub fn own_vectors(&mut self, incoming: &[f32]) -> Result<()> {
        let state = self.turn.read();
        let (old, slots) = (state.vectors.format, state.graph.slots());
        let format = Format { narrow: (old.narrow || slots == 0) && old.could_narrow(incoming), ..old };
        if state.vectors.mapped.is_some() || format.narrow != old.narrow {
            let vectors = state.vectors.copied(slots, format)?;
            drop(state);
            let _old = std::mem::replace(&mut self.turn.write().vectors, vectors);
            // They are found by the hash of their rows.
            self.turn.copies = None;
        }
        Ok(())
    }

    fn remove(&mut self, keys: &[Key]) -> Result<()> {
        self.own_vectors(&[])?;
        let mut rest = keys;
        while !rest.is_empty() {
            // Repair draws on the links of removed nodes, so most of those must lead to nodes that are still there.
            let (portion, later) = rest.split_at(rest.len().min(self.turn.read().keys.len() / 5 + 1));
            for keys in portion.chunks(REMOVAL_STEP) {
                let mut state = self.turn.write();
                let nodes: Vec<u32> = keys.iter().filter_map(|key| state.keys.remove(key)).collect();
                self.turn.retire(&mut state, &nodes);
            }
            self.sweep();
            rest = later;
        }
        if self.turn.read().is_stale() { self.calibrate(false) } else { Ok(()) }
    }

    /// Repairs as many rows as the removals so far have paid for.
    pub fn sweep(&mut self) {
        loop {
            let state = self.turn.read();
            let Some(slots) = self.turn.sweep.next(state.graph.slots(), REPAIR_STEP) else { return };
            let relinks = state.linker(&state.geometry()).repair(&self.crew, slots.clone());
            drop(state);
            let mut state = self.turn.write();
            relinks.iter().for_each(|relinks| relinks.apply(&mut state.graph));
            self.turn.sweep.advance(slots, &mut state.graph);
        }
    }

    /// Repairs until no removed node is left.
    pub fn sweep_clean(&mut self) {
        self.turn.sweep.hurry();
        self.sweep();
    }
}

impl Notes {
    /// Ends a step that changed keys: takes out of the graph those of `nodes` that are left without one.
    pub fn retire(&mut self, state: &mut State, nodes: &[u32]) {
        state.stamp += 1;
        if state.keys.len() == 0 {
            return self.clear(state);
        }
        for &node in nodes {
            if !state.keys.live().contains(node) && !state.graph.removed.contains(node) {
                self.forget(state, node);
                state.graph.retire(node);
                state.history.removed += 1;
                self.sweep.note_removal(node);
            }
        }
        // Only a graph without a tree can lose its root.
        state.graph.root = state.graph.root.or_else(|| state.keys.live().iter().next());
    }

    /// Stops offering a node as the home of copies of its vector.
    pub fn forget(&mut self, state: &State, node: u32) {
        if let Some(copies) = &mut self.copies {
            copies.remove(copies.hash(state.vectors.row(node)), node);
        }
    }

    /// An index without keys starts afresh, keeping only what its user told it.
    fn clear(&mut self, state: &mut State) {
        let old = std::mem::replace(state, State::new(state.settings.clone()));
        (state.tuning, state.metadata) = (old.tuning, old.metadata);
        state.history = History { key_rules: old.history.key_rules, ..History::default() };
        state.calibration = Calibration { tuned_k: old.calibration.tuned_k, ..Calibration::default() };
        *self = Notes::default();
    }
}
