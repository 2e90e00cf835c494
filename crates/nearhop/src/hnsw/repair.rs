//! Replacing the links that lead to removed nodes.

use std::ops::{Range, RangeInclusive};

use super::linker::Linker;
use super::select::Selector;
use super::space::Space;
use crate::base::Workers;
use crate::graph::Relinks;

/// The slots that a thread repairs at a time.
const TASK_SLOTS: RangeInclusive<usize> = 128..=512;

impl<S: Space> Linker<'_, S> {
    /// The rows among `slots` that lead to removed nodes, with those links replaced.
    pub fn repair(&self, workers: &Workers, slots: Range<usize>) -> Vec<Relinks> {
        let share = workers.task_size(slots.len(), TASK_SLOTS);
        workers.map(slots.clone().step_by(share), |start| {
            let mut selector = self.selector();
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
