//! Exact neighbours and the data's difficulty, in float64. Nothing here shares a kernel or a code with the index.

use ndarray::{Array1, Array2};
use nearhop::{Key, Metric};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Dataset, spread::mean};

/// Queries and stored rows per matrix product: enough to run at full speed, few enough to stay in cache.
const QUERY_BLOCK: usize = 100;
const ROW_BLOCK: usize = 256;
/// The index ranks in float32, so distances this close, relative to their size, count as tied.
const TIE: f64 = 1e-6;
/// Queries behind a difficulty figure, and neighbours of each behind the intrinsic dimension.
const DIFFICULTY_QUERIES: usize = 200;
const DIFFICULTY_NEIGHBOURS: usize = 20;

/// Each query's distance to its true k-th neighbour.
pub(crate) struct Truth {
    k: usize,
    limits: Vec<f64>,
}

impl Truth {
    /// `k` is from 1 to the number of vectors.
    pub fn new(data: &Dataset, k: usize) -> Self {
        let kth = scan(data, &data.queries, data.metric, k).into_iter().map(|scanned| scanned.nearest[k - 1]);
        Self { k, limits: kth.map(|distance| distance + TIE * distance.abs()).collect() }
    }

    /// The share of k answers that are no farther than the true k-th neighbour. A repeated key counts once.
    pub fn recall(&self, data: &Dataset, query: usize, answers: &[Key]) -> f64 {
        let mut rows: Vec<_> = answers.iter().take(self.k).filter_map(|key| Some(key.as_int()? as usize)).collect();
        rows.sort_unstable();
        rows.dedup();
        let vector = &data.queries[query * data.dim..][..data.dim];
        rows.retain(|&row| row < data.len() && distance(data.metric, vector, data.row(row)) <= self.limits[query]);
        rows.len() as f64 / self.k as f64
    }
}

/// How hard the data is to search, by Euclidean distance (between unit vectors, under cosine).
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difficulty {
    /// The queries' mean distance to the data over their mean distance to the nearest neighbour.
    /// Not finite if every query has an exact copy in the data.
    pub relative_contrast: f64,
    /// The maximum-likelihood estimate of local intrinsic dimension. Not finite if all neighbours are equally far.
    pub intrinsic_dimension: f64,
}

impl Difficulty {
    pub fn measure(data: &Dataset) -> Self {
        let metric = if data.metric == Metric::Cosine { Metric::Cosine } else { Metric::L2 };
        let queries = &data.queries[..data.query_count().min(DIFFICULTY_QUERIES) * data.dim];
        let scanned = scan(data, queries, metric, DIFFICULTY_NEIGHBOURS);
        let log_ratios = scanned.iter().filter_map(|query| query.nearest.split_last()).flat_map(|(farthest, rest)| {
            rest.iter().filter(|&&distance| distance > 0.0).map(move |distance| (farthest / distance).ln())
        });
        Self {
            relative_contrast: mean(scanned.iter().map(|query| query.mean))
                / mean(scanned.iter().map(|query| query.nearest[0])),
            intrinsic_dimension: mean(log_ratios).recip(),
        }
    }
}

/// Ranks as the metric does. Cosine is the Euclidean distance between unit vectors.
fn distance(metric: Metric, a: &[f32], b: &[f32]) -> f64 {
    let scale_a = scale(metric, a);
    let scale_b = scale(metric, b);
    let pairs = a.iter().zip(b).map(|(&a, &b)| (f64::from(a) * scale_a, f64::from(b) * scale_b));
    match metric {
        Metric::Ip => -pairs.map(|(a, b)| a * b).sum::<f64>(),
        Metric::L2 | Metric::Cosine => pairs.map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt(),
    }
}

fn scale(metric: Metric, vector: &[f32]) -> f64 {
    match metric {
        Metric::Cosine => vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt().recip(),
        Metric::L2 | Metric::Ip => 1.0,
    }
}

/// One query's distances to the data.
struct Scanned {
    /// Ascending.
    nearest: Vec<f64>,
    mean: f64,
}

fn scan(data: &Dataset, queries: &[f32], metric: Metric, keep: usize) -> Vec<Scanned> {
    let blocks = queries.par_chunks(QUERY_BLOCK * data.dim);
    blocks.flat_map_iter(|block| scan_block(data, block, metric, keep)).collect()
}

fn scan_block(data: &Dataset, queries: &[f32], metric: Metric, keep: usize) -> Vec<Scanned> {
    let (query_matrix, query_squares) = widen(queries, data.dim, metric);
    let mut tallies = vec![Tally { best: Vec::new(), bound: f64::INFINITY, sum: 0.0 }; query_squares.len()];
    for (block, rows) in data.base.chunks(ROW_BLOCK * data.dim).enumerate() {
        let (row_matrix, row_squares) = widen(rows, data.dim, metric);
        let products = query_matrix.dot(&row_matrix.t());
        for ((tally, products), query_square) in tallies.iter_mut().zip(products.rows()).zip(&query_squares) {
            for (offset, (product, row_square)) in products.iter().zip(&row_squares).enumerate() {
                let distance = match metric {
                    Metric::Ip => -product,
                    Metric::L2 | Metric::Cosine => (query_square + row_square - 2.0 * product).max(0.0).sqrt(),
                };
                tally.offer(distance, block * ROW_BLOCK + offset, keep);
            }
        }
    }
    // The matrix product loses digits on near-copies, so the winners are measured again, directly.
    let finish = |(tally, query): (Tally, &[f32])| {
        let mut nearest: Vec<_> = tally.best.iter().map(|&(_, row)| distance(metric, query, data.row(row))).collect();
        nearest.sort_by(f64::total_cmp);
        nearest.truncate(keep);
        Scanned { nearest, mean: tally.sum / data.len() as f64 }
    };
    tallies.into_iter().zip(queries.chunks(data.dim)).map(finish).collect()
}

/// The vectors as a float64 matrix, of unit rows under cosine, and the rows' squared lengths.
fn widen(vectors: &[f32], dim: usize, metric: Metric) -> (Array2<f64>, Array1<f64>) {
    let mut matrix = Array2::zeros((vectors.len() / dim, dim));
    for (mut row, vector) in matrix.rows_mut().into_iter().zip(vectors.chunks(dim)) {
        row.iter_mut().zip(vector).for_each(|(wide, &value)| *wide = f64::from(value));
        if metric == Metric::Cosine {
            row *= row.dot(&row).sqrt().recip();
        }
    }
    let squares = matrix.rows().into_iter().map(|row| row.dot(&row)).collect();
    (matrix, squares)
}

/// The sum of the distances offered, and a superset of the `keep` nearest rows.
#[derive(Clone)]
struct Tally {
    best: Vec<(f64, usize)>,
    bound: f64,
    sum: f64,
}

impl Tally {
    fn offer(&mut self, distance: f64, row: usize, keep: usize) {
        self.sum += distance;
        if distance < self.bound {
            self.best.push((distance, row));
            if self.best.len() == 2 * keep {
                self.bound = self.best.select_nth_unstable_by(keep - 1, |a, b| a.0.total_cmp(&b.0)).1.0;
                self.best.truncate(keep);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Generator, Shape};

    #[test]
    fn the_blocked_scan_agrees_with_sorting_every_distance() {
        for metric in [Metric::L2, Metric::Cosine, Metric::Ip] {
            let mut data = Generator::new(Shape::Uniform, 5, 1).unwrap().dataset(700, 130, metric).unwrap();
            data.base.iter_mut().enumerate().for_each(|(at, value)| *value *= 1.0 + (at / 5 % 7) as f32);
            for (query, scanned) in data.queries.chunks(5).zip(scan(&data, &data.queries, metric, 7)) {
                let mut all: Vec<_> = data.base.chunks(5).map(|row| distance(metric, query, row)).collect();
                all.sort_by(f64::total_cmp);
                assert_eq!(scanned.nearest, all[..7]);
                assert!((scanned.mean - mean(all)).abs() < 1e-9);
            }
        }
    }

    #[test]
    fn ties_count_and_repeats_and_short_rows_do_not() {
        let data = Dataset::new(String::new(), 1, Metric::L2, vec![1.0, 2.0, -2.0, 3.0], vec![0.0]).unwrap();
        let truth = Truth::new(&data, 2);
        let recall = |rows: &[u64]| truth.recall(&data, 0, &rows.iter().map(|&row| row.into()).collect::<Vec<_>>());
        assert_eq!([recall(&[0, 1]), recall(&[0, 2])], [1.0, 1.0]);
        assert_eq!([recall(&[0, 0]), recall(&[0, 3]), recall(&[0]), recall(&[0, 99])], [0.5; 4]);
    }

    #[test]
    fn a_sphere_has_one_dimension_fewer_than_its_space() {
        let data = Generator::new(Shape::Uniform, 5, 2).unwrap().dataset(3000, 200, Metric::L2).unwrap();
        assert!((Difficulty::measure(&data).intrinsic_dimension - 4.0).abs() < 0.3);
    }
}
