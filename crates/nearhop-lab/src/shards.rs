//! The health of a folder of shards.

use nearhop::stats::ShardStats;
use nearhop::{Effort, Result, ShardedIndex};
use serde::Serialize;

use crate::{
    DefaultSearch, Describe, Environment, Report, Status,
    default_search::blends,
    inspect::{count_mapped_vectors, describe_memory, links_per_node},
    report::format::*,
    run::ensure,
};

/// The recall targets for which the shards that a query visits are shown.
const TARGETS: [f64; 3] = [0.9, 0.95, 0.99];

/// As [`Inspection`](crate::Inspection), for a whole folder.
#[derive(Serialize)]
pub struct ShardInspection {
    pub environment: Environment,
    pub index: String,
    pub fault: Option<String>,
    #[serde(flatten)]
    pub stats: ShardStats,
    /// Recall targets, each with the mean number of shards that a query visits for it.
    pub visits: Vec<(f64, f64)>,
    #[serde(flatten)]
    pub default_search: DefaultSearch,
    /// Whether the queries were the index's own vectors.
    pub stored_queries: bool,
}

impl ShardInspection {
    pub fn run(name: String, index: &ShardedIndex, queries: Option<&[f32]>, k: usize, status: Status) -> Result<Self> {
        ensure(k > 0, "k must be at least 1")?;
        let manifest = index.manifest();
        let stored_queries = queries.is_none();
        let mut stats = index.stats();
        for shard in &mut stats.shards {
            stats.memory.vectors += count_mapped_vectors(shard, manifest.settings());
        }
        status("Checking the shards");
        let fault = index.check().err().map(|error| error.to_string());
        status("Measuring recall");
        let measured = fault.is_none() && index.len() > usize::from(stored_queries);
        let measure = || {
            let blends = blends(&index.keys(), |keys| index.get(keys), stats.metric, manifest.settings().seed)?;
            DefaultSearch::measure(queries, &blends, |queries| index.evaluate(queries, k, Effort::Target))
        };
        Ok(Self {
            environment: Environment::capture(manifest.settings().seed),
            index: name,
            visits: TARGETS.map(|target| (target, manifest.mean_visits(k, target))).into(),
            default_search: measured.then(measure).transpose()?.unwrap_or_default(),
            fault,
            stats,
            stored_queries,
        })
    }
}

impl Describe for ShardInspection {
    fn describe(&self) -> Report {
        let stats = &self.stats;
        let mut report = self.environment.report(format!("Sharded index {}", self.index));
        let visits = self.visits.iter().map(|&(target, shards)| format!("{shards:.1} for recall {target}"));
        report.facts([
            ("Vectors", count(stats.vectors)),
            ("Dimension", count(stats.dim)),
            ("Metric", stats.metric.to_string()),
            ("Storage", stats.storage.to_string()),
            ("Shards", format!("{}, by {}", count(stats.shards.len()), stats.partition)),
            ("Visited per query", visits.collect::<Vec<_>>().join(", ")),
            ("Recall target", stats.recall.to_string()),
            ("Integrity", self.fault.as_ref().map_or("ok".to_owned(), |fault| format!("FAILED: {fault}"))),
        ]);
        report.heading("Shards");
        let rows = stats.shards.iter().enumerate().map(|(at, shard)| {
            let links = number(links_per_node(shard));
            let memory = bytes(shard.memory.total() as f64);
            [count(at), count(shard.vectors), count(shard.m), links, count(shard.unreachable), memory]
        });
        report.table(["shard", "vectors", "m", "links per node", "unreachable", "memory"], rows);
        if stats.vectors > 0 {
            report.heading("Memory");
            describe_memory(&stats.memory, stats.vectors, stats.dim, &mut report);
        }
        self.default_search.describe(self.stored_queries, &mut report);
        report
    }
}
