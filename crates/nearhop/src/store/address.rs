/// Keys are numbered in two tables, so that without copies a set of keys is also a set of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    /// Each node's smallest key, in the row of the node's number.
    First,
    /// The other keys of nodes that hold exact copies.
    Copy,
}

pub const TIERS: [Tier; 2] = [Tier::First, Tier::Copy];

/// Where a key is, for as long as its node's keys do not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub tier: Tier,
    pub row: u32,
}

impl Address {
    pub fn first(node: u32) -> Self {
        Self { tier: Tier::First, row: node }
    }

    pub fn copy(row: u32) -> Self {
        Self { tier: Tier::Copy, row }
    }
}
