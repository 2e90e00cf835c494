//! The data, graphs and beams that are compared.

use nearhop::Result;

use super::graph::{DIM, Data, Graph};
use crate::{Generator, Shape};

pub(super) const QUERIES: usize = 200;
pub(super) const K: usize = 10;
pub(super) const CLUSTERS: usize = 100;
pub(super) const SIGMA: f64 = 0.05;
pub(super) const SIGMAS: [f64; 6] = [0.01, 0.025, SIGMA, 0.1, 0.25, 0.5];
pub(super) const EFS: [usize; 10] = [10, 16, 24, 32, 48, 64, 96, 128, 192, 256];
pub(super) const CROSSOVER_RECALL: f64 = 0.95;
/// The search for a crossover gives up at this multiple of n.
pub(super) const CROSSOVER_REACH: usize = 16;
pub(super) const STEPS: [Graph; 5] = [Graph::Naive, Graph::Diverse, Graph::Layered, Graph::Rounds, Graph::Default];
pub(super) const SORTED: [Graph; 4] = [Graph::Naive, Graph::Layered, Graph::Coded, Graph::Default];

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

pub(super) fn try_map<T, U>(items: impl IntoIterator<Item = T>, map: impl FnMut(T) -> Result<U>) -> Result<Vec<U>> {
    items.into_iter().map(map).collect()
}

pub(super) fn shape(sigma: Option<f64>) -> Shape {
    sigma.map_or(Shape::Uniform, |sigma| Shape::Clustered { clusters: CLUSTERS, sigma })
}

pub(super) fn generator(data: Data, seed: u64) -> Result<Generator> {
    Generator::new(shape((data != Data::Uniform).then_some(SIGMA)), DIM, seed)
}
