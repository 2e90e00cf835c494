use std::collections::VecDeque;

use crate::store::Address;

/// A filter that is more changes behind than this finds its keys afresh.
const MOST_CHANGES: usize = 4096;

/// The latest addresses whose key or attributes changed, by which a kept filter catches up.
#[derive(Default)]
pub struct Journal {
    changed: VecDeque<Address>,
    version: u64,
}

impl Journal {
    /// Grows with every change.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// None if it does not go back so far.
    pub fn since(&self, version: u64) -> Option<impl ExactSizeIterator<Item = Address>> {
        let start = self.changed.len().checked_sub((self.version - version) as usize)?;
        Some(self.changed.range(start..).copied())
    }

    pub(super) fn note(&mut self, address: Address) {
        if self.changed.len() == MOST_CHANGES {
            self.changed.pop_front();
        }
        self.changed.push_back(address);
        self.version += 1;
    }

    /// For a change to every address.
    pub(super) fn restart(&mut self) {
        *self = Self { changed: VecDeque::new(), version: self.version + 1 };
    }
}
