//! Changes to attributes.

use hashbrown::HashMap;

use crate::attributes::{AttributeStore, AttributeTable, Record, Records};
use crate::base::{Error, Key, Result, require_memory, table_bytes};
use crate::state::{Change, State};
use crate::store::Address;

/// Notes the table's names and kinds, unless the index knows them all.
pub fn declare(state: &State, table: &AttributeTable) -> Result<Option<Change<'static>>> {
    let known = state.attributes.schema();
    if known.covers(table.schema()) {
        return Ok(None);
    }
    let mut schema = known.clone();
    schema.extend(table.schema()).map(|()| Some(Change::SetSchema(schema)))
}

/// The records of some `rows` of a table that has been declared.
pub fn records(state: &State, table: &AttributeTable, rows: &[usize]) -> Result<Vec<Record>> {
    let numbers = table.numbers_in(state.attributes.schema());
    rows.iter().map(|&row| table.merged(row, &numbers, std::iter::empty())).collect()
}

/// Where the keys are. A missing one is an error.
pub fn addresses(state: &State, keys: &[Key]) -> Result<Vec<Address>> {
    state.history.key_rules.check_kind(keys)?;
    require_memory(2 * keys.len() * size_of::<Address>())?;
    keys.iter().map(|key| state.keys.address(key).ok_or_else(|| Error::MissingKey(key.clone()))).collect()
}

/// The record of each address once its rows of a declared table have changed it, in their order.
pub fn updated(state: &State, addresses: &[Address], table: &AttributeTable) -> Result<Vec<(Address, Record)>> {
    let numbers = table.numbers_in(state.attributes.schema());
    require_memory(
        table_bytes::<(Address, usize)>(addresses.len()) + addresses.len() * size_of::<(Address, Record)>(),
    )?;
    let mut updates: Vec<(Address, Record)> = Vec::with_capacity(addresses.len());
    let mut positions = HashMap::with_capacity(addresses.len());
    for (row, &address) in addresses.iter().enumerate() {
        let at = *positions.entry(address).or_insert(updates.len());
        match updates.get_mut(at) {
            Some((_, record)) => *record = table.merged(row, &numbers, record.fields())?,
            None => updates.push((address, table.merged(row, &numbers, state.attributes.fields(address))?)),
        }
    }
    state.attributes.intact().map(|()| updates)
}

/// Drops the values that were removed or replaced, once they take more memory than the rest.
pub fn collect_garbage(state: &State) -> Result<Option<Change<'static>>> {
    let is_due = state.attributes.records().iter().any(|records| records.has_much_garbage());
    is_due.then(|| compacted(state, false).map(|records| Change::ReplaceRecords(Box::new(records)))).transpose()
}

/// The attributes for keys that are numbered afresh.
pub(super) fn renumbered(state: &State) -> Result<AttributeStore> {
    AttributeStore::new(state.attributes.schema().clone(), compacted(state, true)?)
}

fn compacted(state: &State, renumber: bool) -> Result<[Records; 2]> {
    let [short, long] = state.attributes.records().map(|records| records.compacted(&state.keys, renumber));
    Ok([short?, long?])
}
