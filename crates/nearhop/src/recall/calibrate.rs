//! Measuring an index against exact search, with fixed beams, as it grows and changes.

use rand::{Rng, RngExt};

use super::trial::{TestQueries, Trial, mean_and_error};
use crate::base::{MAX_EF, Metric, Result, Settings, Storage, Workers};
use crate::search::{Batch, Depth, Planner, Searcher, Work};
use crate::state::{Calibration, Curve, Point, Purpose, State};

pub const MOST_TUNING_QUERIES: usize = 2000;
/// One stored vector in this many serves as a query, within these limits. More need a smaller safety margin.
const NODES_PER_QUERY: usize = 400;
const LEAST_QUERIES: usize = 128;
const MOST_QUERIES: usize = 512;
/// The ratio between the beams that are tried.
const BEAM_RATIO: f64 = 1.35;
/// Past the index's target, a curve goes on for as long as it has cost less than this per node.
const BUDGET_PER_NODE: f64 = 200.0;

/// The queries given to `tune`, if any were, and its `k`.
#[derive(Clone, Copy)]
pub struct Tuning<'a> {
    pub queries: &'a [f32],
    pub k: Option<usize>,
}

/// Measures an index on the `tuning` queries, or else on stored vectors: few of them if `provisional`.
/// `searcher` must search this very `state`.
pub fn calibrate(
    searcher: &impl Searcher,
    state: &State,
    tuning: Tuning,
    provisional: bool,
    workers: &Workers,
) -> Result<Calibration> {
    let nodes = state.nodes();
    let tuned_k = tuning.k;
    if nodes < Calibration::LEAST_NODES {
        return Ok(Calibration { tuned_k, ..Calibration::default() });
    }
    let mut random = state.random(Purpose::Calibration);
    let tests = if tuning.queries.is_empty() {
        let wanted = if provisional { 0 } else { nodes / NODES_PER_QUERY };
        TestQueries::stored(state, wanted.clamp(LEAST_QUERIES, MOST_QUERIES), &mut random)?
    } else {
        TestQueries::given(tuning.queries)?
    };
    let mut ks: Vec<usize> = [1, 10, 100].into_iter().chain(tuned_k).filter(|&k| k < nodes / 2).collect();
    ks.sort_unstable();
    ks.dedup();

    let Settings { dim, metric, storage, .. } = state.settings;
    let count = tests.vectors.len() / dim;
    let k = ks.last().copied().unwrap_or(1);
    let batch = Batch { queries: &tests.vectors, dim, k, sharing: count, ..Batch::default() };
    let trial = Trial::new(searcher, &batch, &tests.keys, metric, workers)?;
    let own = trial.own();
    let curve = |&k: &usize| {
        // A query says more about a larger k, and costs more.
        let queries = ((count as f64 / (k as f64 / 10.0).max(1.0).sqrt()) as usize).max(count.min(LEAST_QUERIES / 2));
        let batch = Batch { queries: &tests.vectors[..queries * dim], k, own: &own, ..batch };
        curve(searcher, state, &batch, &trial, workers)
    };
    let curves = ks.iter().map(curve).collect::<Result<_>>()?;
    let storage_recall = (storage != Storage::F32).then(|| storage_recall(state, &batch, &trial, &mut random));
    let changes = state.history.added + state.history.removed;
    state.vectors.intact().map(|()| Calibration { curves, nodes, changes, provisional, tuned_k, storage_recall })
}

/// Walks for a batch with ever wider beams. A query that has found everything is not walked again.
fn curve(searcher: &impl Searcher, state: &State, batch: &Batch, trial: &Trial, workers: &Workers) -> Result<Curve> {
    let k = batch.k;
    batch.require_memory(batch.len())?;
    let planner = Planner::unfiltered(state, k);
    let mut recalls = vec![0.0; batch.len()];
    let mut open = batch.rows();
    let mut points = Vec::new();
    let mut spent = 0.0;
    let mut ef = k;
    while ef <= MAX_EF && !open.is_empty() {
        let mut work = Work::default();
        for (&row, found) in open.iter().zip(searcher.find(batch, &open, Depth::Fixed(ef), workers, &mut work)?) {
            recalls[row] = trial.recall(row, k, &found.row);
        }
        let (recall, error) = mean_and_error(&recalls, k);
        let point = Point { ef, recall, error, cost: planner.cost_of(work) / open.len() as f64 };
        points.push(point);
        spent += planner.cost_of(work);
        let on_target = point.assured() >= state.settings.recall.max(0.99);
        if on_target && spent > BUDGET_PER_NODE * state.nodes() as f64 || point.cost > 2.0 * planner.scan_cost() {
            break;
        }
        open.retain(|&row| recalls[row] < 1.0);
        ef = (ef + 1).max((ef as f64 * BEAM_RATIO) as usize);
    }
    Ok(Curve { k, queries: batch.len(), points })
}

/// The originals are gone, so this disturbs true distances by as much as the measured rounding error does, and counts
/// how many of the ten nearest stay among the ten nearest.
fn storage_recall(state: &State, batch: &Batch, trial: &Trial, random: &mut impl Rng) -> f64 {
    let metric = state.settings.metric;
    let history = state.history;
    let loss = if metric == Metric::Cosine { history.relative_loss } else { history.absolute_loss };
    let error = (loss / history.added.max(1) as f64 / state.settings.dim as f64).sqrt() as f32;
    let recalls = (0..batch.len()).map(|row| {
        let length = crate::simd::dot(batch.query(row), batch.query(row)).sqrt();
        let mut disturb = |&(distance, _): &(f32, _)| {
            let normal = (0..12).map(|_| random.random::<f32>()).sum::<f32>() - 6.0;
            let slope = match metric {
                Metric::L2 => 1.0,
                Metric::Cosine => (2.0 * distance).sqrt(),
                Metric::Ip => length,
            };
            distance + normal * error * slope
        };
        let mut disturbed: Vec<(f32, usize)> = trial.truth(row).iter().map(&mut disturb).zip(0..).collect();
        disturbed.sort_by(|a, b| a.0.total_cmp(&b.0));
        disturbed.iter().take(10).filter(|one| one.1 < 10).count() as f64 / 10.0
    });
    recalls.sum::<f64>() / batch.len() as f64
}
