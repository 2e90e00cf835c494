use super::joinable::Joinable;
use crate::base::{Key, Result, require, require_memory};
use crate::filter::{Filter, KeySet};
use crate::search::{Neighbours, Search};

/// What a filter that leaves out one key takes.
const FILTER_BYTES: usize = 768;

/// The `k` nearest others to each of `keys`.
pub fn similar(index: &impl Joinable, keys: &[Key], k: usize, options: &Search) -> Result<Neighbours> {
    require!(k > 0, "k must be at least 1");
    let queries = index.get(keys)?;
    if options.group_by.is_some() {
        return similar_groups(index, keys, &queries, k, options);
    }
    let effort = options.effort.or(index.settings().recall).with_one_sure(k);
    let found = index.search_with(&queries, k.saturating_add(1), &Search { effort, ..*options })?;
    let mut others = Neighbours::with_room(keys.len(), found.k)?;
    for (own, (keys, distances)) in keys.iter().zip(found.rows()) {
        others
            .push(distances.iter().copied().zip(keys.iter().cloned()).filter(|one| one.1 != *own).take(k).collect())?;
    }
    Ok(others.finish(k.min(found.k), found.work))
}

/// A key would stand for its own group, so it is left out by a filter.
fn similar_groups(
    index: &impl Joinable,
    keys: &[Key],
    queries: &[f32],
    k: usize,
    options: &Search,
) -> Result<Neighbours> {
    options.check(keys.len(), k, 0)?;
    require_memory(keys.len() * FILTER_BYTES)?;
    let given = options.filter.unwrap_or(Filter::All(&[]));
    let own: Vec<KeySet> = keys.iter().map(|key| [key.clone()].into_iter().collect()).collect();
    let both: Vec<_> = own.iter().enumerate().map(|(row, own)| [given.for_query(row), Filter::Deny(own)]).collect();
    let filters: Vec<_> = both.iter().map(|both| Filter::All(both)).collect();
    index.search_with(queries, k, &Search { filter: Some(Filter::Each(&filters)), ..*options })
}
