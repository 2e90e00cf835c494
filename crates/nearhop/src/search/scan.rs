//! Exact search.
//!
//! For a batch, queries and vectors are rounded to bytes and multiplied as matrices. The lengths of the rounding errors
//! bound how wrong a product can be (Cauchy-Schwarz), and only pairs that could be among the nearest get a true
//! distance. So the answer is that of a plain scan.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::nearest::Nearest;
use crate::base::{Buckets, Metric, Result, Workers, lock};
use crate::simd::{self, ByteRows, PANEL, Panel};
use crate::state::Geometry;

/// From this many queries, rounding the vectors costs less than it saves.
pub const LEAST_BATCH: usize = 6;
/// The bytes of rounded queries per pass over the vectors, and of rounded vectors per block. Both stay in cache.
const QUERY_BYTES: usize = 1 << 19;
const BLOCK_BYTES: usize = 1 << 15;
const MOST_PASS_QUERIES: usize = 2048;
const BLOCK_ROWS: std::ops::RangeInclusive<usize> = 16..=64;
/// A pass starts with a block of this many vectors, if that is so many for each neighbour. Their products alone give
/// each query a first bound, which saves most of the true distances to them.
const FIRST_BLOCK_ROWS: usize = 1024;
const FIRST_ROWS_PER_NEIGHBOUR: usize = 4;
/// The vectors that a few queries pass over together, without rounding.
const MOST_PLAIN_ROWS: usize = 1024;
/// Testing a pair costs as much as this many products of bytes, and reading a vector as much as this many queries.
const PAIR_PRODUCTS: usize = 64;
const READING_QUERIES: usize = 32;
/// The multiplications in one task, which is long enough to be worth a thread and short enough to interrupt.
const TASK_PRODUCTS: usize = 1 << 27;
/// Covers the float32 rounding in the bound and in the true distance.
const SLACK: f32 = 1e-4;
/// Own terms are too small by the slack, for a lower bound. An upper one needs them this much larger.
const OWN_TERM_GROWTH: f32 = 3.0 * SLACK;

/// One query's answer so far. Its bound can be read without the lock.
struct SharedNearest {
    nearest: Mutex<Nearest>,
    bound: AtomicU32,
}

impl SharedNearest {
    fn bound(&self) -> f32 {
        f32::from_bits(self.bound.load(Relaxed))
    }

    fn offer(&self, nodes: &[u32], distances: &[f32]) {
        let bound = self.bound();
        let Some(first) = distances.iter().position(|&distance| distance <= bound) else { return };
        let mut nearest = lock(&self.nearest);
        distances.iter().zip(nodes).skip(first).for_each(|(&distance, &node)| nearest.push(distance, node));
        self.bound.store(nearest.bound().to_bits(), Relaxed);
    }
}

/// For each row of `queries`, its `k(row)` nearest among `nodes`, with ties, nearest first.
pub fn scan(
    geometry: &Geometry,
    nodes: &[u32],
    mut queries: Vec<f32>,
    k: impl Fn(usize) -> usize,
    workers: &Workers,
) -> Result<Vec<Vec<(f32, u32)>>> {
    let dim = geometry.vectors.format.dim;
    geometry.metric.prepare(&mut queries, dim);
    let answer =
        |row| SharedNearest { nearest: Mutex::new(Nearest::new(k(row))), bound: f32::INFINITY.to_bits().into() };
    let answers: Vec<_> = (0..queries.len() / dim).map(answer).collect();
    let most_k = (0..answers.len()).map(&k).max().unwrap_or(1);
    let per_pass = (QUERY_BYTES / dim).clamp(1, MOST_PASS_QUERIES).next_multiple_of(PANEL);
    for (queries, answers) in queries.chunks(per_pass * dim).zip(answers.chunks(per_pass)) {
        let block = (BLOCK_BYTES / dim).clamp(*BLOCK_ROWS.start(), *BLOCK_ROWS.end()).next_multiple_of(4);
        let products = (dim + PAIR_PRODUCTS) * (answers.len() + READING_QUERIES);
        let task = (TASK_PRODUCTS / products).max(1).next_multiple_of(block);
        if answers.len() < LEAST_BATCH {
            workers.try_map(nodes.chunks(task), |nodes| scan_plainly(geometry, nodes, queries, answers))?;
            continue;
        }
        let rounded = RoundedQueries::new(geometry, queries, answers);
        let first_rows = FIRST_BLOCK_ROWS.min(nodes.len());
        let (first, rest) =
            nodes.split_at(if FIRST_ROWS_PER_NEIGHBOUR * most_k <= first_rows { first_rows } else { 0 });
        if !first.is_empty() {
            let block = rounded.block(first);
            workers.try_map(0..rounded.panels.len(), |panel| {
                rounded.scan_panels(&block, panel..panel + 1, Some(most_k))
            })?;
        }
        let scan_block = |nodes| rounded.scan_panels(&rounded.block(nodes), 0..rounded.panels.len(), None);
        workers.try_map(rest.chunks(task), |nodes| nodes.chunks(block).for_each(scan_block))?;
    }
    Ok(answers
        .iter()
        .map(|answer| std::mem::replace(&mut *lock(&answer.nearest), Nearest::new(0)).into_sorted())
        .collect())
}

fn scan_plainly(geometry: &Geometry, nodes: &[u32], queries: &[f32], answers: &[SharedNearest]) {
    let vectors = geometry.vectors;
    let mut scratch = Vec::new();
    let mut distances = Vec::new();
    for nodes in nodes.chunks((QUERY_BYTES / vectors.row_bytes()).min(MOST_PLAIN_ROWS)) {
        for (query, answer) in queries.chunks_exact(vectors.format.dim).zip(answers) {
            vectors.distances(geometry.metric.searching(), query, nodes, &mut scratch, &mut distances);
            answer.offer(nodes, &distances);
        }
    }
}

/// A batch of queries, rounded. With `q` and `x` centred, a distance is `slope * (own(q) + own(x) - q·x)`.
struct RoundedQueries<'a> {
    geometry: &'a Geometry<'a>,
    queries: &'a [f32],
    answers: &'a [SharedNearest],
    centre: Vec<f32>,
    panels: Vec<Panel>,
    /// For each query: its own term, the length of its rounding error, and its length with that error.
    terms: Vec<[f32; 3]>,
}

impl<'a> RoundedQueries<'a> {
    fn new(geometry: &'a Geometry<'a>, queries: &'a [f32], answers: &'a [SharedNearest]) -> Self {
        let dim = geometry.vectors.format.dim;
        // Distances do not depend on the origin, so it is put where rounding errors are smallest.
        let mut centre = vec![0.0; dim];
        for query in queries.chunks_exact(dim).filter(|_| geometry.metric != Metric::Ip) {
            centre.iter_mut().zip(query).for_each(|(centre, value)| *centre += value / answers.len() as f32);
        }
        let mut rounded = Self { geometry, queries, answers, centre, panels: Vec::new(), terms: Vec::new() };
        let mut panels = vec![Panel::new(dim); answers.len().div_ceil(PANEL)];
        let mut values = vec![0.0; dim];
        for (at, query) in queries.chunks_exact(dim).enumerate() {
            let [own, length, error] =
                rounded.round(query, 1.0, &mut values, |values| panels[at / PANEL].set(at % PANEL, values));
            rounded.terms.push([own, error, length + error]);
        }
        Self { panels, ..rounded }
    }

    /// Centres a vector into `values` for `round`. Returns its own term, its length, and that of its rounding error.
    fn round(&self, vector: &[f32], scale: f32, values: &mut [f32], round: impl FnOnce(&mut [f32])) -> [f32; 3] {
        simd::difference(vector, scale, &self.centre, 1.0, values);
        let norm = simd::dot(values, values);
        round(values);
        let own = if self.geometry.metric == Metric::Ip { 0.0 } else { norm * (1.0 - SLACK) / 2.0 };
        [own, norm.sqrt(), simd::dot(values, values).sqrt() + SLACK * norm.sqrt()]
    }

    fn block<'n>(&self, nodes: &'n [u32]) -> Block<'n> {
        let Geometry { metric, vectors, .. } = *self.geometry;
        let dim = self.centre.len();
        let mut rows = ByteRows::new(dim, nodes.len());
        let mut values = vec![0.0; dim];
        let mut scratch = Vec::new();
        let mut terms = Vec::with_capacity(nodes.len());
        for (at, &node) in nodes.iter().enumerate() {
            nodes.get(at + 2).into_iter().for_each(|&ahead| vectors.fetcher().fetch(ahead));
            let vector = vectors.values(node, &mut scratch);
            terms.push(self.round(vector, metric.scale(vector), &mut values, |values| rows.push(values)));
        }
        Block { nodes, rows, terms }
    }

    /// With a `first_k`, the queries have no bounds yet, and none wants more neighbours than that.
    fn scan_panels(&self, block: &Block, panels: Range<usize>, first_k: Option<usize>) {
        let Geometry { metric, vectors, .. } = *self.geometry;
        let dim = self.centre.len();
        let slope = if metric == Metric::Ip { 1.0 } else { 2.0 };
        let mut products = vec![[0.0; PANEL]; block.nodes.len()];
        let mut doubtful = Vec::new();
        let mut by_column = Buckets::default();
        let (mut scratch, mut distances) = Default::default();
        for panel in panels {
            let first = panel * PANEL;
            let terms = &self.terms[first..self.terms.len().min(first + PANEL)];
            let mut columns = [[f32::NEG_INFINITY; PANEL], [0.0; PANEL], [0.0; PANEL]];
            for (at, (answer, [own, error, length])) in self.answers[first..].iter().zip(terms).enumerate() {
                // The last term keeps a pair that ties at a distance of exactly zero.
                columns[0][at] = answer.bound() / slope - own + f32::MIN_POSITIVE;
                columns[1][at] = *error;
                columns[2][at] = *length;
            }
            simd::multiply(&block.rows, &self.panels[panel], products.as_flattened_mut(), PANEL);
            if let Some(k) = first_k {
                let ceilings = simd::ceilings(&products, &block.terms, 1.0 + OWN_TERM_GROWTH, &columns, k);
                for (at, [own, ..]) in terms.iter().enumerate() {
                    columns[0][at] = ceilings[at] + own * OWN_TERM_GROWTH + f32::MIN_POSITIVE;
                }
            }
            doubtful.clear();
            simd::for_each_above(&products, &block.terms, &columns, |row, column| {
                doubtful.push((column, block.nodes[row]))
            });
            if doubtful.is_empty() {
                continue;
            }
            by_column.refill(PANEL, doubtful.iter().copied());
            for (row, nodes) in (first..).zip((0..terms.len()).map(|column| by_column.get(column))) {
                if !nodes.is_empty() {
                    let query = &self.queries[row * dim..][..dim];
                    vectors.distances(metric.searching(), query, nodes, &mut scratch, &mut distances);
                    self.answers[row].offer(nodes, &distances);
                }
            }
        }
    }
}

/// Some vectors, rounded.
struct Block<'a> {
    nodes: &'a [u32],
    rows: ByteRows,
    /// For each, its own term, its length, and that of its rounding error.
    terms: Vec<[f32; 3]>,
}
