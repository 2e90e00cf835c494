//! The health of an index.

use std::collections::BTreeMap;

use nearhop::stats::Memory;
use nearhop::{Effort, Index, Result, Settings, Stats};
use serde::Serialize;

use crate::{
    DefaultSearch, Describe, Environment, Report, Status,
    default_search::blends,
    report::{Axis, Plot, format::*},
    run::ensure,
};

#[derive(Serialize)]
pub struct Inspection {
    pub environment: Environment,
    pub index: String,
    /// What the check of checksums and invariants found wrong, if anything.
    pub fault: Option<String>,
    pub metadata: BTreeMap<String, String>,
    #[serde(flatten)]
    pub stats: Stats,
    #[serde(flatten)]
    pub default_search: DefaultSearch,
    /// Whether the queries were the index's own vectors, each hidden from its own search.
    pub stored_queries: bool,
}

impl Inspection {
    /// An index that fails its check is not searched.
    pub fn run(name: String, index: &Index, queries: Option<&[f32]>, k: usize, status: Status) -> Result<Self> {
        ensure(k > 0, "k must be at least 1")?;
        let environment = Environment::capture(index.settings().seed);
        status("Checking the index");
        let fault = index.check().err().map(|error| error.to_string());
        let searchable = fault.is_none() && index.len() > usize::from(queries.is_none());
        status("Measuring recall");
        let measure = || {
            let blends = blends(&index.keys(), |keys| index.get(keys), index.metric(), index.settings().seed)?;
            DefaultSearch::measure(queries, &blends, |queries| index.evaluate(queries, k, Effort::Target))
        };
        let mut stats = index.stats();
        count_mapped_vectors(&mut stats, &index.settings());
        Ok(Self {
            environment,
            index: name,
            metadata: index.metadata(),
            stats,
            default_search: searchable.then(measure).transpose()?.unwrap_or_default(),
            stored_queries: queries.is_none(),
            fault,
        })
    }
}

/// Mapped vectors take no memory, but a report is of the index once it is loaded. Returns the bytes that this adds.
pub(crate) fn count_mapped_vectors(stats: &mut Stats, settings: &Settings) -> usize {
    let held = stats.memory.vectors;
    stats.memory.vectors = held.max(Memory::estimate(settings, stats.nodes, stats.m, 0, stats.narrow).vectors);
    stats.memory.vectors - held
}

/// On layer 0.
pub(crate) fn links_per_node(stats: &Stats) -> f64 {
    stats.layers.first().map_or(0.0, |layer| layer.mean_links)
}

impl Describe for Inspection {
    fn describe(&self) -> Report {
        let mut report = self.environment.report(format!("Index {}", self.index));
        let verdict = self.fault.as_ref().map_or("ok".to_owned(), |fault| format!("FAILED: {fault}"));
        let stats = &self.stats;
        report.facts([
            ("Vectors", format!("{} ({} distinct)", count(stats.vectors), count(stats.nodes))),
            ("Dimension", count(stats.dim)),
            ("Metric", stats.metric.to_string()),
            ("Storage", stats.storage.to_string()),
            ("m", count(stats.m)),
            ("ef_construction", count(stats.ef_construction)),
            ("Recall target", stats.recall.to_string()),
            ("Integrity", verdict),
        ]);
        if !self.metadata.is_empty() {
            report.heading("Metadata");
            report.facts(self.metadata.clone());
        }
        if stats.vectors > 0 {
            describe_graph(stats, &mut report);
            describe_codes(stats, &mut report);
            report.heading("Memory");
            describe_memory(&stats.memory, stats.vectors, stats.dim, &mut report);
            describe_calibration(stats, &mut report);
        }
        self.default_search.describe(self.stored_queries, &mut report);
        report
    }
}

fn describe_graph(stats: &Stats, report: &mut Report) {
    report.heading("Graph");
    report.facts([("Unreachable nodes", count(stats.unreachable)), ("Components", count(stats.components))]);
    let rows = stats.layers.iter().enumerate();
    let rows =
        rows.map(|(at, layer)| [count(at), count(layer.nodes), number(layer.expected), number(layer.mean_links)]);
    report.table(["layer", "nodes", "expected", "links per node"], rows);
    report.degrees("Nodes by their number of links on layer 0", &stats.degrees);
}

fn describe_codes(stats: &Stats, report: &mut Report) {
    report.heading("Codes");
    match &stats.codes {
        None => report.text("None: searches compare the stored vectors themselves."),
        Some(codes) => report.facts([
            ("Size", format!("{} bytes, for {} dimensions", codes.bytes, codes.dims)),
            ("Variance kept", percent(codes.variance_kept)),
            ("Error", format!("{} of the gap between near neighbours", percent(codes.error))),
        ]),
    }
    if let Some(loss) = &stats.storage_loss {
        let ceiling = loss.recall.map(|kept| format!(", and leaves exact search a recall of {}", recall(kept)));
        report.text(format!(
            "Storage as {} moves a vector by {}% of its length{}.",
            stats.storage,
            number(100.0 * loss.relative_error),
            ceiling.unwrap_or_default()
        ));
    }
}

pub(crate) fn describe_memory(memory: &Memory, n: usize, dim: usize, report: &mut Report) {
    let parts = [("vectors", memory.vectors), ("codes", memory.codes), ("links", memory.links), ("keys", memory.keys)];
    let attributes = (memory.attributes > 0).then_some(("attributes", memory.attributes));
    let rows = parts.into_iter().chain(attributes).chain([("total", memory.total())]);
    report.table(MEMORY_HEADER, rows.map(|(part, size)| memory_row(part, size as f64, n, dim)));
}

pub(crate) const MEMORY_HEADER: [&str; 4] = ["", "size", "bytes per vector", "against raw"];

pub(crate) fn memory_row(name: &str, size: f64, n: usize, dim: usize) -> [String; 4] {
    let each = size / n as f64;
    [name.to_owned(), bytes(size), number(each), format!("{:.2}x", each / (size_of::<f32>() * dim) as f64)]
}

fn describe_calibration(stats: &Stats, report: &mut Report) {
    report.heading("Recall curve");
    let mut efs: Vec<usize> = stats.curves.iter().flat_map(|curve| &curve.points).map(|point| point.ef).collect();
    efs.sort_unstable();
    efs.dedup();
    if efs.is_empty() {
        return report.text("None: searches scan, and are exact.");
    }
    let source = if stats.tuned { "queries that it was tuned on" } else { "own vectors" };
    report.text(format!("The audit starts from these recalls of fixed beams, measured on the index's {source}."));
    let names = stats.curves.iter().map(|curve| format!("k = {}", curve.k));
    let rows = efs.into_iter().map(|ef| {
        let cells = stats.curves.iter().map(|curve| curve.points.iter().find(|point| point.ef == ef));
        let cells = cells.map(|point| optional(point, |point| recall(point.recall)));
        std::iter::once(count(ef)).chain(cells).collect::<Vec<_>>()
    });
    report.table(std::iter::once("ef".to_owned()).chain(names.clone()), rows);
    let plot = Plot::new("Recall against ef", Axis::log("ef"), Axis::RECALL).level("target", stats.recall);
    report.plots([stats.curves.iter().zip(names).fold(plot, |plot, (curve, name)| {
        plot.line(name, curve.points.iter().map(|point| (point.ef as f64, point.recall)))
    })]);
}
