//! What a search finds.

use hashbrown::HashSet;
use serde::Serialize;

use crate::attributes::Term;
use crate::base::{Key, Result, reserve};

/// A filter may leave rows far shorter than a large `k`.
const MOST_RESERVED_K: usize = 1024;

/// The answers to a batch of queries: a row each, nearest first, with ties in order of key.
///
/// A row has the `k` asked for, or as many as were eligible. So rows differ in length only under a filter per query.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Neighbours {
    /// The length of the longest row.
    pub k: usize,
    /// The length of each row.
    pub lengths: Vec<usize>,
    /// The rows' keys, one row after another.
    pub keys: Vec<Key>,
    /// The exact distance to each.
    pub distances: Vec<f32>,
    /// What the search computed.
    pub work: Work,
}

impl Neighbours {
    /// Each query's keys and distances.
    pub fn rows(&self) -> impl Iterator<Item = (&[Key], &[f32])> {
        self.lengths.iter().scan(0, |end, length| {
            let row = *end..*end + length;
            *end = row.end;
            self.keys.get(row.clone()).zip(self.distances.get(row))
        })
    }

    /// With room for so many rows, or for the start of each if they are long.
    pub(crate) fn with_room(rows: usize, k: usize) -> Result<Self> {
        let mut all = Self::default();
        reserve(&mut all.lengths, rows)?;
        all.reserve(rows * k.min(MOST_RESERVED_K))?;
        Ok(all)
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        reserve(&mut self.keys, more)?;
        reserve(&mut self.distances, more)
    }

    pub(crate) fn push(&mut self, row: Row) -> Result<()> {
        self.reserve(row.len())?;
        self.lengths.push(row.len());
        self.distances.extend(row.iter().map(|one| one.0));
        self.keys.extend(row.into_iter().map(|one| one.1));
        Ok(())
    }

    /// Once all rows are in, of which none is longer than `k`.
    pub(crate) fn finish(self, k: usize, work: Work) -> Self {
        Self { k: self.lengths.iter().copied().max().unwrap_or(k), work, ..self }
    }
}

/// Distances computed, over all the queries of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Work {
    /// Estimates from codes.
    pub code_scores: u64,
    /// Distances to the vectors themselves.
    pub exact_distances: u64,
}

impl Work {
    /// The mean over so many queries.
    pub(crate) fn per(self, queries: usize) -> Self {
        let queries = queries.max(1) as u64;
        Self { code_scores: self.code_scores / queries, exact_distances: self.exact_distances / queries }
    }

    pub(super) fn count(&mut self, exact: bool, distances: usize) {
        *if exact { &mut self.exact_distances } else { &mut self.code_scores } += distances as u64;
    }
}

impl std::ops::AddAssign for Work {
    fn add_assign(&mut self, other: Work) {
        self.code_scores += other.code_scores;
        self.exact_distances += other.exact_distances;
    }
}

/// Keys with the distances that users see.
pub type Row = Vec<(f32, Key)>;

/// Puts a row in order, and cuts it to `k`.
pub fn keep_nearest(row: &mut Row, k: usize) {
    row.sort_unstable_by(nearer_first);
    row.truncate(k);
}

fn nearer_first(a: &(f32, Key), b: &(f32, Key)) -> std::cmp::Ordering {
    a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1))
}

/// One query's answer.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// Distances and keys, nearest first.
    pub row: Row,
    /// Under `group_by`, the group of each. None stands for one of its own.
    pub groups: Vec<Option<Term>>,
    /// Whether every eligible vector was compared.
    pub exact: bool,
    /// Where the query lies beside the stored vectors, by which the audit tells kinds of query apart.
    pub placement: [f32; 2],
}

impl Found {
    /// Takes in more keys with their groups, and keeps the nearest key of each of the nearest `k` groups.
    pub(crate) fn merge_groups(&mut self, more: impl IntoIterator<Item = ((f32, Key), Option<Term>)>, k: usize) {
        let mut all: Vec<_> = self.row.drain(..).zip(self.groups.drain(..)).chain(more).collect();
        all.sort_unstable_by(|a, b| nearer_first(&a.0, &b.0));
        let mut seen = HashSet::with_capacity(k.min(all.len()));
        let firsts = all.into_iter().filter(|(_, group)| group.clone().is_none_or(|group| seen.insert(group)));
        (self.row, self.groups) = firsts.take(k).unzip();
    }
}
