//! Giving keys to nodes and taking them away, in all the tables that must agree on that.

use super::journal::Journal;
use crate::attributes::{AttributeStore, Record};
use crate::base::{Key, Result};
use crate::memory::NodeSet;
use crate::store::{KeyEdit, KeyRules, Keys};

/// Those tables apart from the graph, so that another thread can write to it meanwhile.
pub struct KeyTables<'a> {
    pub keys: &'a mut Keys,
    pub attributes: &'a mut AttributeStore,
    pub rules: &'a mut KeyRules,
    pub keyless: &'a mut NodeSet,
    pub journal: &'a mut Journal,
}

impl KeyTables<'_> {
    /// Gives each key the node and the record at its position. Returns the nodes that had any of them before.
    pub fn give_all(&mut self, keys: Vec<Key>, nodes: &[u32], records: &[Record]) -> Result<Vec<u32>> {
        if keys.len() > 1 {
            // Looked up together, they wait for memory once and not each in turn.
            self.keys.locate(keys.iter(), drop);
        }
        let mut replaced = Vec::new();
        for (row, (key, &node)) in keys.into_iter().zip(nodes).enumerate() {
            replaced.extend(self.remove(&key));
            self.give(key, node, records.get(row).unwrap_or(&Record::default()))?;
        }
        Ok(replaced)
    }

    /// For a key that no node has.
    pub fn give(&mut self, key: Key, node: u32, record: &Record) -> Result<()> {
        self.rules.note(&key);
        let edit = self.keys.insert(key, node);
        self.attributes.insert(&edit, record)?;
        self.keyless.remove(node);
        self.note(&edit);
        Ok(())
    }

    /// Returns the node that had it.
    pub fn remove(&mut self, key: &Key) -> Option<u32> {
        let edit = self.keys.remove(key)?;
        self.attributes.remove(&edit);
        self.note(&edit);
        Some(edit.node)
    }

    fn note(&mut self, edit: &KeyEdit) {
        edit.swapped.into_iter().chain([edit.address]).for_each(|address| self.journal.note(address));
    }
}
