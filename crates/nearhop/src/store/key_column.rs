//! A key for each node, in two thirds of the room that [`Key`]s would take.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::DefaultHashBuilder;

use crate::base::{Key, Result, reserve};
use crate::memory::prefetch;

/// No index has both negative keys and keys from 2⁶³, so 64 bits hold any of its integers.
#[derive(Clone)]
enum Cell {
    Bits(u64),
    Text(Arc<str>),
}

#[derive(Default)]
pub struct KeyColumn {
    cells: Vec<Cell>,
    is_signed: bool,
    hasher: DefaultHashBuilder,
}

impl KeyColumn {
    pub const CELL_BYTES: usize = size_of::<Cell>();

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub fn get(&self, node: u32) -> Key {
        match &self.cells[node as usize] {
            Cell::Bits(bits) => Key::from_bits(*bits, self.is_signed),
            Cell::Text(text) => Key::Text(text.clone()),
        }
    }

    pub fn text(&self, node: u32) -> Option<&str> {
        if let Cell::Text(text) = &self.cells[node as usize] { Some(text) } else { None }
    }

    #[inline]
    pub fn holds(&self, node: u32, key: &Key) -> bool {
        self.text(node).map_or_else(|| self.get(node) == *key, |text| key.as_text() == Some(text))
    }

    pub fn hash(&self, key: &Key) -> u64 {
        key.as_text().map_or_else(|| self.hasher.hash_one(key.bits()), |text| self.hasher.hash_one(text))
    }

    /// The [`hash`](Self::hash) of a node's key.
    pub fn hash_at(&self, node: u32) -> u64 {
        self.text(node).map_or_else(|| self.hash(&self.get(node)), |text| self.hasher.hash_one(text))
    }

    /// Makes room for the node if need be.
    pub fn set(&mut self, node: u32, key: Key) {
        self.cells.resize(self.len().max(node as usize + 1), Cell::Bits(0));
        self.is_signed |= matches!(key, Key::Negative(_));
        self.cells[node as usize] = match key {
            Key::Text(text) => Cell::Text(text),
            number => Cell::Bits(number.bits().unwrap_or_default()),
        };
    }

    pub fn take(&mut self, node: u32) -> Key {
        let key = self.get(node);
        self.cells[node as usize] = Cell::Bits(0);
        key
    }

    /// Gets the memory for nodes below `slots`.
    pub fn reserve(&mut self, slots: usize) -> Result<()> {
        let more = slots.saturating_sub(self.len());
        reserve(&mut self.cells, more)
    }

    pub fn prefetch(&self, node: u32) {
        prefetch(self.cells.get(node as usize..=node as usize).unwrap_or_default());
    }
}
