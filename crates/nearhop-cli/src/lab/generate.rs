use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use nearhop::limits::MAX_VECTORS;
use nearhop_files::NpyWriter;
use nearhop_lab::{Generator, Rows, Shape};

use super::parse::{file_ending_in, positive};

/// Rows held in memory at once.
const BATCH: usize = 256;

#[derive(clap::Args)]
pub struct Generate {
    kind: Kind,
    /// The number of vectors
    #[arg(long, value_parser = positive().range(1..=MAX_VECTORS as u64))]
    n: usize,
    /// Their dimension
    #[arg(long)]
    dim: usize,
    /// The file to write
    #[arg(short, long, value_name = "FILE.npy", value_parser = file_ending_in("npy"))]
    output: PathBuf,
    /// Also write queries, drawn like the data
    #[arg(long, value_name = "FILE.npy", value_parser = file_ending_in("npy"))]
    queries: Option<PathBuf>,
    /// The number of queries
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "queries")]
    #[arg(value_parser = positive().range(1..=MAX_VECTORS as u64))]
    query_count: usize,
    /// The same seed gives the same vectors
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    shape: ShapeArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// Standard normal, normalised: the hardest
    Uniform,
    /// Unit-vector centres plus noise, normalised
    Clustered,
    /// Overlapping clusters of low intrinsic dimension, like text embeddings
    Embedding,
}

#[derive(clap::Args)]
pub struct ShapeArgs {
    /// The number of clusters [default: 100]
    #[arg(long, value_name = "N")]
    clusters: Option<usize>,
    /// The noise on each axis of clustered data [default: 0.4 / √dim]
    #[arg(long)]
    sigma: Option<f64>,
}

impl ShapeArgs {
    pub fn is_default(&self) -> bool {
        self.clusters.is_none() && self.sigma.is_none()
    }

    pub fn generator(&self, kind: Kind, dim: usize, seed: u64) -> Result<Generator> {
        ensure!(self.sigma.is_none() || kind == Kind::Clustered, "--sigma applies only to clustered data");
        ensure!(self.clusters.is_none() || kind != Kind::Uniform, "uniform data has no clusters");
        let clusters = self.clusters.unwrap_or(100);
        let shape = match kind {
            Kind::Uniform => Shape::Uniform,
            Kind::Clustered => Shape::Clustered { clusters, sigma: self.sigma.unwrap_or(Shape::default_sigma(dim)) },
            Kind::Embedding => Shape::Embedding { clusters },
        };
        let generator = Generator::new(shape, dim, seed)?;
        if let Some(warning) = generator.warning() {
            writeln!(io::stderr(), "warning: {warning}")?;
        }
        Ok(generator)
    }
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let queries = self.queries.as_ref().map(std::path::absolute).transpose()?;
        ensure!(queries != Some(std::path::absolute(&self.output)?), "the queries need a file of their own");
        let generator = self.shape.generator(self.kind, self.dim, self.seed)?;
        self.write(&self.output, generator.base(), self.n)?;
        self.queries.as_ref().map_or(Ok(()), |path| self.write(path, generator.queries(), self.query_count))
    }

    fn write(&self, path: &Path, mut rows: Rows, count: usize) -> Result<()> {
        let bar = ProgressBar::new(count as u64).with_finish(ProgressFinish::AndClear);
        let written = nearhop::internal::replace_file(path, |file| {
            let mut writer = NpyWriter::new(BufWriter::new(file), count, self.dim)?;
            for done in (0..count).step_by(BATCH) {
                writer.write(&rows.draw(BATCH.min(count - done)).map_err(io::Error::other)?)?;
                bar.set_position(done as u64);
            }
            writer.finish()
        });
        written.with_context(|| path.display().to_string())
    }
}
