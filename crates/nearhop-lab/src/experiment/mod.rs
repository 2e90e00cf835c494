//! From a naive graph to the default engine, one idea at a time, with predictions put to the test.

mod case;
mod figures;
mod findings;
mod graph;
mod report;
mod setup;

use case::Trial;
pub use case::{Case, CasePoint};
pub use figures::{Contrast, CrossoverCase, Experiment, Finding, Reference};
pub use graph::{Data, Graph};
use nearhop::{Metric, Result, Settings};
pub use setup::ExperimentOptions;
use setup::{CROSSOVER_REACH, CROSSOVER_RECALL, K, QUERIES, SIGMAS, SORTED, STEPS, generator, try_map};

use crate::{Environment, Scaling, Status, run::ensure};

/// Bounds the memory: every seed's indexes are held at once.
const MAX_N: usize = 1_000_000;
impl Experiment {
    pub fn run(options: &ExperimentOptions, status: Status) -> Result<Self> {
        ensure((500..=MAX_N).contains(&options.n), "n must be from 500 to 1,000,000")?;
        ensure((1..=100).contains(&options.seeds), "there must be from 1 to 100 seeds")?;
        ensure(options.n * options.seeds <= 3 * MAX_N, "n times the number of seeds must be at most 3,000,000")?;
        let seeds: Vec<u64> = (0..options.seeds as u64).map(|step| options.seed.wrapping_add(step)).collect();
        let environment = Environment::capture(options.seed);

        status("Finding the true neighbours");
        let trials = |data| try_map(&seeds, |&seed| Trial::new(data, seed, options));
        let uniform = trials(Data::Uniform)?;
        let clustered = trials(Data::Clustered)?;
        let sorted = trials(Data::Sorted)?;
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

        let findings = Vec::new();
        let references = Vec::new();
        let n = options.n;
        let mut experiment =
            Self { environment, n, seeds, findings, references, contrasts, cases, crossing_as_made, crossovers };
        experiment.findings = findings::judge(&experiment);
        if n == ExperimentOptions::N {
            experiment.references = findings::references(&experiment);
        }
        Ok(experiment)
    }
}
