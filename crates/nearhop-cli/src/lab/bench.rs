use std::path::{Path, PathBuf};

use anyhow::Result;
use nearhop::{Metric, Settings};
use nearhop_lab::{BenchOptions, Dataset};

use super::{
    generate::{Kind, ShapeArgs},
    input,
    output::{OutputArgs, status_line},
    parse::positive,
};
use crate::args::{InputArgs, SettingsArgs};

const GENERATED_N: usize = 100_000;

#[derive(clap::Args)]
pub struct Bench {
    /// A file of vectors [default: generated data]
    input: Option<PathBuf>,
    /// A file of queries [default: a benchmark file's own, or rows held out of INPUT]
    #[arg(long, value_name = "FILE", requires = "input")]
    queries: Option<PathBuf>,
    /// Use at most this many queries
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = positive())]
    query_count: usize,
    /// Use a random sample of this many vectors [default: all of INPUT, or 100000 generated]
    #[arg(long, value_parser = positive())]
    n: Option<usize>,
    /// Neighbours per query
    #[arg(short, default_value_t = 10, value_parser = positive())]
    k: usize,
    /// The efs to measure [default: rising until recall is nearly 1]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = positive())]
    ef: Vec<usize>,
    /// Build an index for each of these values of m
    #[arg(long, value_name = "N,...", value_delimiter = ',', conflicts_with = "m")]
    sweep_m: Vec<usize>,
    /// Build an index for each of these values of ef_construction
    #[arg(long, value_name = "N,...", value_delimiter = ',', conflicts_with = "ef_construction")]
    sweep_ef_construction: Vec<usize>,
    /// Timed passes through the queries
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = positive())]
    repeats: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    reading: InputArgs,
    /// The kind of data to generate
    #[arg(long, default_value = "embedding", conflicts_with = "input", help_heading = "Generated data")]
    data: Kind,
    /// Its dimension
    #[arg(long, default_value_t = 256, conflicts_with = "input", help_heading = "Generated data")]
    dim: usize,
    #[command(flatten, next_help_heading = "Generated data")]
    shape: ShapeArgs,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let data = match &self.input {
            Some(path) => self.read(path)?,
            None => self.shape.generator(self.data, self.dim, self.settings.seed)?.dataset(
                self.n.unwrap_or(GENERATED_N),
                self.query_count,
                self.settings.metric.unwrap_or(Metric::Cosine),
            )?,
        };
        let builds = self.builds(self.settings.settings(data.dim(), data.metric()));
        let options = BenchOptions { builds, k: self.k, efs: self.ef, repeats: self.repeats };
        let bench = nearhop_lab::Bench::run(data, &options, &status_line())?;
        self.output.show(&bench)
    }

    fn read(&self, path: &Path) -> Result<Dataset> {
        anyhow::ensure!(self.shape.is_default(), "--clusters and --sigma describe generated data, not a file");
        let reader = self.reading.open(path)?;
        let dim = reader.dim();
        let metric = reader.metric(self.settings.metric)?;
        let seed = self.settings.seed;
        let query_file = match &self.queries {
            Some(file) => Some(file.as_path()),
            None => nearhop_files::read_benchmark(path)?.map(|_| path),
        };
        let read_queries = |file| input::queries(&self.reading, file, dim, metric, self.query_count, seed);
        let queries = query_file.map(read_queries).transpose()?;
        let vectors = input::sample(reader, path, metric, self.n.unwrap_or(usize::MAX), seed)?;
        let name = path.display().to_string();
        Ok(match queries {
            Some(queries) => Dataset::new(name, dim, metric, vectors, queries)?,
            None => Dataset::hold_out(name, dim, metric, vectors, self.query_count, seed)?,
        })
    }

    /// Every pairing of the swept values.
    fn builds(&self, base: Settings) -> Vec<Settings> {
        let sweep = |builds: Vec<Settings>, values: &[usize], set: fn(Settings, usize) -> Settings| match values {
            [] => builds,
            _ => builds.iter().flat_map(|build| values.iter().map(|&value| set(build.clone(), value))).collect(),
        };
        let builds = sweep(vec![base], &self.sweep_m, |build, m| Settings { m: Some(m), ..build });
        sweep(builds, &self.sweep_ef_construction, |build, ef_construction| Settings { ef_construction, ..build })
    }
}
