//! Exact search.
//!
//! For a batch, queries and vectors are rounded to bytes and multiplied as matrices. The lengths of the rounding errors
//! bound how wrong a product can be (Cauchy-Schwarz), and only pairs that could be among the nearest get a true
//! distance. So the answer is that of a plain scan.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::nearest::Nearest;
use crate::base::{Crew, Metric, Result, lock};
use crate::simd::{self, ByteRows, PANEL, Panel};
use crate::state::Geometry;

/// From this many queries, rounding the vectors costs less than it saves.
pub const LEAST_BATCH: usize = 6;
/// The bytes of rounded queries per pass over the vectors, and of rounded vectors per block. Both stay in cache.
const QUERY_BYTES: usize = 1 << 19;
const BLOCK_BYTES: usize = 1 << 15;
/// The multiplications in one task, which is long enough to be worth a thread and short enough to interrupt.
const TASK_PRODUCTS: usize = 1 << 27;
/// Covers the float32 rounding in the bound and in the true distance.
const SLACK: f32 = 1e-4;

/// One query's answer so far. Its bound can be read without the lock.
struct Tally {
    nearest: Mutex<Nearest>,
    bound: AtomicU32,
}

impl Tally {
    fn bound(&self) -> f32 {
        f32::from_bits(self.bound.load(Relaxed))
    }

    #[inline]
    fn offer(&self, distance: f32, node: u32) {
        if distance <= self.bound() {
            let mut nearest = lock(&self.nearest);
            nearest.push(distance, node);
            self.bound.store(nearest.bound().to_bits(), Relaxed);
        }
    }
}

/// For each row of `queries`, its `k(row)` nearest among `nodes`, with ties, nearest first.
pub fn scan(
    geometry: &Geometry,
    nodes: &[u32],
    mut queries: Vec<f32>,
    k: impl Fn(usize) -> usize,
    crew: &Crew,
) -> Result<Vec<Vec<(f32, u32)>>> {
    let dim = geometry.vectors.format.dim;
    geometry.metric.prepare(&mut queries, dim);
    let tally = |row| Tally { nearest: Mutex::new(Nearest::new(k(row))), bound: f32::INFINITY.to_bits().into() };
    let tallies: Vec<_> = (0..queries.len() / dim).map(tally).collect();
    let per_pass = (QUERY_BYTES / dim).clamp(1, 2048).next_multiple_of(PANEL);
    for (queries, tallies) in queries.chunks(per_pass * dim).zip(tallies.chunks(per_pass)) {
        let block = (BLOCK_BYTES / dim).clamp(16, 64).next_multiple_of(4);
        // A plain distance costs about as much as 32 products of bytes.
        let tasks = nodes.chunks((TASK_PRODUCTS / (dim + 64) / (tallies.len() + 32)).max(1).next_multiple_of(block));
        if tallies.len() < LEAST_BATCH {
            crew.try_map(tasks, |nodes| scan_plainly(geometry, nodes, queries, tallies))?;
        } else {
            let sieve = Sieve::new(geometry, queries, tallies);
            crew.try_map(tasks, |nodes| nodes.chunks(block).for_each(|nodes| sieve.pass(nodes)))?;
        }
    }
    Ok(tallies
        .iter()
        .map(|tally| std::mem::replace(&mut *lock(&tally.nearest), Nearest::new(0)).into_sorted())
        .collect())
}

fn scan_plainly(geometry: &Geometry, nodes: &[u32], queries: &[f32], tallies: &[Tally]) {
    let (vectors, mut scratch, mut distances) = (geometry.vectors, Vec::new(), Vec::new());
    for nodes in nodes.chunks((QUERY_BYTES / vectors.rows.width()).min(1024)) {
        for (query, tally) in queries.chunks_exact(vectors.format.dim).zip(tallies) {
            vectors.distances(geometry.metric.searching(), query, nodes, &mut scratch, &mut distances);
            distances.iter().zip(nodes).for_each(|(&distance, &node)| tally.offer(distance, node));
        }
    }
}

/// A batch of queries, rounded. With `q` and `x` centred, a distance is `slope * (own(q) + own(x) - q·x)`.
struct Sieve<'a> {
    geometry: &'a Geometry<'a>,
    queries: &'a [f32],
    tallies: &'a [Tally],
    centre: Vec<f32>,
    panels: Vec<Panel>,
    /// For each query: its own term, the length of its rounding error, and its length with that error.
    terms: Vec<[f32; 3]>,
}

impl<'a> Sieve<'a> {
    fn new(geometry: &'a Geometry<'a>, queries: &'a [f32], tallies: &'a [Tally]) -> Self {
        let dim = geometry.vectors.format.dim;
        // Distances do not depend on the origin, so it is put where rounding errors are smallest.
        let mut centre = vec![0.0; dim];
        for query in queries.chunks_exact(dim).filter(|_| geometry.metric != Metric::Ip) {
            centre.iter_mut().zip(query).for_each(|(centre, value)| *centre += value / tallies.len() as f32);
        }
        let mut sieve = Self { geometry, queries, tallies, centre, panels: Vec::new(), terms: Vec::new() };
        let (mut panels, mut values) = (vec![Panel::new(dim); tallies.len().div_ceil(PANEL)], vec![0.0; dim]);
        for (at, query) in queries.chunks_exact(dim).enumerate() {
            let [own, length, error] =
                sieve.round(query, 1.0, &mut values, |values| panels[at / PANEL].set(at % PANEL, values));
            sieve.terms.push([own, error, length + error]);
        }
        Self { panels, ..sieve }
    }

    /// Centres a vector into `values` for `round`. Returns its own term, its length, and that of its rounding error.
    fn round(&self, vector: &[f32], scale: f32, values: &mut [f32], round: impl FnOnce(&mut [f32])) -> [f32; 3] {
        simd::difference(vector, scale, &self.centre, 1.0, values);
        let norm = simd::dot(values, values);
        round(values);
        let own = if self.geometry.metric == Metric::Ip { 0.0 } else { norm * (1.0 - SLACK) / 2.0 };
        [own, norm.sqrt(), simd::dot(values, values).sqrt() + SLACK * norm.sqrt()]
    }

    fn pass(&self, nodes: &[u32]) {
        let (Geometry { metric, vectors, .. }, dim) = (*self.geometry, self.centre.len());
        let (mut rows, mut values, mut scratch) = (ByteRows::new(dim, nodes.len()), vec![0.0; dim], Vec::new());
        let mut terms = Vec::with_capacity(nodes.len());
        for (at, &node) in nodes.iter().enumerate() {
            nodes.get(at + 2).into_iter().for_each(|&ahead| vectors.fetcher().fetch(ahead));
            let vector = vectors.values(node, &mut scratch);
            terms.push(self.round(vector, metric.scale(vector), &mut values, |values| rows.push(values)));
        }
        let slope = if metric == Metric::Ip { 1.0 } else { 2.0 };
        let mut products = vec![[0.0; PANEL]; nodes.len()];
        for (panel, first) in self.panels.iter().zip((0..).step_by(PANEL)) {
            let mut columns = [[f32::NEG_INFINITY; PANEL], [0.0; PANEL], [0.0; PANEL]];
            for (at, (tally, [own, error, length])) in
                self.tallies[first..].iter().zip(&self.terms[first..]).take(PANEL).enumerate()
            {
                // The last term keeps a pair that ties at a distance of exactly zero.
                (columns[0][at], columns[1][at], columns[2][at]) =
                    (tally.bound() / slope - own + f32::MIN_POSITIVE, *error, *length);
            }
            simd::multiply(&rows, panel, products.as_flattened_mut(), PANEL);
            simd::sift(&products, &terms, &columns, |row, column| {
                let (query, node) = (&self.queries[(first + column) * dim..][..dim], nodes[row]);
                self.tallies[first + column]
                    .offer(vectors.distance(metric.searching(), query, node, &mut scratch), node);
            });
        }
    }
}
