//! One graph on one data set, over all the seeds.

use nearhop::{Effort, Index, Key, Metric, Result};
use serde::Serialize;

use super::graph::{Data, Graph};
use super::setup::{EFS, ExperimentOptions, K, QUERIES, generator, try_map};
use crate::{Measurement, Spread, Status, Workload, inspect::links_per_node, spread::mean};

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

impl Case {
    /// The graphs take turns at each ef, so that a drift in the machine's speed falls on all alike.
    pub(super) fn compare(data: Data, graphs: &[Graph], trials: &[Trial], status: Status) -> Result<Vec<Self>> {
        let mut built = try_map(graphs, |&graph| {
            status(&format!("Building the {} graph on {} data", graph.name(), data.name()));
            Self::build(data, graph, trials)
        })?;
        for ef in EFS {
            status(&format!("Timing ef {ef} on {} data", data.name()));
            for (case, indexes) in &mut built {
                case.sweep.push(CasePoint::new(ef, &search(trials, indexes, Effort::Ef(ef))?));
            }
        }
        Ok(built.into_iter().map(|(case, _)| case).collect())
    }

    /// A case with an empty sweep, and its index for each trial.
    fn build(data: Data, graph: Graph, trials: &[Trial]) -> Result<(Self, Vec<Index>)> {
        let built = try_map(trials, |trial| trial.workload.build(&graph.settings(trial.seed)))?;
        let (indexes, seconds): (Vec<Index>, Vec<f64>) = built.into_iter().unzip();
        let stats: Vec<_> = indexes.iter().map(Index::stats).collect();
        let case = Self {
            data,
            graph,
            build_seconds: seconds.into_iter().collect(),
            links_per_node: Spread::over(&stats, links_per_node),
            crossing: trials.iter().zip(&indexes).map(|(trial, index)| trial.crossing(index)).collect::<Result<_>>()?,
            unreachable: Spread::over(&stats, |stats| stats.unreachable as f64),
            scan_seconds: Spread::over(&search(trials, &indexes, Effort::Exact)?, |seed| seed.timing.seconds()),
            sweep: Vec::new(),
        };
        Ok((case, indexes))
    }

    pub(super) fn at(&self, ef: usize) -> &CasePoint {
        self.sweep.iter().find(|point| point.ef == ef).expect("an ef of the sweep")
    }

    pub(super) fn speed_up_at(&self, ef: usize) -> Spread {
        self.scan_seconds.zip(&self.at(ef).seconds, |scan, graph| scan / graph)
    }
}

fn search(trials: &[Trial], indexes: &[Index], effort: Effort) -> Result<Vec<Measurement>> {
    try_map(trials.iter().zip(indexes), |(trial, index)| trial.workload.measure(index, effort))
}

impl CasePoint {
    fn new(ef: usize, seeds: &[Measurement]) -> Self {
        Self {
            ef,
            recall: Spread::over(seeds, |seed| seed.accuracy.recall),
            distances: Spread::over(seeds, |seed| seed.accuracy.distances()),
            seconds: Spread::over(seeds, |seed| seed.timing.seconds()),
            p95_over_p50: Spread::over(seeds, |seed| seed.timing.p95_seconds / seed.timing.p50_seconds),
        }
    }
}

/// One seed's draw of a data set.
pub(super) struct Trial {
    seed: u64,
    workload: Workload,
    /// Each row's cluster.
    labels: Vec<usize>,
}

impl Trial {
    pub fn new(data: Data, seed: u64, options: &ExperimentOptions) -> Result<Self> {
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
    pub fn crossing_as_made(&self) -> Result<f64> {
        let index = Index::with_settings(Graph::Naive.settings(self.seed))?;
        let made = try_map(0..self.labels.len(), |row| {
            index.add(self.workload.data.row(row))?;
            self.crossings(&index, row)
        })?;
        Ok(mean(made.concat()))
    }
}
