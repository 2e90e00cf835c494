//! Test queries with their exact answers.

use rand_pcg::Pcg64;

use crate::base::{Key, Metric, Result, Workers, require_memory};
use crate::search::{Batch, Depth, Own, Row, Searcher, Work};
use crate::simd;
use crate::state::State;

/// Distances this close, as a share of their size, are tied: kernels round differently.
const TIE: f32 = 1e-6;
/// A stored query's near copies are looked for among this many of its nearest.
const MOST_NEAR_COPIES: usize = 64;
/// They are those that have at most this share of the next one's squared distance.
const NEAR_COPY: f32 = 0.1;

/// Queries to measure recall on.
pub struct TestQueries {
    pub vectors: Vec<f32>,
    /// If they are stored vectors, the key of each.
    pub keys: Vec<Key>,
}

impl TestQueries {
    pub fn given(queries: &[f32]) -> Result<Self> {
        require_memory(size_of_val(queries))?;
        Ok(Self { vectors: queries.to_vec(), keys: Vec::new() })
    }

    /// Up to `most` stored vectors, chosen at random.
    pub fn stored(state: &State, most: usize, random: &mut Pcg64) -> Result<Self> {
        let nodes = state.sample(most, random)?;
        let keys = nodes.iter().filter_map(|&node| state.keys.of(node).next()).collect();
        Ok(Self { vectors: state.vectors.read(&nodes)?, keys })
    }
}

/// A graph flatters the vectors that it holds, and those that it holds a near copy of. So a stored query is searched
/// for as if neither it nor its near copies were there. That errs on the safe side: their neighbours lose the links
/// that would have stood in for them.
pub struct Trial {
    hidden: Vec<Vec<Key>>,
    truth: Vec<Row>,
}

impl Trial {
    /// Finds the true answers to a batch. `keys` are those of [`TestQueries`].
    pub fn new(
        searcher: &impl Searcher,
        batch: &Batch,
        keys: &[Key],
        metric: Metric,
        workers: &Workers,
    ) -> Result<Self> {
        let own: Vec<Own> = keys.chunks(1).map(Own::Hidden).collect();
        let k = batch.k + if keys.is_empty() { 0 } else { MOST_NEAR_COPIES };
        let deeper = Batch { k, own: &own, ..*batch };
        deeper.require_memory(batch.len())?;
        let found = searcher.find(&deeper, &batch.rows(), Depth::Exact, workers, &mut Work::default())?;
        let mut truth: Vec<Row> = found.into_iter().map(|found| found.row).collect();
        let hide = |(row, (key, truth)): (usize, (&Key, &mut Row))| {
            let limit = near_copy_limit(metric, batch.query(row), truth);
            let copies = truth.extract_if(.., |one| apart(metric, batch.query(row), one.0) <= limit);
            copies.map(|one| one.1).chain([key.clone()]).collect()
        };
        let hidden = keys.iter().zip(&mut truth).enumerate().map(hide).collect();
        Ok(Self { hidden, truth })
    }

    /// What each query must not see.
    pub fn own(&self) -> Vec<Own<'_>> {
        self.hidden.iter().map(|keys| Own::Hidden(keys)).collect()
    }

    /// The true neighbours of a query, at least as many as its batch asked for if there are so many.
    pub fn truth(&self, row: usize) -> &Row {
        &self.truth[row]
    }

    pub fn recall(&self, row: usize, k: usize, found: &Row) -> f64 {
        recall_of(found, &self.truth[row][..k.min(self.truth[row].len())])
    }
}

/// In proportion to the squared distance from `query` to a vector at this `distance`, if it is about as long.
fn apart(metric: Metric, query: &[f32], distance: f32) -> f32 {
    match metric {
        Metric::L2 => distance * distance,
        Metric::Cosine => distance,
        Metric::Ip => (distance + simd::dot(query, query)).abs(),
    }
}

/// How far [`apart`] the farthest near copy is: the last before a cliff among the query's `nearest`.
fn near_copy_limit(metric: Metric, query: &[f32], nearest: &Row) -> f32 {
    let mut gaps: Vec<f32> = nearest.iter().take(MOST_NEAR_COPIES + 1).map(|one| apart(metric, query, one.0)).collect();
    gaps.sort_unstable_by(f32::total_cmp);
    gaps.windows(2).rfind(|pair| pair[0] < NEAR_COPY * pair[1]).map_or(f32::NEG_INFINITY, |pair| pair[0])
}

/// The share of `truth` that is matched by answers no farther than its last.
pub fn recall_of(found: &[(f32, Key)], truth: &[(f32, Key)]) -> f64 {
    let Some(&(last, _)) = truth.last() else { return 1.0 };
    let hits = found.iter().take(truth.len()).filter(|one| one.0 <= last + TIE * last.abs()).count();
    hits as f64 / truth.len() as f64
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
