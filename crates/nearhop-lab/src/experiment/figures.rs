//! What the experiment measured.

use nearhop::{Metric, Result};
use serde::Serialize;

use super::case::Case;
use super::graph::{DIM, Data, Graph};
use super::setup::{QUERIES, shape, try_map};
use crate::{Difficulty, Environment, Generator, Scaling, Spread};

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

#[derive(Serialize)]
pub struct Finding {
    pub experiment: &'static str,
    /// With the test that it was put to, where the wording leaves room.
    pub prediction: String,
    pub measured: String,
    /// In each seed.
    pub held: Vec<bool>,
}

/// A figure that was reported for the naive graph written in Python, beside this engine's.
#[derive(Serialize)]
pub struct Reference {
    pub figure: &'static str,
    pub reported: f64,
    pub measured: Spread,
}

impl Experiment {
    pub(super) fn case(&self, data: Data, graph: Graph) -> &Case {
        self.cases.iter().find(|case| (case.data, case.graph) == (data, graph)).expect("a case that `run` measures")
    }
}

impl Contrast {
    pub(super) fn measure(sigma: Option<f64>, seeds: &[u64], n: usize) -> Result<Self> {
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
    pub(super) fn speed_up_at(&self, step: usize) -> Spread {
        self.by_seed.iter().filter_map(|scaling| scaling.sizes.get(step)?.speed_up).collect()
    }

    /// Seed by seed.
    pub(super) fn summary(&self) -> String {
        let each: Vec<_> =
            self.by_seed.iter().filter_map(|scaling| scaling.crossover).map(|at| at.to_string()).collect();
        each.join("; ")
    }
}
