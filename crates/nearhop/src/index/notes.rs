use crate::hnsw::Sweep;
use crate::state::{Calibration, History, State};
use crate::store::Copies;

/// What only writers need.
#[derive(Default)]
pub struct Notes {
    /// Made by the first `add`, so an index that is only searched never pays for it.
    pub copies: Option<Copies>,
    pub sweep: Sweep,
}

impl Notes {
    /// Ends a step that changed keys: takes out of the graph those of `nodes` that are left without one.
    pub fn retire(&mut self, state: &mut State, nodes: &[u32]) {
        state.version += 1;
        if state.keys.len() == 0 {
            return self.clear(state);
        }
        for &node in nodes {
            if !state.keys.live().contains(node) && !state.graph.removed.contains(node) {
                self.forget(state, node);
                state.graph.mark_removed(node);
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
        state.tuning = old.tuning;
        state.metadata = old.metadata;
        state.history = History { key_rules: old.history.key_rules, ..History::default() };
        state.calibration = Calibration { tuned_k: old.calibration.tuned_k, ..Calibration::default() };
        *self = Notes::default();
    }
}
