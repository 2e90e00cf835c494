//! Test queries with their exact answers.

use super::exact;
use super::state::State;
use crate::Result;
use crate::crew::Crew;
use crate::hnsw::Own;

/// Where a test query comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A vector that the index does not hold.
    Outside(&'a [f32]),
    /// A graph flatters the vectors that it holds, so the node is hidden from its own walk and left out of its answer.
    /// That errs a little on the safe side: its neighbours lose the links that would have stood in for it.
    Stored(u32),
}

pub struct Trial {
    queries: Vec<Vec<f32>>,
    own: Vec<Option<u32>>,
    /// The true distances, ascending.
    truth: Vec<Vec<f32>>,
}

impl Trial {
    /// Finds the `k(row)` nearest nodes of each query.
    pub fn new(state: &State, sources: &[Source], k: impl Fn(usize) -> usize, crew: &Crew) -> Result<Self> {
        let (queries, own): (Vec<_>, Vec<_>) = (sources.iter())
            .map(|source| match *source {
                Source::Outside(vector) => (vector.to_vec(), None),
                Source::Stored(node) => (state.vectors.gather([node]), Some(node)),
            })
            .unzip();
        let (nodes, k) = (state.keys.live().to_vec(), |row| k(row) + usize::from(own[row].is_some()));
        let found = exact::scan(&state.geometry(), &nodes, queries.concat(), k, crew)?;
        let others = |(found, own): (Vec<(f32, u32)>, &Option<u32>)| {
            found.into_iter().filter(|one| Some(one.1) != *own).map(|one| one.0).collect()
        };
        let truth = found.into_iter().zip(&own).map(others).collect();
        state.vectors.intact().map(|()| Self { queries, own, truth })
    }

    pub fn len(&self) -> usize {
        self.truth.len()
    }

    pub fn query(&self, row: usize) -> &[f32] {
        &self.queries[row]
    }

    pub fn hidden(&self, row: usize) -> Own {
        self.own[row].map_or(Own::None, Own::Hidden)
    }

    pub fn truth(&self, row: usize) -> &[f32] {
        &self.truth[row]
    }

    /// The share of the first `k` found that are no farther than the true k-th neighbour.
    pub fn recall(&self, row: usize, k: usize, found: &[(f32, u32)]) -> f64 {
        let truth = &self.truth[row][..k.min(self.truth[row].len())];
        let Some(&bound) = truth.last() else { return 1.0 };
        let others = found.iter().filter(|one| Some(one.1) != self.own[row]);
        others.take(truth.len()).filter(|one| one.0 <= bound).count() as f64 / truth.len() as f64
    }
}

/// The mean of the queries' recalls at `k`, and its standard error.
///
/// A sample without a miss does not show that there are none, so the error is never less than that of one miss.
pub fn mean_and_error(recalls: &[f64], k: usize) -> (f64, f64) {
    let count = recalls.len() as f64;
    let mean = recalls.iter().sum::<f64>() / count;
    let squares = recalls.iter().map(|recall| (recall - mean).powi(2)).sum::<f64>();
    (mean, squares.max(1.0 / k as f64).sqrt() / count)
}
