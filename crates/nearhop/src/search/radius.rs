//! Search by radius, as searches for ever more neighbours.

use super::request::{BLOCK_RESULTS, Search};
use super::rows::{Neighbours, Row, Work};
use crate::base::{Error, Key, Result, require, require_memory, reserve};
use crate::filter::Filter;

/// The neighbours that are first asked for.
const FIRST_K: usize = 16;

/// A row for each query, of everything within `radius` of it. `search` finds the `k` nearest to some queries.
pub fn within_radius(
    queries: &[f32],
    dim: usize,
    radius: f32,
    options: &Search,
    search: impl Fn(&[f32], usize, &Search) -> Result<Neighbours>,
) -> Result<Neighbours> {
    let count = queries.len() / dim;
    let filters = options.filter.and_then(Filter::queries);
    if count == 0 || count * dim != queries.len() || filters.is_some_and(|filters| filters != count) {
        // It has the same faults to report as any search.
        search(queries, FIRST_K, options)?;
    }
    require_memory(count * size_of::<Row>())?;
    let mut rows = vec![Row::new(); count];
    let search =
        |rows: &[usize], k| search_rows(queries, dim, rows, options, |queries, options| search(queries, k, options));
    let work = for_each_within(count, dim, radius, FIRST_K, search, |row, keys, distances| {
        require_memory(keys.len() * size_of::<(f32, Key)>())?;
        rows[row] = distances.iter().copied().zip(keys.iter().cloned()).collect();
        Ok(())
    })?;
    let mut all = Neighbours::default();
    reserve(&mut all.lengths, rows.len())?;
    rows.into_iter().try_for_each(|row| all.push(row))?;
    Ok(all.finish(0, work))
}

/// Hands the number, keys and distances of each of `count` queries to `take`, in no particular order.
///
/// It has `search` find `first_k` neighbours for some of those numbers, and three times more until it has passed the radius.
pub fn for_each_within(
    count: usize,
    dim: usize,
    radius: f32,
    first_k: usize,
    search: impl Fn(&[usize], usize) -> Result<Neighbours>,
    mut take: impl FnMut(usize, &[Key], &[f32]) -> Result<()>,
) -> Result<Work> {
    require!(!radius.is_nan(), "the radius must be a number");
    let mut work = Work::default();
    require_memory(2 * count * size_of::<usize>())?;
    let mut pending: Vec<usize> = (0..count).collect();
    let mut k = first_k;
    while !pending.is_empty() {
        for rows in std::mem::take(&mut pending).chunks((BLOCK_RESULTS / k.max(dim / 8)).max(1)) {
            let found = search(rows, k)?;
            work += found.work;
            for (&row, (keys, distances)) in rows.iter().zip(found.rows()) {
                let within = distances.partition_point(|&distance| distance <= radius);
                // The far end of a row is its least reliable part, so the radius must fall short of it.
                if within <= k - k / 4 || keys.len() < k {
                    take(row, &keys[..within], &distances[..within])?;
                } else {
                    pending.push(row);
                }
            }
        }
        k *= 3;
    }
    Ok(work)
}

/// Runs `search` on some `rows` of the queries, with their own filters.
fn search_rows(
    queries: &[f32],
    dim: usize,
    rows: &[usize],
    options: &Search,
    search: impl FnOnce(&[f32], &Search) -> Result<Neighbours>,
) -> Result<Neighbours> {
    require_memory(rows.len() * (dim * size_of::<f32>() + size_of::<Filter>()))?;
    let queries = rows.iter().map(|&row| &queries[row * dim..][..dim]).collect::<Vec<_>>().concat();
    let per_query = options.filter.filter(|filter| filter.queries().is_some());
    let filters: Option<Vec<_>> = per_query.map(|filter| rows.iter().map(|&row| filter.for_query(row)).collect());
    let filter = filters.as_deref().map(Filter::Each).or(options.filter);
    search(&queries, &Search { filter, ..*options }).map_err(|error| match error {
        Error::Row { row, problem } => Error::Row { row: rows[row], problem },
        other => other,
    })
}
