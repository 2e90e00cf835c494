//! Checking the rows and keys of a call, for an index and for shards alike.

use hashbrown::HashSet;

use crate::attributes::AttributeTable;
use crate::base::{Key, Metric, Result, Workers, require, require_memory, table_bytes};
use crate::store::KeyRules;

/// The values that a thread checks at a time.
pub(super) const TASK_VALUES: usize = 1 << 20;

/// Fails unless there is a key of the right kind for each of `rows` rows.
pub fn check_keys(keys: &[Key], rows: usize, rules: KeyRules) -> Result<()> {
    require!(keys.len() == rows, "there are {} keys for {rows} vectors", keys.len());
    rules.check_new(keys)
}

pub fn check_attributes(table: Option<&AttributeTable>, rows: usize) -> Result<()> {
    let given = table.map_or(rows, AttributeTable::len);
    require!(given == rows, "there are {given} rows of attributes, and {rows} are needed");
    Ok(())
}

/// In order, the rows whose key no later row has.
pub fn latest_rows(keys: &[Key]) -> Result<Vec<usize>> {
    require_memory(table_bytes::<&Key>(keys.len()) + keys.len() * size_of::<usize>())?;
    let mut seen = HashSet::with_capacity(keys.len());
    let mut rows: Vec<usize> = (0..keys.len()).collect();
    rows.reverse();
    rows.retain(|&row| seen.insert(&keys[row]));
    rows.reverse();
    Ok(rows)
}

/// [`Metric::check_rows`] on all threads.
pub fn check_rows(vectors: &[f32], dim: usize, metric: Metric, workers: &Workers) -> Result<usize> {
    let rows = workers.map(vectors.chunks(TASK_VALUES.next_multiple_of(dim)), |part| metric.check_rows(part, dim).ok());
    // The error must count rows from the start of the call.
    rows.into_iter().sum::<Option<usize>>().map_or_else(|| metric.check_rows(vectors, dim), Ok)
}
