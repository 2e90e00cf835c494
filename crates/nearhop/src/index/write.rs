//! The one writer, and what adding and removing share.

use super::handle::Index;
use super::lock::Turn;
use super::notes::Notes;
use crate::base::{Key, Result, Workers};
use crate::hnsw::Linker;
use crate::state::{Geometry, State};
use crate::store::Format;

/// The most keys removed, and slots repaired, in one step that searches wait for.
const REMOVAL_STEP: usize = 256;
const REPAIR_STEP: usize = 8192;

pub struct Writer<'a, 'p> {
    pub index: &'a Index,
    pub turn: Turn<'a, State, Notes>,
    pub workers: Workers<'p>,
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
        let mut writer = Writer::new(self, Workers::new(None)?)?;
        writer.turn.read().history.key_rules.check_kind(keys)?;
        let before = writer.turn.read().keys.len();
        if keys.iter().any(|key| self.contains(key)) {
            writer.remove(keys)?;
        }
        Ok(before - self.len())
    }
}

impl Index {
    /// Reads a state with no write under way and no removed node left in it. Searches go on meanwhile.
    pub(crate) fn settled<R>(&self, read: impl FnOnce(&State) -> Result<R>) -> Result<R> {
        let mut writer = Writer::new(self, Workers::new(None)?)?;
        writer.sweep_clean();
        read(&writer.turn.read())
    }
}

impl<'a, 'p> Writer<'a, 'p> {
    pub fn new(index: &'a Index, workers: Workers<'p>) -> Result<Self> {
        Ok(Self { index, turn: index.shared.turn()?, workers })
    }

    /// Brings mapped vectors into memory, where they can be changed, in rows that can also hold `incoming`.
    pub fn own_vectors(&mut self, incoming: &[f32]) -> Result<()> {
        let state = self.turn.read();
        let old = state.vectors.format;
        let slots = state.graph.slots();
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
            let relinks = state.linker(&state.geometry()).repair(&self.workers, slots.clone());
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
