//! Test queries with their exact answers.

use super::exact;
use super::state::State;
use crate::Result;
use crate::crew::Crew;

pub struct Trial {
    dim: usize,
    queries: Vec<f32>,
    /// For stored vectors, each query's own node. A graph flatters the vectors that it holds, so the node is hidden
    /// from that query's walk and left out of its answer.
    own: Vec<u32>,
    /// The true distances, ascending.
    truth: Vec<Vec<f32>>,
}

impl Trial {
    /// `queries` from outside the index, with the `k(row)` nearest nodes of each.
    pub fn of_queries(state: &State, queries: Vec<f32>, k: impl Fn(usize) -> usize, crew: &Crew) -> Result<Self> {
        Self::new(state, queries, Vec::new(), k, crew)
    }

    /// The stored vectors of `nodes` as queries.
    pub fn of_nodes(state: &State, nodes: Vec<u32>, k: impl Fn(usize) -> usize, crew: &Crew) -> Result<Self> {
        Self::new(state, state.vectors.gather(nodes.iter().copied()), nodes, |row| k(row) + 1, crew)
    }

    fn new(state: &State, queries: Vec<f32>, own: Vec<u32>, k: impl Fn(usize) -> usize, crew: &Crew) -> Result<Self> {
        let nodes: Vec<u32> = state.keys.live().iter().collect();
        let found = exact::scan(&state.geometry(), &nodes, queries.clone(), k, crew)?;
        let others = |(row, found): (usize, Vec<(f32, u32)>)| {
            found.into_iter().filter(|one| own.get(row) != Some(&one.1)).map(|one| one.0).collect()
        };
        let truth = found.into_iter().enumerate().map(others).collect();
        state.vectors.intact().map(|()| Self { dim: state.settings.dim, queries, own, truth })
    }

    pub fn len(&self) -> usize {
        self.truth.len()
    }

    pub fn query(&self, row: usize) -> &[f32] {
        &self.queries[row * self.dim..][..self.dim]
    }

    pub fn own(&self, row: usize) -> Option<u32> {
        self.own.get(row).copied()
    }

    pub fn truth(&self, row: usize) -> &[f32] {
        &self.truth[row]
    }

    /// The share of the first `k` found that are no farther than the true k-th neighbour.
    pub fn recall(&self, row: usize, k: usize, found: &[(f32, u32)]) -> f64 {
        let truth = &self.truth[row][..k.min(self.truth[row].len())];
        let Some(&bound) = truth.last() else { return 1.0 };
        let others = found.iter().filter(|one| Some(one.1) != self.own(row));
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
