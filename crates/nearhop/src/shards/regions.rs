//! Cutting space into regions that hold about as many vectors each.
//!
//! A vector belongs to the region with the least score: its squared distance to the centre, plus the region's price.
//! Prices even out the sizes that k-means leaves, and keep every border flat, so the distance to one is easy to find.

use std::sync::Arc;

use once_cell::race::OnceBox;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::base::{Metric, Result, Workers, require_memory};
use crate::simd;

const ITERATIONS: usize = 25;
/// A region this much above the mean size has its price raised until it is only [`RELIEVED`] times the mean.
/// Tighter limits cut through more clusters, so that queries visit more shards.
const CROWDED: f64 = 1.25;
const RELIEVED: f64 = 1.15;
const PRICE_ROUNDS: usize = 30;
/// The vectors that a thread places at a time.
const TASK: usize = 512;

#[derive(Clone, Serialize, Deserialize)]
pub struct Regions {
    /// Whether only a vector's direction counts, as it does for cosine and inner product.
    pub by_direction: bool,
    pub centres: Vec<Vec<f32>>,
    pub prices: Vec<f32>,
    #[serde(skip)]
    pub spans: Spans,
}

/// The distance between each pair of centres. Threads that race each work it out, so none waits and a fork is safe.
pub type Spans = Arc<OnceBox<Vec<Vec<f32>>>>;

/// Where a query lies.
pub struct Position {
    pub own_region: usize,
    /// For each region, the distance to its border with the query's own. None of its vectors is nearer than that.
    pub gaps: Vec<f32>,
}

impl Regions {
    pub fn fit(
        sample: &[f32],
        dim: usize,
        metric: Metric,
        count: usize,
        random: &mut impl Rng,
        workers: &Workers,
    ) -> Result<Self> {
        let centres = vec![vec![0.0; dim]; count];
        let prices = vec![0.0; count];
        let mut regions = Self { by_direction: metric != Metric::L2, centres, prices, spans: Spans::default() };
        let points: Vec<&[f32]> = sample.chunks_exact(dim).collect();
        if points.is_empty() {
            return Ok(regions);
        }
        // Two lists of distances are alive at a time.
        require_memory(2 * points.len() * (count * size_of::<f32>() + 2 * size_of::<Vec<f32>>()))?;
        let mut assigned = Vec::new();
        for _ in 0..ITERATIONS {
            regions.centre(&points, &assigned, random);
            let distances = workers.try_map(points.iter(), |point| regions.distances(point).collect::<Vec<_>>())?;
            assigned = regions.price(&distances);
        }
        Ok(regions)
    }

    /// Moves each centre to the mean of its points, or to any point if it has none.
    fn centre(&mut self, points: &[&[f32]], assigned: &[usize], random: &mut impl Rng) {
        let mut members = vec![Vec::new(); self.len()];
        points.iter().zip(assigned).for_each(|(&point, &own_region)| members[own_region].push(point));
        for (region, mut members) in members.into_iter().enumerate() {
            if members.is_empty() {
                members.push(points[random.random_range(..points.len())]);
            }
            let mut mean = vec![0.0; members[0].len()];
            for member in &members {
                let weight = self.scale(member) / members.len() as f32;
                mean.iter_mut().zip(*member).for_each(|(mean, value)| *mean += weight * value);
            }
            self.centres[region] = mean;
        }
    }

    /// Sets prices at which no region is crowded, as far as copies allow, and returns each point's region.
    fn price(&mut self, distances: &[Vec<f32>]) -> Vec<usize> {
        let size = |share: f64| (share * distances.len() as f64 / self.centres.len() as f64).ceil() as usize;
        let choose = |distances: &[f32], prices: &[f32]| cheapest(distances.iter().zip(prices).map(|(a, b)| a + b));
        self.prices.fill(0.0);
        for _ in 0..PRICE_ROUNDS {
            let mut leads = vec![Vec::new(); self.len()];
            distances
                .iter()
                .map(|point| choose(point, &self.prices))
                .for_each(|(own_region, lead)| leads[own_region].push(lead));
            if leads.iter().all(|leads| leads.len() <= size(CROWDED)) {
                break;
            }
            for (price, leads) in self.prices.iter_mut().zip(&mut leads) {
                if leads.len() > size(CROWDED) {
                    let leaving = leads.len() - size(RELIEVED);
                    *price += *leads.select_nth_unstable_by(leaving, f32::total_cmp).1;
                }
            }
        }
        distances.iter().map(|point| choose(point, &self.prices).0).collect()
    }

    pub fn len(&self) -> usize {
        self.centres.len()
    }

    pub fn has_shape(&self, count: usize, dim: usize) -> bool {
        self.len() == count && self.prices.len() == count && self.centres.iter().all(|centre| centre.len() == dim)
    }

    fn scale(&self, vector: &[f32]) -> f32 {
        if self.by_direction { Metric::Cosine.scale(vector) } else { 1.0 }
    }

    fn distances(&self, vector: &[f32]) -> impl Iterator<Item = f32> {
        let scale = self.scale(vector);
        let point: Vec<f32> = vector.iter().map(|value| scale * value).collect();
        self.centres.iter().map(move |centre| simd::squared_distance(centre, &point))
    }

    fn scores(&self, vector: &[f32]) -> impl Iterator<Item = f32> {
        self.distances(vector).zip(&self.prices).map(|(distance, price)| distance + price)
    }

    /// The region of each row of `vectors`.
    pub fn assign(&self, vectors: &[f32], dim: usize, workers: &Workers) -> Result<Vec<usize>> {
        require_memory(2 * vectors.len() / dim * size_of::<usize>())?;
        let place = |task: &[f32]| task.chunks(dim).map(|vector| cheapest(self.scores(vector)).0).collect::<Vec<_>>();
        Ok(workers.try_map(vectors.chunks(TASK * dim), place)?.concat())
    }

    pub fn position(&self, query: &[f32]) -> Position {
        let from = |a: &Vec<f32>| self.centres.iter().map(|b| simd::squared_distance(a, b).sqrt()).collect();
        let spans = self.spans.get_or_init(|| Box::new(self.centres.iter().map(from).collect()));
        let scores: Vec<f32> = self.scores(query).collect();
        let (own_region, _) = cheapest(scores.iter().copied());
        let gap = |(score, span): (&f32, &f32)| (score - scores[own_region]) / (2.0 * span).max(f32::MIN_POSITIVE);
        Position { own_region, gaps: scores.iter().zip(&spans[own_region]).map(gap).collect() }
    }
}

/// Where the least score is, and its lead over the next.
fn cheapest(scores: impl Iterator<Item = f32>) -> (usize, f32) {
    let mut best = 0;
    let mut least = f32::INFINITY;
    let mut next = f32::INFINITY;
    for (at, score) in scores.enumerate() {
        next = next.min(score.max(least));
        if score < least {
            best = at;
            least = score;
        }
    }
    (best, next - least)
}
