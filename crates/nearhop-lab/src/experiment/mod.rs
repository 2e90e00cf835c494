//! From a naive graph to the default engine, one idea at a time, with predictions put to the test.

mod findings;
mod graph;
mod report;

pub use findings::{Finding, Reference};
pub use graph::{Data, Graph};
use nearhop::{Effort, Index, Key, Metric, Result, Settings};
use serde::Serialize;

use crate::{Difficulty, Environment, Generator, Scaling, Shape, Spread, Status, Workload, ensure, spread::mean};
use graph::DIM;

const QUERIES: usize = 200;
const K: usize = 10;
const CLUSTERS: usize = 100;
const SIGMA: f64 = 0.05;
const SIGMAS: [f64; 6] = [0.01, 0.025, SIGMA, 0.1, 0.25, 0.5];
const EFS: [usize; 10] = [10, 16, 24, 32, 48, 64, 96, 128, 192, 256];
const CROSSOVER_RECALL: f64 = 0.95;
/// The search for a crossover gives up at this multiple of n.
const CROSSOVER_REACH: usize = 16;
const STEPS: [Graph; 5] = [Graph::Naive, Graph::Diverse, Graph::Layered, Graph::Rounds, Graph::Default];
const SORTED: [Graph; 4] = [Graph::Naive, Graph::Layered, Graph::Coded, Graph::Default];

pub struct ExperimentOptions {
    pub n: usize,
    /// The first seed; the others follow it.
    pub seed: u64,
    pub seeds: usize,
    /// Timed passes through the queries.
    pub repeats: usize,
}

impl ExperimentOptions {
    /// The size for which the predictions were made.
    pub const N: usize = 10_000;
}

/// Every [`Spread`] here is over the seeds, in their order.
#[derive(Serialize)]
pub struct Experiment {
    pub environment: Environment,
    pub n: usize,
    pub seeds: Vec<u64>,
    pub findings: Vec<Finding>,
    /// Empty unless n is the size that they were measured at.
    pub references: Vec<Reference>,
    pub contrasts: Vec<Contrast>,
    pub cases: Vec<Case>,
    /// The share of the naive graph's links that cross clusters at the moment they are made.
    pub crossing_as_made: Spread,
    pub crossovers: Vec<CrossoverCase>,
}

#[derive(Serialize)]
pub struct Contrast {
    /// `None` for uniform data.
    pub sigma: Option<f64>,
    pub relative_contrast: Spread,
    pub intrinsic_dimension: Spread,
}

/// One graph on one data set.
#[derive(Serialize)]
pub struct Case {
    pub data: Data,
    pub graph: Graph,
    pub build_seconds: Spread,
    pub links_per_node: Spread,
    /// The share of links on layer 0 that cross clusters.
    pub crossing: Spread,
    pub unreachable: Spread,
    pub scan_seconds: Spread,
    pub sweep: Vec<CasePoint>,
}

#[derive(Serialize)]
pub struct CasePoint {
    pub ef: usize,
    pub recall: Spread,
    pub distances: Spread,
    pub seconds: Spread,
    pub p95_over_p50: Spread,
}

#[derive(Serialize)]
pub struct CrossoverCase {
    pub data: Data,
    pub graph: Graph,
    pub by_seed: Vec<Scaling>,
}

impl Experiment {
    pub fn run(options: &ExperimentOptions, status: Status) -> Result<Self> {
        ensure((500..=1_000_000).contains(&options.n), "n must be from 500 to 1,000,000")?;
        ensure((1..=100).contains(&options.seeds), "there must be from 1 to 100 seeds")?;
        let seeds: Vec<u64> = (0..options.seeds as u64).map(|step| options.seed.wrapping_add(step)).collect();
        let environment = Environment::capture(options.seed);

        status("Finding the true neighbours");
        let trials = |data| try_map(&seeds, |&seed| Trial::new(data, seed, options));
        let (uniform, clustered, sorted) = (trials(Data::Uniform)?, trials(Data::Clustered)?, trials(Data::Sorted)?);
        let sigmas = SIGMAS.map(Some).into_iter().chain([None]);
        let contrasts = try_map(sigmas, |sigma| Contrast::measure(sigma, &seeds, options.n))?;

        let mut cases = Vec::new();
        for (data, trials, graphs) in [
            (Data::Uniform, &uniform, &STEPS[..]),
            (Data::Clustered, &clustered, &STEPS),
            (Data::Sorted, &sorted, &SORTED),
        ] {
            for &graph in graphs {
                status(&format!("Measuring the {} graph on {} data", graph.name(), data.name()));
                cases.push(Case::measure(data, graph, trials)?);
            }
        }
        status("Watching the naive graph make its links");
        let crossing_as_made = clustered.iter().map(Trial::crossing_as_made).collect::<Result<_>>()?;

        let pairs = [Data::Uniform, Data::Clustered].map(|data| [(data, Graph::Naive), (data, Graph::Default)]);
        let crossovers = try_map(pairs.as_flattened(), |&(data, graph)| {
            let by_seed = try_map(&seeds, |&seed| {
                let pool = generator(data, seed)?.dataset(CROSSOVER_REACH * options.n, QUERIES, Metric::Cosine)?;
                let settings = Settings { recall: CROSSOVER_RECALL, ..graph.settings(seed) };
                Scaling::measure(&pool, &settings, K, options.repeats, status)
            })?;
            Ok(CrossoverCase { data, graph, by_seed })
        })?;

        let (findings, references) = (Vec::new(), Vec::new());
        let n = options.n;
        let mut experiment =
            Self { environment, n, seeds, findings, references, contrasts, cases, crossing_as_made, crossovers };
        experiment.findings = findings::judge(&experiment);
        if n == ExperimentOptions::N {
            experiment.references = findings::references(&experiment);
        }
        Ok(experiment)
    }

    fn case(&self, data: Data, graph: Graph) -> &Case {
        self.cases.iter().find(|case| (case.data, case.graph) == (data, graph)).expect("a case that `run` measures")
    }
}

fn try_map<T, U>(items: impl IntoIterator<Item = T>, map: impl FnMut(T) -> Result<U>) -> Result<Vec<U>> {
    items.into_iter().map(map).collect()
}

fn shape(sigma: Option<f64>) -> Shape {
    sigma.map_or(Shape::Uniform, |sigma| Shape::Clustered { clusters: CLUSTERS, sigma })
}

fn generator(data: Data, seed: u64) -> Result<Generator> {
    Generator::new(shape((data != Data::Uniform).then_some(SIGMA)), DIM, seed)
}

impl Contrast {
    fn measure(sigma: Option<f64>, seeds: &[u64], n: usize) -> Result<Self> {
        let each = try_map(seeds, |&seed| {
            Ok(Difficulty::measure(&Generator::new(shape(sigma), DIM, seed)?.dataset(n, QUERIES, Metric::Cosine)?))
        })?;
        Ok(Self {
            sigma,
            relative_contrast: Spread::over(&each, |difficulty| difficulty.relative_contrast),
            intrinsic_dimension: Spread::over(&each, |difficulty| difficulty.intrinsic_dimension),
        })
    }
}

/// One seed's draw of a data set.
struct Trial {
    seed: u64,
    workload: Workload,
    /// Each row's cluster.
    labels: Vec<usize>,
}

impl Trial {
    fn new(data: Data, seed: u64, options: &ExperimentOptions) -> Result<Self> {
        let generator = generator(data, seed)?;
        let mut vectors = generator.dataset(options.n, QUERIES, Metric::Cosine)?;
        let mut labels = generator.labels(options.n);
        if data == Data::Sorted {
            let mut order: Vec<usize> = (0..options.n).collect();
            order.sort_by_key(|&row| labels[row]);
            vectors = vectors.select(&order);
            labels.sort_unstable();
        }
        Ok(Self { seed, workload: Workload::new(vectors, K, options.repeats)?, labels })
    }

    /// For each of a row's links as they stand, 1 if it leads to another cluster and 0 if not.
    fn crossings(&self, index: &Index, row: usize) -> Result<Vec<f64>> {
        let links = index.links(&Key::Int(row as u64))?;
        let crosses = |other: u64| f64::from(self.labels[other as usize] != self.labels[row]);
        Ok(links.iter().filter_map(Key::as_int).map(crosses).collect())
    }

    fn crossing(&self, index: &Index) -> Result<f64> {
        Ok(mean(try_map(0..self.labels.len(), |row| self.crossings(index, row))?.concat()))
    }

    /// Reads each node's links straight after its insertion, before any pruning can touch them.
    fn crossing_as_made(&self) -> Result<f64> {
        let index = Index::with_settings(Graph::Naive.settings(self.seed))?;
        let made = try_map(0..self.labels.len(), |row| {
            index.add(self.workload.data.row(row))?;
            self.crossings(&index, row)
        })?;
        Ok(mean(made.concat()))
    }
}

impl Case {
    fn measure(data: Data, graph: Graph, trials: &[Trial]) -> Result<Self> {
        let built = try_map(trials, |trial| trial.workload.build(&graph.settings(trial.seed)))?;
        let indexes = || trials.iter().zip(built.iter().map(|(index, _)| index));
        let search = |effort| try_map(indexes(), |(trial, index)| trial.workload.measure(index, effort));
        let sweep = try_map(EFS, |ef| {
            let each = search(Effort::Ef(ef))?;
            Ok(CasePoint {
                ef,
                recall: Spread::over(&each, |seed| seed.accuracy.recall),
                distances: Spread::over(&each, |seed| seed.accuracy.distances()),
                seconds: Spread::over(&each, |seed| seed.timing.seconds()),
                p95_over_p50: Spread::over(&each, |seed| seed.timing.p95_seconds / seed.timing.p50_seconds),
            })
        })?;
        let stats: Vec<_> = indexes().map(|(_, index)| index.stats()).collect();
        Ok(Self {
            data,
            graph,
            build_seconds: Spread::over(&built, |&(_, seconds)| seconds),
            links_per_node: Spread::over(&stats, crate::inspect::links_per_node),
            crossing: indexes().map(|(trial, index)| trial.crossing(index)).collect::<Result<_>>()?,
            unreachable: Spread::over(&stats, |stats| stats.unreachable as f64),
            scan_seconds: Spread::over(&search(Effort::Exact)?, |seed| seed.timing.seconds()),
            sweep,
        })
    }

    fn at(&self, ef: usize) -> &CasePoint {
        self.sweep.iter().find(|point| point.ef == ef).expect("an ef of the sweep")
    }

    fn speed_up_at(&self, ef: usize) -> Spread {
        self.scan_seconds.zip(&self.at(ef).seconds, |scan, graph| scan / graph)
    }
}

impl CrossoverCase {
    /// Seed by seed.
    fn summary(&self) -> String {
        let each: Vec<_> =
            self.by_seed.iter().filter_map(|scaling| scaling.crossover).map(|at| at.to_string()).collect();
        each.join("; ")
    }
}
