//! Removing keys, in short steps with repairs between them.

use super::handle::Index;
use super::writer::{Writer, if_memory_allows};
use crate::base::{Key, Result, Workers, require};
use crate::filter::Filter;
use crate::graph::Extent;
use crate::state::Change;
use crate::write;

/// The most keys removed in one step that searches wait for.
const STEP: usize = 256;
/// Repair draws on the links of removed nodes, so most of those must lead to nodes that are still there. At most one
/// key in this many is removed between repairs.
const KEYS_PER_REMOVAL: usize = 5;

impl Index {
    /// Removes the keys, and returns how many of them were there.
    ///
    /// The graph is repaired and the space reused as removals go on. Once half of it is free, it goes back to the system.
    pub fn remove(&self, keys: &[Key]) -> Result<usize> {
        if let Some(removed) = self.change_draft(|draft| draft.remove(self, keys)) {
            return removed;
        }
        self.write(Workers::new(None)?, |writer| {
            writer.state().history.key_rules.check_kind(keys)?;
            let before = self.len();
            if keys.iter().any(|key| self.contains(key)) {
                writer.remove(keys)?;
            }
            Ok(before - self.len())
        })
    }

    /// Removes the keys that pass the filter, and returns how many there were.
    ///
    /// An empty condition, which any key would pass, is an error.
    pub fn remove_where(&self, filter: Filter) -> Result<usize> {
        require!(
            !filter.is_vacuous(),
            "the condition is empty, so it would remove everything; for that, pass the keys"
        );
        if let Some(removed) = self.change_draft(|draft| draft.remove(self, &draft.keys_where(self, filter)?)) {
            return removed;
        }
        self.write(Workers::new(None)?, |writer| {
            let keys = self.keys_where(filter)?;
            if !keys.is_empty() {
                writer.remove(&keys)?;
            }
            Ok(keys.len())
        })
    }
}

impl Writer<'_, '_, '_> {
    fn remove(&mut self, mut keys: &[Key]) -> Result<()> {
        self.change(|state, _| Ok(Change::ReserveRemovals(keys.len().min(state.nodes()))))?;
        while !keys.is_empty() {
            let (portion, later) = keys.split_at(keys.len().min(self.state().keys.len() / KEYS_PER_REMOVAL + 1));
            for keys in portion.chunks(STEP) {
                self.change(|state, _| write::remove(state, keys))?;
            }
            if self.state().keys.len() == 0 {
                break;
            }
            if_memory_allows(self.sweep(Extent::Owed))?;
            keys = later;
        }
        self.finish()
    }

    /// Takes the keyless nodes out of the graph. There must be room for their removal.
    pub fn retire_keyless(&mut self) -> Result<()> {
        while !self.state().keyless().is_empty() {
            if self.state().nodes() == 0 {
                return self.change(|state, _| write::remove(state, &[])).map(drop);
            }
            let portion = self.state().linked_nodes() / KEYS_PER_REMOVAL + 1;
            let nodes: Vec<u32> = self.state().keyless().iter().take(portion).collect();
            for nodes in nodes.chunks(STEP) {
                self.change(|_, _| Ok(Change::Retire(nodes)))?;
            }
            if_memory_allows(self.sweep(Extent::Owed))?;
        }
        Ok(())
    }
}
