//! When the slot of a removed node is free again.
//!
//! Nothing records which rows lead to a node, and looking for them would cost a pass over the graph. So a removed
//! node goes on routing while a sweep, which each removal moves a little further, replaces the links to it.
//! Once the sweep has been all the way round, its slot is free.

use std::ops::Range;

use super::links::Graph;
use crate::base::{Result, reserve};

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

/// How far a sweep goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// As far as the removals so far have paid for.
    Owed,
    /// Until no removed node is left.
    Clean,
}

impl Sweep {
    /// For a graph with no removed node, and these `free` slots.
    pub fn clean(free: Vec<u32>) -> Self {
        Self { free, ..Self::default() }
    }

    pub fn free(&self) -> &[u32] {
        &self.free
    }

    /// Gets the memory for `more` removed nodes, until they are free.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        reserve(&mut self.free, self.due.len() + self.waiting.len() + more)?;
        reserve(&mut self.due, self.waiting.len() + more)?;
        reserve(&mut self.waiting, more)
    }

    pub fn note_removal(&mut self, node: u32) {
        self.waiting.push(node);
        self.credit += ROWS_PER_REMOVAL;
    }

    /// The next of the graph's `slots` to repair, at most `most`, if any are.
    pub fn next(&self, slots: usize, most: usize, extent: Extent) -> Option<Range<usize>> {
        let rows = if extent == Extent::Clean { most } else { most.min(self.credit) };
        (rows > 0 && !self.is_clean()).then(|| self.cursor..slots.min(self.cursor + rows))
    }

    /// Records that `swept` is repaired, and at the end of a lap frees what is due.
    pub fn advance(&mut self, swept: Range<usize>, graph: &mut Graph) {
        if self.due.is_empty() {
            self.start_lap();
        }
        self.cursor = swept.end;
        self.credit = self.credit.saturating_sub(swept.len());
        if self.cursor == graph.slots() {
            graph.release(&self.due);
            self.free.append(&mut self.due);
            self.start_lap();
        }
        if self.is_clean() {
            self.credit = 0;
        }
    }

    fn start_lap(&mut self) {
        // It leaves `waiting` its memory.
        self.due.append(&mut self.waiting);
        self.cursor = 0;
    }

    fn is_clean(&self) -> bool {
        self.due.is_empty() && self.waiting.is_empty()
    }

    /// The slots that new nodes get, in order: the free ones, and then those past the graph's last.
    pub fn vacant(&self, graph: &Graph) -> impl Iterator<Item = u32> {
        self.free.iter().rev().copied().chain(graph.slots() as u32..)
    }

    /// Records that the first `count` vacant slots are taken.
    pub fn occupy(&mut self, count: usize) {
        self.free.truncate(self.free.len().saturating_sub(count));
    }
}
