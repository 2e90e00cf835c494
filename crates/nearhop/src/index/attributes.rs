//! Reading and changing attributes, and the keys that a filter selects.

use super::handle::Index;
use super::writer::if_memory_allows;
use crate::attributes::{AttributeTable, Attributes, Schema};
use crate::base::{Key, Result, Workers, require_memory, reserve};
use crate::filter::{Filter, Selection};
use crate::state::{Change, State};
use crate::store::{Address, TIERS};
use crate::write;

/// The most keys updated in one step that searches wait for.
const STEP: usize = 256;
/// The keys whose attributes are fetched together, before any is read.
const PREFETCHED: usize = 32;
/// Listing a key, in the planner's nanoseconds.
const LISTING: f64 = 20.0;

impl Index {
    /// The attributes of each key: all that it has, or those among `names`.
    pub fn attributes(&self, keys: &[Key], names: Option<&[&str]>) -> Result<Vec<Attributes>> {
        if let Some(attributes) = self.in_draft(|draft| draft.attributes(self, keys, names)) {
            return attributes;
        }
        self.refresh()?;
        check_names(self.shared.read().schema(), names)?;
        self.attributes_unchecked(keys, names)
    }

    /// The same for a shard, which may lack a name that others have.
    pub(crate) fn attributes_unchecked(&self, keys: &[Key], names: Option<&[&str]>) -> Result<Vec<Attributes>> {
        require_memory(2 * keys.len() * size_of::<Attributes>())?;
        self.read_rows(keys.len(), |state| {
            let schema = state.attributes.schema();
            let numbers: Option<Vec<u32>> =
                names.map(|names| names.iter().filter_map(|name| Some(schema.find(name)?.0)).collect());
            let addresses = write::addresses(state, keys)?;
            addresses.iter().take(PREFETCHED).for_each(|&address| state.attributes.prefetch(address));
            addresses.into_iter().map(|address| state.attributes.read(address, numbers.as_deref())).collect()
        })
    }

    /// Changes the attributes that each row of `table` names, and leaves the key's others as they are.
    /// [`Value::Null`](crate::Value::Null) unsets one. If a key is missing, nothing changes.
    pub fn update(&self, keys: &[Key], table: &AttributeTable) -> Result<()> {
        write::check_attributes(Some(table), keys.len())?;
        if let Some(updated) = self.change_draft(|draft| draft.update(self, keys, table)) {
            return updated;
        }
        self.write(Workers::alone(), |writer| {
            let addresses = write::addresses(&writer.state(), keys)?;
            writer.change(|state, _| write::declare(state, table))?;
            let updates = write::updated(&writer.state(), &addresses, table)?;
            writer.change(|_, _| Ok(Change::ReserveUpdates(&updates)))?;
            for updates in updates.chunks(STEP) {
                writer.change(|_, _| Ok(Change::Update(updates)))?;
            }
            if_memory_allows(writer.change(|state, _| write::collect_garbage(state)))
        })
    }

    /// How many keys pass the filter.
    pub fn count_where(&self, filter: Filter) -> Result<usize> {
        if let Some(count) = self.in_draft(|draft| draft.count_where(self, filter)) {
            return count;
        }
        self.refresh()?;
        filter.check(self.shared.read().schema())?;
        self.count_unchecked(filter)
    }

    /// The keys that pass the filter, ascending.
    pub fn keys_where(&self, filter: Filter) -> Result<Vec<Key>> {
        if let Some(keys) = self.in_draft(|draft| draft.keys_where(self, filter)) {
            return keys;
        }
        self.refresh()?;
        filter.check(self.shared.read().schema())?;
        let mut keys = self.keys_unchecked(filter)?;
        keys.sort_unstable();
        Ok(keys)
    }

    pub(crate) fn count_unchecked(&self, filter: Filter) -> Result<usize> {
        self.select(Some(filter), |_, selection| Ok(selection.count()))
    }

    /// In no particular order.
    pub(crate) fn keys_unchecked(&self, filter: Filter) -> Result<Vec<Key>> {
        self.select(Some(filter), selected_keys)
    }

    pub(crate) fn schema(&self) -> Schema {
        self.shared.read().attributes.schema().clone()
    }

    /// For a read that passes over the keys of a filter.
    pub(crate) fn select<R>(
        &self,
        filter: Option<Filter>,
        read: impl FnOnce(&State, &Selection) -> Result<R>,
    ) -> Result<R> {
        let cost = |state: &State, share: f64| LISTING * share.max(0.0) * state.keys.len() as f64;
        self.shared.read_filtered(filter, cost, |state, _| read(state, &Selection::new(state, filter)?))
    }
}

/// Fails if one of the `names` is not in the schema.
pub fn check_names(schema: Option<&Schema>, names: Option<&[&str]>) -> Result<()> {
    schema.map_or(Ok(()), |schema| names.unwrap_or_default().iter().try_for_each(|name| schema.require(name).map(drop)))
}

fn selected_keys(state: &State, selection: &Selection) -> Result<Vec<Key>> {
    let mut keys = Vec::new();
    for tier in TIERS {
        let rows = selection.rows(tier);
        reserve(&mut keys, rows.len())?;
        keys.extend(rows.iter().map(|row| state.keys.key_at(Address { tier, row })));
    }
    Ok(keys)
}
