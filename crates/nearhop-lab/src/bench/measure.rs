//! Building indexes, and timing them at each ef.

use nearhop::limits::MAX_EF;
use nearhop::{Effort, Index, Metric, Result, Settings, Stats};
use serde::Serialize;

use crate::{
    Dataset, DefaultSearch, Difficulty, Environment, Measurement, Scaling, Spread, Status, Workload,
    default_search::blends, inspect::links_per_node, run::ensure,
};

/// The automatic sweep goes on until it has this many points and this recall, or the target if that is higher.
const MIN_POINTS: usize = 6;
const ENOUGH_RECALL: f64 = 0.999;

pub struct BenchOptions {
    /// One index is built for each. Their dimension and metric give way to the data's.
    pub builds: Vec<Settings>,
    pub k: usize,
    /// If empty, ef rises until recall is nearly 1.
    pub efs: Vec<usize>,
    /// Timed passes through the queries.
    pub repeats: usize,
}

#[derive(Serialize)]
pub struct Bench {
    pub environment: Environment,
    pub data: String,
    pub n: usize,
    pub dim: usize,
    pub metric: Metric,
    pub queries: usize,
    pub k: usize,
    pub repeats: usize,
    pub difficulty: Difficulty,
    /// The exact scan of the first index.
    pub exact: Measurement,
    pub scan_nanoseconds_per_distance: f64,
    pub builds: Vec<Build>,
    /// With the first index's settings.
    pub scaling: Scaling,
    pub advice: Vec<String>,
}

#[derive(Serialize)]
pub struct Build {
    pub build_seconds: f64,
    pub links_per_node: f64,
    pub bytes_per_vector: f64,
    /// Against the float32 vector alone.
    pub times_raw: f64,
    /// The beam of a typical query at the recall target; `None` if the index chooses to scan.
    pub target_ef: Option<usize>,
    /// A search with no ef given, once its audit has settled.
    pub target: Measurement,
    #[serde(flatten)]
    pub default_search: DefaultSearch,
    pub sweep: Vec<SweepPoint>,
    pub stats: Stats,
}

/// One ef, with its speed-up over the exact scan split in two.
#[derive(Serialize)]
pub struct SweepPoint {
    pub ef: usize,
    #[serde(flatten)]
    pub measured: Measurement,
    /// n over the distances per query.
    pub algorithmic_factor: f64,
    pub nanoseconds_per_distance: f64,
    /// A distance's cost in the graph over its cost in the scan.
    pub constant_factor: f64,
    /// The algorithmic factor over the sweep's median constant factor. With this ef's own constant factor, it would
    /// equal the measured speed-up by definition.
    pub predicted_speed_up: f64,
    pub measured_speed_up: f64,
}

impl Bench {
    /// All but the advice.
    pub(super) fn measure(data: Dataset, options: &BenchOptions, status: Status) -> Result<Self> {
        ensure(!options.builds.is_empty(), "there are no settings to measure")?;
        ensure(options.efs.iter().all(|ef| (1..=MAX_EF).contains(ef)), format!("ef must be from 1 to {MAX_EF}"))?;
        // A bad setting is refused now, not after the builds that come before it.
        options.builds.iter().try_for_each(|settings| data.fit(settings).validate())?;
        let first = &options.builds[0];
        let environment = Environment::capture(first.seed);

        status("Finding the true neighbours");
        let workload = Workload::new(data, options.k, options.repeats)?;
        let data = &workload.data;
        let difficulty = Difficulty::measure(data);

        let build = |settings| {
            status("Building an index");
            workload.build(settings)
        };
        let (index, build_seconds) = build(first)?;
        status("Timing the exact scan");
        let exact = workload.measure(&index, Effort::Exact)?;
        let scan_seconds = exact.timing.seconds();
        let measure = |built| Build::measure(&workload, built, scan_seconds, &options.efs, status);
        let mut builds = vec![measure((index, build_seconds))?];
        for settings in &options.builds[1..] {
            builds.push(measure(build(settings)?)?);
        }

        Ok(Self {
            environment,
            data: data.name.clone(),
            n: data.len(),
            dim: data.dim,
            metric: data.metric,
            queries: data.query_count(),
            k: workload.k,
            repeats: options.repeats,
            difficulty,
            exact,
            scan_nanoseconds_per_distance: scan_seconds * 1e9 / data.len() as f64,
            builds,
            scaling: Scaling::measure(data, first, workload.k, options.repeats, status)?,
            advice: Vec::new(),
        })
    }
}

impl Build {
    fn measure(
        workload: &Workload,
        (index, build_seconds): (Index, f64),
        scan_seconds: f64,
        efs: &[usize],
        status: Status,
    ) -> Result<Self> {
        let stats = index.stats();
        let bytes_per_vector = stats.memory.total() as f64 / stats.vectors as f64;
        let sweep = sweep(workload, &index, efs, status)?;
        status("Timing the recall target");
        let blends = blends(&index.keys(), |keys| index.get(keys), stats.metric, index.settings().seed)?;
        let evaluate = |queries: Option<&[f32]>| index.evaluate(queries, workload.k, Effort::Target);
        let default_search = DefaultSearch::measure(Some(&workload.data.queries), &blends, evaluate)?;
        workload.settle_audit(&index)?;
        Ok(Self {
            build_seconds,
            links_per_node: links_per_node(&stats),
            bytes_per_vector,
            times_raw: bytes_per_vector / (size_of::<f32>() * stats.dim) as f64,
            target_ef: default_search.evaluation.as_ref().and_then(|usual| usual.ef),
            default_search,
            target: workload.measure(&index, Effort::Target)?,
            sweep: split_speed_ups(sweep, stats.vectors as f64, scan_seconds),
            stats,
        })
    }

    pub(super) fn name(&self) -> String {
        format!("m {}, ef_construction {}", self.stats.m, self.stats.ef_construction)
    }

    /// The point with the smallest ef that meets the recall target.
    pub(super) fn first_on_target(&self) -> Option<&SweepPoint> {
        self.sweep.iter().find(|point| point.measured.accuracy.recall >= self.stats.recall)
    }
}

fn sweep(workload: &Workload, index: &Index, given: &[usize], status: Status) -> Result<Vec<(usize, Measurement)>> {
    // A search never runs with an ef below k.
    let mut efs: Vec<usize> = given.iter().map(|&ef| ef.max(workload.k)).collect();
    if given.is_empty() {
        efs.extend(workload.ef_ladder());
    }
    efs.sort_unstable();
    efs.dedup();
    let enough = ENOUGH_RECALL.max(index.settings().recall);
    let mut points = Vec::new();
    for ef in efs {
        status(&format!("Timing ef {ef}"));
        let measured = workload.measure(index, Effort::Ef(ef))?;
        let recall = measured.accuracy.recall;
        points.push((ef, measured));
        if given.is_empty() && points.len() >= MIN_POINTS && recall >= enough {
            break;
        }
    }
    Ok(points)
}

fn split_speed_ups(sweep: Vec<(usize, Measurement)>, n: f64, scan_seconds: f64) -> Vec<SweepPoint> {
    let per_distance = |measured: &Measurement| measured.timing.seconds() / measured.accuracy.distances();
    let constant = |measured: &Measurement| per_distance(measured) / (scan_seconds / n);
    let typical = Spread::over(&sweep, |(_, measured)| constant(measured)).median;
    let split = |(ef, measured): (usize, Measurement)| {
        let algorithmic_factor = n / measured.accuracy.distances();
        SweepPoint {
            ef,
            algorithmic_factor,
            nanoseconds_per_distance: per_distance(&measured) * 1e9,
            constant_factor: constant(&measured),
            predicted_speed_up: algorithmic_factor / typical,
            measured_speed_up: scan_seconds / measured.timing.seconds(),
            measured,
        }
    };
    sweep.into_iter().map(split).collect()
}
