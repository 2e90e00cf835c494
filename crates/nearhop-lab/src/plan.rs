//! Memory, shards, build time and speed for an index that does not exist yet.

use nearhop::limits::MAX_VECTORS;
use nearhop::stats::Memory;
use nearhop::{Index, Result, Settings, Stats, Storage};
use serde::Serialize;

use crate::{
    Dataset, Describe, Environment, Report, SizePoint, Status, Workload,
    inspect::{MEMORY_HEADER, describe_memory, memory_row},
    report::{Axis, Plot, format::*},
    run::ensure,
    scaling::interpolate,
};

/// Keeps every byte count within 64 bits.
const MAX_PLANNED: usize = 1_000_000_000_000;
/// The sample is measured whole, and cut down by these factors.
const SAMPLE_DIVISORS: [usize; 3] = [16, 4, 1];
/// A smaller sample says little about a large index.
const MIN_SAMPLE: usize = 4000;
const REPEATS: usize = 3;

pub struct PlanOptions {
    pub n: usize,
    pub settings: Settings,
    /// For each vector.
    pub attribute_bytes: usize,
    /// Bytes of memory for each shard.
    pub ram: Option<u64>,
    /// The k for which speed is estimated.
    pub k: usize,
}

#[derive(Serialize)]
pub struct Plan {
    pub environment: Environment,
    pub n: usize,
    pub dim: usize,
    pub m: usize,
    pub code_bytes: usize,
    pub ram: Option<u64>,
    /// For the storage asked for.
    #[serde(flatten)]
    pub footprint: Footprint,
    pub other_storages: Vec<Footprint>,
    /// HNSW over float32 vectors, as the paper lays it out.
    pub textbook_bytes: f64,
    pub estimate: Option<Estimate>,
}

#[derive(Serialize)]
pub struct Footprint {
    pub storage: Storage,
    pub memory: Memory,
    pub total_bytes: usize,
    /// `None` if not even one vector fits.
    pub shards: Option<usize>,
}

/// Extrapolated from a sample, for one shard.
#[derive(Serialize)]
pub struct Estimate {
    pub sample: String,
    pub k: usize,
    pub recall: f64,
    pub measured: Vec<SizePoint>,
    pub n: usize,
    pub build_seconds: f64,
    /// One query at a time on one thread.
    pub queries_per_second: f64,
}

impl Plan {
    /// A sample sets the dimension and metric, decides the codes and an automatic m, and adds an [`Estimate`].
    pub fn run(options: &PlanOptions, sample: Option<&Dataset>, status: Status) -> Result<Self> {
        let &PlanOptions { n, ram, k, .. } = options;
        ensure((1..=MAX_PLANNED).contains(&n), format!("n must be from 1 to {}", count(MAX_PLANNED)))?;
        let settings = sample.map_or(options.settings.clone(), |sample| sample.fit(&options.settings));
        let default_m = Index::with_settings(settings.clone())?.m();
        let environment = Environment::capture(settings.seed);

        let trial = sample.map(|sample| try_sample(sample, &settings, k, status)).transpose()?;
        let (m, code_bytes) = match &trial {
            Some((_, stats)) => (stats.m, stats.codes.as_ref().map_or(0, |codes| codes.bytes)),
            None => (default_m, typical_code_bytes(settings.dim)),
        };
        let narrow = trial.as_ref().is_some_and(|(_, stats)| stats.narrow);
        let footprint =
            |storage| Footprint::new(&Settings { storage, ..settings.clone() }, m, code_bytes, narrow, options);
        let others = [Storage::F32, Storage::F16, Storage::I8].into_iter().filter(|&other| other != settings.storage);
        let chosen = footprint(settings.storage);
        let Some(shards) = chosen.shards else {
            return Err(nearhop::Error::Invalid("that much memory does not hold even one vector".to_owned()));
        };
        let estimate = sample.zip(trial).map(|(sample, (measured, _))| {
            let n = n.div_ceil(shards);
            let (build_seconds, query_seconds) = extrapolate(&measured, n);
            let sample = sample.name.clone();
            let recall = settings.recall;
            Estimate { sample, k, recall, measured, n, build_seconds, queries_per_second: query_seconds.recip() }
        });
        Ok(Self {
            environment,
            n,
            dim: settings.dim,
            m,
            code_bytes,
            ram,
            footprint: chosen,
            other_storages: others.map(footprint).collect(),
            textbook_bytes: n as f64 * textbook_bytes_per_vector(settings.dim, m),
            estimate,
        })
    }
}

/// What the index chooses for most real data: no codes for short vectors, one cache line for a hundred or so
/// dimensions, and two beyond.
fn typical_code_bytes(dim: usize) -> usize {
    match dim {
        ..=16 => 0,
        17..=128 => 64,
        _ => 128,
    }
}

/// The vector, 2m links on layer 0, m on each of the 1/(m - 1) layers above, and about 20 bytes of bookkeeping.
fn textbook_bytes_per_vector(dim: usize, m: usize) -> f64 {
    let dim = dim as f64;
    let m = m as f64;
    4.0 * dim + 8.0 * m + 4.0 * m / (m - 1.0) + 20.0
}

impl Footprint {
    fn new(settings: &Settings, m: usize, code_bytes: usize, narrow: bool, options: &PlanOptions) -> Self {
        let &PlanOptions { n, ram, attribute_bytes, .. } = options;
        let estimate = |n: usize| {
            let mut memory = Memory::estimate(settings, n, m, code_bytes, narrow);
            memory.attributes = n.saturating_mul(attribute_bytes);
            memory
        };
        let fits = |n| ram.is_none_or(|ram| estimate(n).total() as u64 <= ram);
        // The most vectors that fit, found bit by bit from the top.
        let grow = |held: usize, bit: u32| {
            Some(held | 1 << bit).filter(|&more| more <= MAX_VECTORS && fits(more)).unwrap_or(held)
        };
        let capacity = (0..=MAX_VECTORS.ilog2()).rev().fold(0, grow);
        let memory = estimate(n);
        let shards = (capacity > 0).then(|| n.div_ceil(capacity));
        Self { storage: settings.storage, total_bytes: memory.total(), memory, shards }
    }
}

/// The sample's timings at growing sizes, and the index on all of it.
fn try_sample(sample: &Dataset, settings: &Settings, k: usize, status: Status) -> Result<(Vec<SizePoint>, Stats)> {
    let problem = format!("the sample needs {} vectors besides those held out as queries", count(MIN_SAMPLE));
    ensure(sample.len() >= MIN_SAMPLE, problem)?;
    let mut measured = Vec::new();
    let mut largest = Index::with_settings(settings.clone())?;
    for n in SAMPLE_DIVISORS.map(|divisor| sample.len() / divisor) {
        status(&format!("Measuring an index of {} vectors", count(n)));
        let (point, index) =
            SizePoint::measure(&Workload::new(sample.sample(n, settings.seed), k, REPEATS)?, settings)?;
        measured.push(point);
        largest = index;
    }
    Ok((measured, largest.stats()))
}

/// The seconds to build `n` vectors, and to answer a query.
///
/// A build grows as n log n. A query's time follows the power of n that it followed in the sample, held between no
/// growth and a scan's; and the index scans if that is quicker.
fn extrapolate(measured: &[SizePoint], n: usize) -> (f64, f64) {
    let [first, .., last] = measured else { return (f64::NAN, f64::NAN) };
    let n = n as f64;
    let sampled = last.n as f64;
    let build = last.build_seconds * (n * n.ln_1p()) / (sampled * sampled.ln_1p());
    let scan = last.scan_seconds * n / sampled;
    let place = |point: &SizePoint| Some(((point.n as f64).ln(), point.graph_seconds?));
    let graph = place(first).zip(place(last)).map(|((small, seconds), large)| {
        let seconds = seconds.max(large.1 * first.n as f64 / sampled).min(large.1);
        interpolate((small, seconds), large, n.ln())
    });
    (build, graph.map_or(scan, |graph| graph.min(scan)))
}

impl Describe for Plan {
    fn describe(&self) -> Report {
        let &Self { n, dim, m, code_bytes, .. } = self;
        let mut report = self.environment.report(format!("Plan for {} vectors of {dim} dimensions", count(n)));
        report.heading(format!("Memory as {}, with m {m} and codes of {code_bytes} bytes", self.footprint.storage));
        describe_memory(&self.footprint.memory, n, dim, &mut report);
        report.text(match self.estimate {
            Some(_) => "An index on the sample has these codes and this m. String keys need more room than integers.",
            None => {
                "The codes, and m unless you set it, depend on the data: give a sample to learn them, and for \
                 estimates of build time and speed. String keys need more room than integers."
            }
        });

        report.heading("Alternatives");
        let footprints = || std::iter::once(&self.footprint).chain(&self.other_storages);
        let rows =
            footprints().map(|each| memory_row(&format!("nearhop, {}", each.storage), each.total_bytes as f64, n, dim));
        report.table(MEMORY_HEADER, rows.chain([memory_row("textbook HNSW, f32", self.textbook_bytes, n, dim)]));

        if self.ram.is_some() || n > MAX_VECTORS {
            report.heading(
                self.ram.map_or("Shards".to_owned(), |ram| format!("Shards of at most {}", bytes(ram as f64))),
            );
            let rows = footprints().map(|each| {
                let vectors = optional(each.shards, |shards| count(n.div_ceil(shards)));
                [each.storage.to_string(), optional(each.shards, count), vectors]
            });
            report.table(["storage", "shards", "vectors in each"], rows);
        }
        if let Some(estimate) = &self.estimate {
            estimate.describe(&mut report);
        }
        report
    }
}

impl Estimate {
    fn describe(&self, report: &mut Report) {
        report.heading(format!("Estimates for one index of {} vectors", count(self.n)));
        let speed = format!(
            "about {}, one at a time on one thread, at recall {} and k = {}",
            rough(self.queries_per_second),
            self.recall,
            self.k
        );
        report.facts([
            ("Estimated build time", format!("about {}", duration_as(self.build_seconds, rough))),
            ("Estimated queries/s", speed),
        ]);
        report.text(format!(
            "These are extrapolated from the timings below, on samples of {}. They get rougher with distance, above \
             all once the index outgrows the CPU's caches.",
            self.sample
        ));
        let speed = |point: &SizePoint| point.graph_seconds.map_or(f64::NAN, f64::recip);
        let rows = self.measured.iter().map(|point| {
            [count(point.n), duration(point.build_seconds), whole(speed(point)), whole(point.scan_seconds.recip())]
        });
        report.table(["vectors", "build time", "graph queries/s", "scan queries/s"], rows);
        report.plots([Plot::new("Speed against size", Axis::log("vectors"), Axis::log("queries/s"))
            .line("measured", self.measured.iter().map(|point| (point.n as f64, speed(point))))
            .line("estimated", [(self.n as f64, self.queries_per_second)])]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_textbook_figures() {
        assert_eq!([(768, 16), (128, 32)].map(|(dim, m)| textbook_bytes_per_vector(dim, m).round()), [3224.0, 792.0]);
    }

    #[test]
    fn a_query_follows_the_samples_power_law_within_bounds() {
        let query_seconds = |small: Option<f64>, large: Option<f64>| {
            let point = |n, graph_seconds| SizePoint {
                n,
                build_seconds: 1.0,
                scan_seconds: 50.0,
                graph_seconds,
                speed_up: None,
            };
            extrapolate(&[point(1000, small), point(10_000, large)], 1_000_000).1.round()
        };
        assert_eq!(query_seconds(Some(1.0), Some(2.0)), 8.0);
        assert_eq!(query_seconds(Some(3.0), Some(2.0)), 2.0);
        assert_eq!(query_seconds(Some(0.01), Some(2.0)), 200.0);
        assert_eq!(query_seconds(Some(1.0), None), 5000.0);
    }
}
