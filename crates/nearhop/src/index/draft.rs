//! The changes of a transaction, which are kept beside the index until it commits.

use hashbrown::HashSet;

use super::add::Add;
use super::commit::WriteLock;
use super::handle::Index;
use crate::attributes::{AttributeStore, AttributeTable};
use crate::base::{Design, Error, Key, Result, Settings, require_memory, table_bytes};
use crate::filter::KeySet;
use crate::state::{Contents, History, State};

/// Its methods take the index that it is a draft of, as `stored`. That cannot change while the lock is held.
pub struct Draft {
    pub lock: WriteLock,
    /// The rows that it adds or updates, and the attribute names and metadata that the index is to have.
    pub rows: Index,
    /// The stored keys that it removes, replaces or updates.
    pub hidden: KeySet,
    /// Those that it only updates, which keep their nodes.
    pub updated: HashSet<Key>,
    /// How many calls have changed it.
    pub changes: u64,
    /// Whether it holds a part of something that failed.
    pub is_broken: bool,
}

impl Draft {
    pub fn new(stored: &Index) -> Result<Self> {
        let lock = stored.lock_for_writing()?;
        let state = stored.shared.read();
        // The cheapest graph, since nothing walks it.
        let design = Design { single_layer: true, one_at_a_time: true, keep_order: true, ..Design::default() };
        let settings = Settings { m: Some(2), ef_construction: 1, design, ..Settings::new(stored.dim, stored.metric) };
        let contents = Contents {
            attributes: AttributeStore::new(state.attributes.schema().clone(), Default::default())?,
            history: History { key_rules: state.history.key_rules, ..History::default() },
            metadata: state.metadata.clone(),
            ..Contents::empty(settings)
        };
        let rows = Index { is_draft: true, ..Index::from_state(State::new(contents)) };
        Ok(Self { lock, rows, hidden: KeySet::default(), updated: HashSet::new(), changes: 0, is_broken: false })
    }

    pub fn add(&mut self, stored: &Index, vectors: &[f32], options: Add) -> Result<Vec<Key>> {
        let keys = self.rows.add_with(vectors, options)?;
        self.supersede(stored, &keys).map(|()| keys)
    }

    pub fn remove(&mut self, stored: &Index, keys: &[Key]) -> Result<usize> {
        let before = self.len(stored);
        self.rows.remove(keys)?;
        self.supersede(stored, keys)?;
        Ok(before - self.len(stored))
    }

    pub fn update(&mut self, stored: &Index, keys: &[Key], table: &AttributeTable) -> Result<()> {
        self.rows.key_rules().check_kind(keys)?;
        if let Some(missing) = keys.iter().find(|key| !self.contains(stored, key)) {
            return Err(Error::MissingKey(missing.clone()));
        }
        let untouched: Vec<Key> = keys.iter().filter(|key| !self.hidden.contains(key)).cloned().collect();
        let (copied, vectors, attributes) = stored.rows_of(&untouched)?;
        self.add(stored, &vectors, Add { keys: Some(&copied), attributes: Some(&attributes), ..Add::default() })?;
        self.updated.extend(copied);
        self.rows.update(keys, table)
    }

    /// Notes that any stored rows of these keys no longer count.
    fn supersede(&mut self, stored: &Index, keys: &[Key]) -> Result<()> {
        require_memory(2 * table_bytes::<Key>(keys.len()))?;
        self.hidden.extend(keys.iter().filter(|key| stored.contains(key)).cloned());
        for key in keys {
            self.updated.remove(key);
        }
        Ok(())
    }
}
