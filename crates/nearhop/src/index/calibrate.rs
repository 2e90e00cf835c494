//! Measuring the index against exact search, as it grows and changes.

use rand::Rng;
use rand::seq::SliceRandom;

use super::calibration::{Calibration, Curve, Point};
use super::filter::Selection;
use super::find::Finder;
use super::state::{Purpose, State};
use super::trial::{Source, Trial, mean_and_error};
use super::write::Writer;
use super::{Index, Work};
use crate::crew::Crew;
use crate::error::require;
use crate::{MAX_EF, Metric, Result, Storage};

/// Below this many nodes a scan is quick, so there is nothing to calibrate.
const LEAST_NODES: usize = 512;
/// The index is measured again once its additions and removals come to this share of its size.
const STALE_SHARE: f64 = 1.0 / 3.0;
/// During a long `add`, it is measured roughly each time that it grows by this factor, for the searches beside it.
const PROVISIONAL_GROWTH: usize = 8;
/// One test query for this many nodes, within these limits. More queries need a smaller safety margin.
const NODES_PER_QUERY: usize = 50;
const LEAST_QUERIES: usize = 128;
const MOST_QUERIES: usize = 2000;
/// Exact search slows with the dimension far more than insertion does, so long vectors get fewer.
const MOST_QUERY_VALUES: usize = 768_000;
/// The ratio between the beams that are tried.
const RUNG: f64 = 1.35;
/// Past the index's target, a curve goes on for as long as it has cost less than this per node.
const BUDGET_PER_NODE: f64 = 560.0;
const MOST_TUNED_K: usize = 1000;

impl Index {
    /// Calibrates the recall target on real `queries`, for when those are unlike the stored vectors.
    ///
    /// Up to 2,000 of them are kept, and saved with the index, to calibrate it again as it changes.
    /// With few queries the safety margin is wide, so give a few hundred.
    pub fn tune(&self, queries: &[f32], k: usize) -> Result<()> {
        let count = self.metric.check_rows(queries, self.dim)?;
        require!(count > 0 && k > 0, "tuning needs at least one query, and a k of at least 1");
        let mut writer = Writer::new(self, Crew::new(None)?)?;
        let mut random = writer.turn.read().random(Purpose::Calibration);
        let rows = rand::seq::index::sample(&mut random, count, count.min(MOST_QUERIES));
        let kept = rows.iter().flat_map(|row| &queries[row * self.dim..][..self.dim]).copied().collect();
        {
            let mut state = writer.turn.write();
            (state.tuning, state.calibration.tuned_k) = (kept, Some(k.min(MOST_TUNED_K)));
        }
        writer.calibrate(&[], false)
    }

    /// The beam with which one query meets `recall` at this `k`, or `None` where it would be answered by a scan.
    pub fn ef_for(&self, k: usize, recall: f64) -> Option<usize> {
        self.shared.read().beam_for(k, super::Effort::Recall(recall), 1)
    }
}

impl State {
    /// Whether the index has changed enough since it was measured, or will have after `incoming` more rows.
    pub fn is_stale(&self, incoming: usize) -> bool {
        let Calibration { nodes, changes, provisional, .. } = self.calibration;
        let changes = (self.history.added + self.history.removed + incoming as u64).saturating_sub(changes) as f64;
        // Copies add no nodes, and must not set off ever more calibrations.
        let size = nodes.max(self.keys.len() / 2) as f64;
        (nodes > 0 || self.nodes() + incoming >= LEAST_NODES) && (provisional || changes > STALE_SHARE * size)
    }

    /// Whether a long `add` has taken it far past the size at which it was measured.
    pub fn has_outgrown_calibration(&self) -> bool {
        self.nodes() >= PROVISIONAL_GROWTH * self.calibration.nodes.max(LEAST_NODES / 2)
    }

    /// How many of `incoming` rows to hold back as test queries: their share of the index.
    pub fn rows_to_hold_back(&self, incoming: usize) -> usize {
        let size = self.nodes() + incoming;
        let wanted = self.is_stale(incoming) && self.tuning.is_empty() && !self.settings.design.keep_order;
        if wanted && size >= 2 * LEAST_NODES { test_queries(size, self.settings.dim) * incoming / size } else { 0 }
    }
}

fn test_queries(nodes: usize, dim: usize) -> usize {
    (nodes / NODES_PER_QUERY).min(MOST_QUERY_VALUES / dim).clamp(LEAST_QUERIES, MOST_QUERIES)
}

impl Writer<'_, '_> {
    /// Measures the index on the queries given to `tune`, or else on `held_back` vectors and stored ones.
    pub fn calibrate(&mut self, held_back: &[&[f32]], provisional: bool) -> Result<()> {
        let calibration = measure(&self.turn.read(), held_back, provisional, &self.crew)?;
        self.turn.write().calibration = calibration;
        Ok(())
    }
}

fn measure(state: &State, held_back: &[&[f32]], provisional: bool, crew: &Crew) -> Result<Calibration> {
    let (nodes, tuned_k) = (state.nodes(), state.calibration.tuned_k);
    if nodes < LEAST_NODES {
        return Ok(Calibration { tuned_k, ..Calibration::default() });
    }
    let mut random = state.random(Purpose::Calibration);
    let mut sources: Vec<_> = state.tuning.chunks_exact(state.settings.dim).map(Source::Outside).collect();
    if sources.is_empty() {
        let wanted = if provisional { LEAST_QUERIES } else { test_queries(nodes, state.settings.dim) };
        sources.extend(held_back.iter().copied().take(wanted).map(Source::Outside));
        sources.extend(state.sample(wanted - sources.len(), &mut random).into_iter().map(Source::Stored));
        sources.shuffle(&mut random);
    }
    let count = sources.len();
    let mut ks: Vec<usize> = [1, 10, 100].into_iter().chain(tuned_k).filter(|&k| k < nodes / 2).collect();
    ks.sort_unstable();
    ks.dedup();
    // A query says more about a larger k, and costs more.
    let queries_at = |k: usize| ((count as f64 / (k as f64).powf(0.4)) as usize).max(count.min(LEAST_QUERIES / 2));
    let deepest = |row: usize| ks.iter().copied().rfind(|&k| row < queries_at(k)).unwrap_or(1);
    let trial = Trial::new(state, &sources, deepest, crew)?;
    let curves = ks.iter().map(|&k| curve(state, &trial, k, queries_at(k), crew)).collect::<Result<_>>()?;
    let storage_recall =
        (state.settings.storage != Storage::F32).then(|| storage_recall(state, &trial, queries_at(100), &mut random));
    let changes = state.history.added + state.history.removed;
    state.vectors.intact().map(|()| Calibration { curves, nodes, changes, provisional, tuned_k, storage_recall })
}

/// Walks the first `queries` of the trial with ever wider beams. One that has found everything is not walked again.
fn curve(state: &State, trial: &Trial, k: usize, queries: usize, crew: &Crew) -> Result<Curve> {
    let (mut recalls, mut open) = (vec![0.0; queries], (0..queries).collect::<Vec<_>>());
    let (mut points, mut ef, mut spent) = (Vec::new(), k, 0.0);
    while ef <= MAX_EF && !open.is_empty() {
        let mut work = Work::default();
        let parts = crew.try_map(open.chunks(crew.share(open.len(), 4, 32)), |rows| walk(state, trial, rows, k, ef))?;
        for (part, part_work) in parts {
            part.into_iter().for_each(|(row, recall)| recalls[row] = recall);
            work += part_work;
        }
        let (recall, error) = mean_and_error(&recalls, k);
        let point = Point { ef, recall, error, cost: state.cost_of(work) / open.len() as f64 };
        points.push(point);
        spent += state.cost_of(work);
        let enough =
            point.assured() >= state.settings.recall.max(0.99) && spent > BUDGET_PER_NODE * state.nodes() as f64;
        if enough || point.cost > 2.0 * state.scan_cost(state.nodes(), 0, k, 1) {
            break;
        }
        open.retain(|&row| recalls[row] < 1.0);
        ef = (ef + 1).max((ef as f64 * RUNG) as usize);
    }
    Ok(Curve { k, queries, points })
}

fn walk(state: &State, trial: &Trial, rows: &[usize], k: usize, ef: usize) -> (Vec<(usize, f64)>, Work) {
    let queries = rows.iter().map(|&row| trial.query(row).to_vec());
    let hidden: Vec<_> = rows.iter().map(|&row| trial.hidden(row)).collect();
    let (mut probes, mut work) =
        (state.geometry().probes_for(queries, state.settings.metric.searching()), Work::default());
    let finder = Finder { state, selection: &Selection::everything(state), k, ef };
    let found = finder.walk(&mut probes, &hidden, usize::MAX, &mut work);
    (
        rows.iter().zip(found).map(|(&row, found)| (row, trial.recall(row, k, &found.unwrap_or_default()))).collect(),
        work,
    )
}

/// The originals are gone, so this disturbs true distances by as much as the measured rounding error does, and counts
/// how many of the ten nearest stay among the ten nearest.
fn storage_recall(state: &State, trial: &Trial, queries: usize, random: &mut impl Rng) -> f64 {
    let (metric, history) = (state.settings.metric, state.history);
    let loss = if metric == Metric::Cosine { history.relative_loss } else { history.absolute_loss };
    let error = (loss / history.added.max(1) as f64 / state.settings.dim as f64).sqrt() as f32;
    let recalls = (0..queries).map(|row| {
        let length = crate::simd::dot(trial.query(row), trial.query(row)).sqrt();
        let mut disturb = |&distance: &f32| {
            let normal = (0..12).map(|_| random.random::<f32>()).sum::<f32>() - 6.0;
            distance + normal * error * if metric == Metric::Ip { length } else { 2.0 * distance.sqrt() }
        };
        let mut disturbed: Vec<(f32, usize)> = trial.truth(row).iter().map(&mut disturb).zip(0..).collect();
        disturbed.sort_by(|a, b| a.0.total_cmp(&b.0));
        disturbed.iter().take(10).filter(|one| one.1 < 10).count() as f64 / 10.0
    });
    recalls.sum::<f64>() / queries as f64
}
