//! From a naive graph to the default engine, one idea at a time, with predictions put to the test.

mod case;
mod findings;
mod graph;
mod report;

pub use case::{Case, CasePoint};
pub use findings::{Finding, Reference};
pub use graph::{Data, Graph};
use nearhop::{Metric, Result, Settings};
use serde::Serialize;

use crate::{Difficulty, Environment, Generator, Scaling, Shape, Spread, Status, ensure};
use case::Trial;
use graph::DIM;

/// Bounds the memory: every seed's indexes are held at once.
const MAX_N: usize = 1_000_000;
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

#[derive(Serialize)]
pub struct CrossoverCase {
    pub data: Data,
    pub graph: Graph,
    pub by_seed: Vec<Scaling>,
}

impl Experiment {
    pub fn run(options: &ExperimentOptions, status: Status) -> Result<Self> {
        ensure((500..=MAX_N).contains(&options.n), "n must be from 500 to 1,000,000")?;
        ensure((1..=100).contains(&options.seeds), "there must be from 1 to 100 seeds")?;
        ensure(options.n * options.seeds <= 3 * MAX_N, "n times the number of seeds must be at most 3,000,000")?;
        let seeds: Vec<u64> = (0..options.seeds as u64).map(|step| options.seed.wrapping_add(step)).collect();
        let environment = Environment::capture(options.seed);

        status("Finding the true neighbours");
        let trials = |data| try_map(&seeds, |&seed| Trial::new(data, seed, options));
        let (uniform, clustered, sorted) = (trials(Data::Uniform)?, trials(Data::Clustered)?, trials(Data::Sorted)?);
        let sigmas = SIGMAS.map(Some).into_iter().chain([None]);
        let contrasts = try_map(sigmas, |sigma| Contrast::measure(sigma, &seeds, options.n))?;

        let mut cases = Case::compare(Data::Uniform, &STEPS, &uniform, status)?;
        cases.extend(Case::compare(Data::Clustered, &STEPS, &clustered, status)?);
        cases.extend(Case::compare(Data::Sorted, &SORTED, &sorted, status)?);
        status("Watching the naive graph make its links");
        let crossing_as_made = clustered.iter().map(Trial::crossing_as_made).collect::<Result<_>>()?;

        let pairs = [Data::Uniform, Data::Clustered].map(|data| [(data, Graph::Naive), (data, Graph::Default)]);
        let crossovers = try_map(pairs.as_flattened(), |&(data, graph)| {
            let by_seed = try_map(&seeds, |&seed| {
                let pool =
                    generator(data, seed)?.dataset(MAX_N.min(CROSSOVER_REACH * options.n), QUERIES, Metric::Cosine)?;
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

impl CrossoverCase {
    /// At the given step of growth, over the seeds that got that far.
    fn speed_up_at(&self, step: usize) -> Spread {
        self.by_seed.iter().filter_map(|scaling| scaling.sizes.get(step)?.speed_up).collect()
    }

    /// Seed by seed.
    fn summary(&self) -> String {
        let each: Vec<_> =
            self.by_seed.iter().filter_map(|scaling| scaling.crossover).map(|at| at.to_string()).collect();
        each.join("; ")
    }
}
