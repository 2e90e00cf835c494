//! Keys, vectors and metadata. A read that cannot fail gives the last that was known if the disk cannot be read.

use std::collections::BTreeMap;

use super::handle::Index;
use crate::base::{Error, Key, KeyType, Result, Workers, require, require_memory};
use crate::memory::ReadGuard;
use crate::state::{Change, State};
use crate::store::KeyRules;

/// The most bytes of metadata.
const MAX_METADATA: usize = 1 << 20;

impl Index {
    /// For a short read with no error to give.
    pub(super) fn latest(&self) -> ReadGuard<'_, State> {
        let _ = self.refresh();
        self.shared.read()
    }

    /// The `m` in force, which the index chooses unless its settings give one.
    pub fn m(&self) -> usize {
        self.latest().graph.m()
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.in_draft(|draft| draft.len(self)).unwrap_or_else(|| self.latest().keys.len())
    }

    /// The bytes of its stored vectors, in memory or mapped.
    pub fn vector_bytes(&self) -> usize {
        let state = self.latest();
        state.graph.slots() * state.vectors.row_bytes()
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether its keys are strings; `None` until the first is added.
    pub fn has_text_keys(&self) -> Option<bool> {
        self.in_draft(|draft| draft.rows.has_text_keys()).unwrap_or_else(|| self.latest().history.key_rules.text)
    }

    /// The type that holds all its keys, as of its latest call; `None` until the first is added.
    pub fn key_type(&self) -> Option<KeyType> {
        self.in_draft(|draft| draft.rows.key_type()).unwrap_or_else(|| self.key_rules().key_type())
    }

    pub(crate) fn key_rules(&self) -> KeyRules {
        self.shared.read().history.key_rules
    }

    /// Whether it holds the key.
    pub fn contains(&self, key: &Key) -> bool {
        self.in_draft(|draft| draft.contains(self, key)).unwrap_or_else(|| self.latest().keys.node(key).is_some())
    }

    /// All keys, ascending.
    pub fn keys(&self) -> Vec<Key> {
        if let Some(keys) = self.in_draft(|draft| draft.keys(self)) {
            return keys;
        }
        let mut keys = Vec::with_capacity(self.len());
        self.read_all(|state| keys.extend(state.keys.iter().map(|(key, _)| key)));
        keys.sort_unstable();
        keys
    }

    /// The stored vectors of `keys`, one after another. With float32 storage they are the very bits that were added.
    pub fn get(&self, keys: &[Key]) -> Result<Vec<f32>> {
        if let Some(vectors) = self.in_draft(|draft| draft.get(self, keys)) {
            return vectors;
        }
        self.refresh()?;
        require_memory(2 * keys.len() * size_of::<u32>())?;
        self.read_rows(keys.len(), |state| {
            state.history.key_rules.check_kind(keys)?;
            let nodes = keys.iter().map(|key| state.keys.node(key).ok_or_else(|| Error::MissingKey(key.clone())));
            state.vectors.read(&nodes.collect::<Result<Vec<_>>>()?)
        })
    }

    /// Notes that are saved with the index, such as the name of the embedding model.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        self.in_draft(|draft| draft.rows.metadata()).unwrap_or_else(|| self.latest().metadata.clone())
    }

    /// Replaces the metadata, which may come to 1 MiB. To change one entry while other writers change others, read and
    /// set it in a [`transaction`](Self::transaction).
    pub fn set_metadata(&self, metadata: BTreeMap<String, String>) -> Result<()> {
        let bytes: usize = metadata.iter().map(|(name, value)| name.len() + value.len() + 1).sum();
        require!(bytes <= MAX_METADATA, "the metadata is {bytes} bytes, over the limit of {MAX_METADATA}");
        self.change_draft(|draft| draft.rows.set_metadata(metadata.clone())).unwrap_or_else(|| {
            self.write(Workers::alone(), |writer| writer.change(|_, _| Ok(Change::SetMetadata(metadata))).map(drop))
        })
    }
}
