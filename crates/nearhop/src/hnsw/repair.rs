//! Repair after removal.
//!
//! Nothing records which rows lead to a node, and looking for them would cost a pass over the graph. So a removed
//! node goes on routing while a sweep, which each removal moves a little further, replaces the links to it.
//! Once the sweep has been all the way round, its slot is free.

use std::ops::Range;

use super::insert::Linker;
use super::relinks::Relinks;
use super::select::Selector;
use super::space::Space;
use crate::base::Workers;
use crate::graph::Graph;

/// Rows swept per removal. At most two in this many slots hold a removed node.
const ROWS_PER_REMOVAL: usize = 64;

#[derive(Default)]
pub struct Sweep {
    cursor: usize,
    /// Rows that the removals so far have paid for.
    credit: usize,
    /// Removed before this lap began, and so free when it ends.
    due: Vec<u32>,
    waiting: Vec<u32>,
    free: Vec<u32>,
}

impl Sweep {
    pub fn note_removal(&mut self, node: u32) {
        self.waiting.push(node);
        self.credit = self.credit.saturating_add(ROWS_PER_REMOVAL);
    }

    /// Lets the sweep go on until no removed node is left.
    pub fn hurry(&mut self) {
        self.credit = usize::MAX;
    }

    /// The next slots to repair, at most `most`, if any are owed.
    pub fn next(&mut self, slots: usize, most: usize) -> Option<Range<usize>> {
        if self.due.is_empty() {
            self.due = std::mem::take(&mut self.waiting);
            self.cursor = 0;
        }
        if self.due.is_empty() {
            self.credit = 0;
        }
        (self.credit > 0).then(|| self.cursor..slots.min(self.cursor + most.min(self.credit)))
    }

    /// Records that `swept` is repaired, and at the end of a lap frees what is due.
    pub fn advance(&mut self, swept: Range<usize>, graph: &mut Graph) {
        self.cursor = swept.end;
        self.credit = self.credit - swept.len();
        if self.cursor == graph.slots() {
            graph.release(&self.due);
            self.free.append(&mut self.due);
        }
    }

    /// Takes back the slots of nodes that were never linked.
    pub fn give_back(&mut self, slots: &[u32]) {
        self.free.extend(slots);
    }

    pub fn take_free_slot(&mut self) -> Option<u32> {
        self.free.pop()
    }
}

impl<S: Space> Linker<'_, S> {
    /// The rows among `slots` that lead to removed nodes, with those links replaced.
    pub fn repair(&self, workers: &Workers, slots: Range<usize>) -> Vec<Relinks> {
        let share = workers.task_size(slots.len(), 128, 512);
        workers.map(slots.clone().step_by(share), |start| {
            let mut selector = Selector::new(self.space, self.rule);
            let mut relinks = Relinks::default();
            for node in (start..slots.end.min(start + share)).map(|node| node as u32) {
                for layer in 0..=self.graph.level(node) {
                    if self.graph.links(node, layer).iter().any(|&link| self.graph.removed.contains(link)) {
                        relinks.push(node, layer, &self.repaired(&mut selector, node, layer));
                    }
                }
            }
            relinks
        })
    }

    /// The node keeps its other links, and takes in place of the lost ones what the rule picks from their links.
    fn repaired(&self, selector: &mut Selector<S>, node: u32, layer: usize) -> Vec<u32> {
        let graph = self.graph;
        let old = graph.links(node, layer);
        let (lost, mut links): (Vec<u32>, Vec<u32>) = old.iter().partition(|&&link| graph.removed.contains(link));
        if graph.removed.contains(node) {
            return links;
        }
        let mut candidates = links.clone();
        let onward = lost.iter().flat_map(|&lost| graph.links(lost, layer));
        candidates.extend(onward.filter(|&&link| link != node && !graph.removed.contains(link)));
        candidates.sort_unstable();
        candidates.dedup();
        // A stand-in seldom covers all that the lost link did. With one more, recall stays that of a fresh build.
        let limit = (old.len() + 1).min(graph.capacity(layer));
        for link in selector.reselect(node, &candidates, graph.capacity(layer), graph.dense.contains(node)) {
            if links.len() < limit && !links.contains(&link) {
                links.push(link);
            }
        }
        links
    }
}
