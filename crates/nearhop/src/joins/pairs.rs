//! All pairs within a radius, and the groups that they join.

use hashbrown::HashMap;

use super::joinable::{Distinct, Joinable};
use crate::base::{Key, Result, require, require_memory, reserve, table_bytes};
use crate::filter::{Filter, KeySet};
use crate::search::{MAX_RESULTS, Search, for_each_within};

/// Most vectors have few pairs or none, so the first search is for only this many, with the vector itself.
const FIRST_K: usize = 4;

/// Pairs of keys, in order of `first` and then of `second`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pairs {
    /// The smaller key of each pair.
    pub first: Vec<Key>,
    /// The larger.
    pub second: Vec<Key>,
    /// The distance between them.
    pub distances: Vec<f32>,
}

pub fn pairs(index: &impl Joinable, radius: f32, options: &Search) -> Result<Pairs> {
    let too_many = "there are too many pairs for one answer; use a smaller radius, or ask for groups";
    let mut near: Vec<(usize, usize, f32)> = Vec::new();
    let distinct = for_each_near(index, radius, options, |a, b, distance| {
        require!(near.len() < 2 * MAX_RESULTS, "{too_many}");
        reserve(&mut near, 1).map(|()| near.push((a.min(b), a.max(b), distance)))
    })?;
    // Most were found from both sides.
    near.sort_unstable_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(a.2.total_cmp(&b.2)));
    near.dedup_by_key(|&mut (a, b, _)| (a, b));

    let count = |&(a, b, _): &(usize, usize, f32)| {
        let keys = distinct.keys(a).len();
        if a == b { keys * (keys - 1) / 2 } else { keys * distinct.keys(b).len() }
    };
    let total: usize = near.iter().map(count).sum();
    require!(total <= MAX_RESULTS, "{too_many}");
    let mut all = Vec::new();
    reserve(&mut all, total)?;
    for (a, b, distance) in near {
        for (at, one) in distinct.keys(a).enumerate() {
            let others = distinct.keys(b).skip(if a == b { at + 1 } else { 0 });
            all.extend(others.map(|other| (one.min(other), other.max(one), distance)));
        }
    }
    all.sort_unstable_by_key(|&(first, second, _)| (first, second));
    require_memory(total * (2 * size_of::<Key>() + size_of::<f32>()))?;
    let (first, second, distances) = all.into_iter().map(|(a, b, distance)| (a.clone(), b.clone(), distance)).collect();
    Ok(Pairs { first, second, distances })
}

pub fn duplicates(index: &impl Joinable, radius: f32, options: &Search) -> Result<Vec<Vec<Key>>> {
    let mut sets = DisjointSets::default();
    let mut paired = Vec::new();
    let distinct = for_each_near(index, radius, options, |a, b, _| {
        let more = (a.max(b) + 1).saturating_sub(paired.len());
        reserve(&mut paired, more)?;
        paired.resize(paired.len() + more, false);
        paired[a] = true;
        paired[b] = true;
        sets.join(a, b)
    })?;
    require_memory((distinct.firsts.len() + distinct.copies.len()) * 4 * size_of::<Key>())?;
    let mut members: Vec<_> = (0..paired.len()).filter(|&at| paired[at]).map(|at| (sets.root(at), at)).collect();
    members.sort_unstable();
    let keys = |members: &[(usize, usize)]| {
        let mut keys: Vec<Key> = members.iter().flat_map(|&(_, at)| distinct.keys(at)).cloned().collect();
        keys.sort_unstable();
        (keys.len() > 1).then_some(keys)
    };
    let mut groups: Vec<_> = members.chunk_by(|a, b| a.0 == b.0).filter_map(keys).collect();
    groups.sort_unstable();
    Ok(groups)
}

/// Hands `take` the positions of two distinct vectors and their distance, for each time that one finds the other. A
/// vector with copies may find itself.
fn for_each_near(
    index: &impl Joinable,
    radius: f32,
    options: &Search,
    mut take: impl FnMut(usize, usize, f32) -> Result<()>,
) -> Result<Distinct> {
    options.check_plain("pairs")?;
    let dim = index.settings().dim;
    let distinct = index.distinct(options.filter)?;
    require_memory(2 * table_bytes::<(Key, usize)>(distinct.firsts.len()))?;
    let positions: HashMap<&Key, usize> = distinct.firsts.iter().zip(0..).collect();
    // Rows then have one key for each vector, however many copies there are.
    let is_narrowed = options.filter.is_some() || !distinct.copies.is_empty();
    let firsts: Option<KeySet> = is_narrowed.then(|| distinct.firsts.iter().cloned().collect());
    let options = Search { filter: firsts.as_ref().map(Filter::Allow), ..*options };
    let effort = options.effort.or(index.settings().recall);
    let search = |rows: &[usize], k: usize| {
        let keys: Vec<Key> = rows.iter().map(|&row| distinct.firsts[row].clone()).collect();
        index.search_around(&keys, k, &Search { effort: effort.with_one_sure(k - 1), ..options })
    };
    if distinct.firsts.is_empty() {
        // It has the same faults to report as any search.
        search(&[], FIRST_K)?;
    }
    for_each_within(distinct.firsts.len(), dim, radius, FIRST_K, search, |own, keys, distances| {
        let is_wanted = |key: &Key| *key != distinct.firsts[own] || distinct.keys(own).len() > 1;
        let mut found = keys.iter().zip(distances).filter(|(key, _)| is_wanted(key));
        found.try_for_each(|(key, &distance)| positions.get(key).map_or(Ok(()), |&other| take(own, other, distance)))
    })?;
    drop(positions);
    Ok(distinct)
}

/// Union-find, over as many numbers as it has been given.
#[derive(Default)]
struct DisjointSets {
    parents: Vec<usize>,
}

impl DisjointSets {
    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) -> Result<()> {
        let more = self.parents.len()..a.max(b) + 1;
        reserve(&mut self.parents, more.len())?;
        self.parents.extend(more);
        let roots = [self.root(a), self.root(b)];
        self.parents[roots[0].max(roots[1])] = roots[0].min(roots[1]);
        Ok(())
    }
}
