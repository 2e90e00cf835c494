//! How far beyond its own region a query must look, measured against exact search.
//!
//! A query searches the shard of its own region first. Its k-th neighbour there gives a radius, and it goes on to each
//! shard whose border is within a share of that radius, the *reach*. A reach of 1 would lose nothing, but in many
//! dimensions hardly any neighbour lies straight across a border, so far less is enough.

use serde::{Deserialize, Serialize};

use super::regions::{Position, Regions};
use super::rows::KeyedRows;
use crate::base::{Metric, Result};
use crate::index::Index;
use crate::search::{Effort, Search};

/// Each `k` that is measured, and on how many queries. A query says more about a larger `k`, and costs more.
const TRIALS: [(usize, usize); 4] = [(1, TEST_QUERIES), (10, TEST_QUERIES), (100, 250), (1000, 64)];
pub const TEST_QUERIES: usize = 1000;
/// The reaches that are tried: from the least, each this much longer, up to about 2.
const LEAST_REACH: f32 = 0.005;
const RUNG: f32 = 1.1;
const RUNGS: usize = 64;
/// A recall is taken as met only this many standard errors beyond it.
const MARGIN: f64 = 2.0;

/// The measured cost and recall of visiting only some shards, for one `k`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReachCurve {
    /// The number of neighbours.
    pub k: usize,
    /// In order of reach.
    pub points: Vec<Reach>,
}

/// One measurement on a [`ReachCurve`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reach {
    /// A shard is visited if its border is within this share of the distance to the k-th neighbour in the query's own.
    pub reach: f32,
    /// The share of true neighbours that are in visited shards.
    pub recall: f64,
    /// Its standard error.
    pub error: f64,
    /// The mean number of shards visited.
    pub shards: f64,
}

impl ReachCurve {
    /// The shortest reach that is sure to have this recall.
    pub fn meeting(&self, recall: f64) -> Option<&Reach> {
        self.points.iter().find(|point| point.recall - MARGIN * point.error >= recall)
    }
}

/// The longer of the reaches for the measured `k` on either side. None if only visiting every shard is known to do.
pub fn reach_for(curves: &[ReachCurve], k: usize, recall: f64) -> Option<f32> {
    let below = curves.iter().rfind(|curve| curve.k <= k)?.meeting(recall)?;
    let above = curves.iter().find(|curve| curve.k >= k)?.meeting(recall)?;
    Some(below.reach.max(above.reach))
}

impl Position {
    /// Whether to visit a shard, given the distance to the k-th neighbour in the query's own, if that has so many.
    pub fn reaches(&self, shard: usize, reach: f32, metric: Metric, kth: Option<f32>) -> bool {
        let radius = |distance: f32| match metric {
            Metric::L2 => distance,
            Metric::Cosine => (2.0 * distance).sqrt(),
            // An inner product is no length, so the reach is one between unit vectors.
            Metric::Ip => 1.0,
        };
        kth.is_none_or(|kth| self.gaps[shard] <= reach * radius(kth))
    }
}

/// For each trial and each of its queries, the distances of the nearest vectors in one shard.
pub type Truth = Vec<Vec<Vec<f32>>>;

/// The test queries are stored vectors, so each is left out of its own answer.
pub fn truth(shard: &Index, tests: &KeyedRows, threads: Option<usize>) -> Result<Truth> {
    let exact = Search { effort: Effort::Exact, threads, ..Search::default() };
    let trial = |&(k, count): &(usize, usize)| {
        let mut nearest = vec![Vec::new(); count.min(tests.keys.len())];
        let found = shard.search_with(&tests.vectors[..nearest.len() * shard.dim()], k + 1, &exact)?;
        for ((nearest, own), (keys, distances)) in nearest.iter_mut().zip(&tests.keys).zip(found.rows()) {
            nearest.extend(distances.iter().zip(keys).filter(|(_, key)| *key != own).map(|one| one.0).take(k));
        }
        Ok(nearest)
    };
    TRIALS.iter().map(trial).collect()
}

/// The curves, from every shard's [`truth`].
pub fn measure(regions: &Regions, metric: Metric, queries: &[&[f32]], truths: &[&Truth]) -> Vec<ReachCurve> {
    let positions: Vec<Position> = queries.iter().map(|query| regions.position(query)).collect();
    let curve = |(trial, &(k, count)): (usize, &(usize, usize))| {
        let outcome = |(query, position)| {
            let nearest = |truth: &'_ &Truth| truth.get(trial).and_then(|trial: &Vec<_>| trial.get(query)).cloned();
            Outcome::new(position, k, &truths.iter().map(nearest).map(Option::unwrap_or_default).collect::<Vec<_>>())
        };
        let outcomes: Vec<Outcome> = positions.iter().take(count).enumerate().filter_map(outcome).collect();
        let reaches = std::iter::successors(Some(LEAST_REACH), |reach| Some(reach * RUNG));
        let rungs = if outcomes.is_empty() { 0 } else { RUNGS };
        let mut points: Vec<Reach> = reaches.take(rungs).map(|reach| point(&outcomes, reach, metric, k)).collect();
        points.truncate(points.partition_point(|point| point.recall < 1.0) + 1);
        ReachCurve { k, points }
    };
    TRIALS.iter().enumerate().map(curve).collect()
}

/// Where one query's true neighbours are.
struct Outcome<'a> {
    position: &'a Position,
    kth_in_own_region: Option<f32>,
    /// The shard of each.
    shards: Vec<usize>,
}

impl<'a> Outcome<'a> {
    /// None if the query has no neighbours.
    fn new(position: &'a Position, k: usize, nearest: &[Vec<f32>]) -> Option<Self> {
        let tagged = nearest.iter().enumerate().flat_map(|(shard, row)| row.iter().map(move |&far| (far, shard)));
        let mut all: Vec<(f32, usize)> = tagged.collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let shards = all.iter().take(k).map(|one| one.1).collect();
        (!all.is_empty()).then(|| Self {
            position,
            kth_in_own_region: nearest[position.own_region].get(k - 1).copied(),
            shards,
        })
    }
}

fn point(outcomes: &[Outcome], reach: f32, metric: Metric, k: usize) -> Reach {
    let mut recalls = Vec::new();
    let mut visits = 0;
    for Outcome { position, kth_in_own_region, shards } in outcomes {
        let visited = |shard: &usize| position.reaches(*shard, reach, metric, *kth_in_own_region);
        recalls.push(shards.iter().copied().filter(visited).count() as f64 / shards.len() as f64);
        visits += (0..position.gaps.len()).filter(visited).count();
    }
    let (recall, error) = crate::recall::mean_and_error(&recalls, k);
    Reach { reach, recall, error, shards: visits as f64 / outcomes.len() as f64 }
}
