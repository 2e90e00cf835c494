//! Vectors to index, and queries that are not among them.

use nearhop::{Metric, Result, Settings};
use rand::{RngExt, SeedableRng, seq::index};
use rand_pcg::Pcg64;

use crate::run::ensure;

/// At least one vector and one query, all valid under the metric. A vector's key is its row.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) name: String,
    pub(crate) dim: usize,
    pub(crate) metric: Metric,
    pub(crate) base: Vec<f32>,
    pub(crate) queries: Vec<f32>,
}

impl Dataset {
    pub fn new(name: String, dim: usize, metric: Metric, base: Vec<f32>, queries: Vec<f32>) -> Result<Self> {
        ensure(!base.is_empty(), "there are no vectors to index")?;
        ensure(!queries.is_empty(), "there are no queries")?;
        Settings::new(dim, metric).validate()?;
        metric.check_rows(&base, dim)?;
        metric.check_rows(&queries, dim)?;
        Ok(Self { name, dim, metric, base, queries })
    }

    /// Takes up to `queries` random rows, and at most a tenth, out of `vectors` to serve as queries.
    pub fn hold_out(
        name: String,
        dim: usize,
        metric: Metric,
        mut vectors: Vec<f32>,
        queries: usize,
        seed: u64,
    ) -> Result<Self> {
        let rows = vectors.len().checked_div(dim).unwrap_or(0);
        ensure(rows >= 2, "at least two vectors are needed, so that one can be held out as a query")?;
        let held = random_rows(rows, queries.min(rows.div_ceil(10)), seed);
        let queries = gather(&vectors, dim, &held);
        let mut kept = 0;
        for row in (0..rows).filter(|row| held.binary_search(row).is_err()) {
            vectors.copy_within(row * dim..(row + 1) * dim, kept);
            kept += dim;
        }
        vectors.truncate(kept);
        Self::new(name, dim, metric, vectors, queries)
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    pub fn metric(&self) -> Metric {
        self.metric
    }

    pub(crate) fn len(&self) -> usize {
        self.base.len() / self.dim
    }

    pub(crate) fn query_count(&self) -> usize {
        self.queries.len() / self.dim
    }

    pub(crate) fn row(&self, row: usize) -> &[f32] {
        &self.base[row * self.dim..][..self.dim]
    }

    /// The given rows, in the given order, with the same queries.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let base = gather(&self.base, self.dim, rows);
        Self { name: self.name.clone(), base, queries: self.queries.clone(), ..*self }
    }

    /// `n` random rows, with the same queries.
    pub(crate) fn sample(&self, n: usize, seed: u64) -> Self {
        self.select(&random_rows(self.len(), n, seed))
    }

    /// `settings`, for this data's dimension and metric.
    pub(crate) fn fit(&self, settings: &Settings) -> Settings {
        Settings { dim: self.dim, metric: self.metric, ..settings.clone() }
    }
}

/// Ascending.
fn random_rows(rows: usize, count: usize, seed: u64) -> Vec<usize> {
    let mut chosen = index::sample(&mut Pcg64::seed_from_u64(seed), rows, count.min(rows)).into_vec();
    chosen.sort_unstable();
    chosen
}

fn gather(vectors: &[f32], dim: usize, rows: &[usize]) -> Vec<f32> {
    rows.iter().flat_map(|row| &vectors[row * dim..][..dim]).copied().collect()
}

/// A fair sample of a stream of vectors. Files are often sorted, so their first rows would not do.
pub struct Reservoir {
    limit: usize,
    seen: usize,
    vectors: Vec<f32>,
    rng: Pcg64,
}

impl Reservoir {
    pub fn new(limit: usize, seed: u64) -> Self {
        Self { limit, seen: 0, vectors: Vec::new(), rng: Pcg64::seed_from_u64(seed) }
    }

    /// Every vector offered must have the same length.
    pub fn offer(&mut self, vector: &[f32]) {
        self.seen += 1;
        if self.seen <= self.limit {
            self.vectors.extend_from_slice(vector);
            return;
        }
        let slot = self.rng.random_range(0..self.seen);
        if slot < self.limit {
            self.vectors[slot * vector.len()..][..vector.len()].copy_from_slice(vector);
        }
    }

    pub fn into_vectors(self) -> Vec<f32> {
        self.vectors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holding_out_loses_no_row_and_repeats_none() {
        let rows: Vec<f32> = (0..200u8).map(f32::from).collect();
        let data = Dataset::hold_out(String::new(), 2, Metric::L2, rows.clone(), 50, 3).unwrap();
        assert_eq!((data.len(), data.query_count()), (90, 10));
        assert!(data.base.is_sorted());
        let mut together = [data.base, data.queries].concat();
        together.sort_by(f32::total_cmp);
        assert_eq!(together, rows);
    }

    #[test]
    fn a_reservoir_keeps_every_row_equally_often() {
        let mut kept = [0; 10];
        for seed in 0..10_000 {
            let mut reservoir = Reservoir::new(3, seed);
            (0..10u8).for_each(|row| reservoir.offer(&[f32::from(row)]));
            reservoir.into_vectors().into_iter().for_each(|row| kept[row as usize] += 1);
        }
        // The standard deviation is 46.
        assert!(kept.iter().all(|times| (2800..3200).contains(times)), "{kept:?}");
    }
}
