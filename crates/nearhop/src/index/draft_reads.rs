//! What a transaction reads: its own rows, and the stored ones that it has not touched.

use super::attributes::check_names;
use super::draft::Draft;
use super::handle::Index;
use crate::attributes::{Attributes, Schema};
use crate::base::{Error, Key, Result, require_memory, reserve};
use crate::filter::Filter;
use crate::recall::Auditor;
use crate::search::{Effort, Found, Neighbours, Row, Search, with_groups};

impl Draft {
    pub fn len(&self, stored: &Index) -> usize {
        stored.stored_len() - self.hidden.len() + self.rows.len()
    }

    pub fn contains(&self, stored: &Index, key: &Key) -> bool {
        self.holder(stored, key).is_some()
    }

    /// The index that has the key's row.
    fn holder<'a>(&'a self, stored: &'a Index, key: &Key) -> Option<&'a Index> {
        let is_stored = || !self.hidden.contains(key) && stored.contains(key);
        self.rows.contains(key).then_some(&self.rows).or_else(|| is_stored().then_some(stored))
    }

    /// Reads each key from the index that has it.
    fn read_each<T>(
        &self,
        stored: &Index,
        keys: &[Key],
        read: impl Fn(&Index, &[Key]) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        self.rows.key_rules().check_kind(keys)?;
        let mut all = Vec::new();
        for key in keys {
            let holder = self.holder(stored, key).ok_or_else(|| Error::MissingKey(key.clone()))?;
            let mut items = read(holder, std::slice::from_ref(key))?;
            reserve(&mut all, items.len())?;
            all.append(&mut items);
        }
        Ok(all)
    }

    pub fn get(&self, stored: &Index, keys: &[Key]) -> Result<Vec<f32>> {
        self.read_each(stored, keys, Index::get)
    }

    pub fn attributes(&self, stored: &Index, keys: &[Key], names: Option<&[&str]>) -> Result<Vec<Attributes>> {
        self.check(stored, |schema| check_names(schema, names))?;
        self.read_each(stored, keys, |index, keys| index.attributes_unchecked(keys, names))
    }

    /// Checks names as the index will once this is committed.
    fn check(&self, stored: &Index, check: impl FnOnce(Option<&Schema>) -> Result<()>) -> Result<()> {
        let has_keys = self.len(stored) > 0;
        check(has_keys.then_some(self.rows.shared.read().attributes.schema()))
    }

    pub fn keys(&self, stored: &Index) -> Vec<Key> {
        self.joined(stored.keys(), self.rows.keys())
    }

    pub fn keys_where(&self, stored: &Index, filter: Filter) -> Result<Vec<Key>> {
        self.check(stored, |schema| filter.check(schema))?;
        Ok(self.joined(stored.keys_unchecked(filter)?, self.rows.keys_unchecked(filter)?))
    }

    fn joined(&self, mut stored: Vec<Key>, mut own: Vec<Key>) -> Vec<Key> {
        stored.retain(|key| !self.hidden.contains(key));
        stored.append(&mut own);
        stored.sort_unstable();
        stored
    }

    pub fn count_where(&self, stored: &Index, filter: Filter) -> Result<usize> {
        self.check(stored, |schema| filter.check(schema))?;
        let untouched = stored.count_unchecked(Filter::All(&[filter, Filter::Deny(&self.hidden)]))?;
        Ok(untouched + self.rows.count_unchecked(filter)?)
    }

    pub fn search(
        &self,
        stored: &Index,
        auditor: &Auditor,
        queries: &[f32],
        k: usize,
        options: &Search,
    ) -> Result<Neighbours> {
        self.check(stored, |schema| options.check_names(schema))?;
        let exact = Search { effort: Effort::Exact, ..*options };
        let own = self.rows.search_stored(&self.rows.auditor, queries, k, &exact, self.rows.len())?;
        let untouched = self.without_hidden(options.filter, |filter| {
            stored.search_stored(auditor, queries, k, &Search { filter, ..*options }, stored.stored_len())
        })?;

        let k = k.min(self.len(stored));
        let mut all = Neighbours::with_room(own.lengths.len(), k)?;
        for (own_row, stored_row) in own.rows().zip(untouched.rows()) {
            let mut found = Found::default();
            for (index, (keys, distances)) in [(&self.rows, own_row), (stored, stored_row)] {
                let row: Row = distances.iter().copied().zip(keys.iter().cloned()).collect();
                // No attribute has an empty name, so without `group_by` each key is a group of its own.
                found.merge_groups(with_groups(&index.shared.read(), options.group_by.unwrap_or_default(), row)?, k);
            }
            all.push(found.row)?;
        }
        let mut work = own.work;
        work += untouched.work;
        Ok(all.finish(k, work))
    }

    /// Runs `search` with the hidden keys left out of the `given` filter.
    fn without_hidden<R>(&self, given: Option<Filter>, search: impl FnOnce(Option<Filter>) -> Result<R>) -> Result<R> {
        if self.hidden.is_empty() {
            return search(given);
        }
        let given = given.unwrap_or(Filter::All(&[]));
        let both = |row| [given.for_query(row), Filter::Deny(&self.hidden)];
        let Some(queries) = given.queries() else { return search(Some(Filter::All(&both(0)))) };
        require_memory(3 * queries * size_of::<Filter>())?;
        let each: Vec<_> = (0..queries).map(both).collect();
        search(Some(Filter::Each(&each.iter().map(|both| Filter::All(both)).collect::<Vec<_>>())))
    }
}
