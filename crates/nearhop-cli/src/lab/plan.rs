use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use nearhop::Metric;
use nearhop_lab::{Dataset, PlanOptions};

use super::{
    input,
    output::{OutputArgs, status_line},
    parse::positive,
};
use crate::args::{InputArgs, SettingsArgs};

/// Rows held out of the sample to time searches with.
const QUERIES: usize = 1000;

#[derive(clap::Args)]
pub struct Plan {
    /// The number of vectors to plan for
    #[arg(long)]
    n: usize,
    /// Their dimension [default: the sample's]
    #[arg(long, required_unless_present = "sample")]
    dim: Option<usize>,
    /// Count the shards needed if each may take this much memory, such as 16GB or 512MiB
    #[arg(long, value_name = "SIZE")]
    ram: Option<ByteSize>,
    /// A file of such vectors, to learn the codes and m from and to estimate build time and speed
    #[arg(long, value_name = "INPUT")]
    sample: Option<PathBuf>,
    /// The bytes of attributes for each vector [default: those of the sample's --attributes]
    #[arg(long, value_name = "N")]
    attribute_bytes: Option<u32>,
    /// Use at most this many of its rows, chosen at random
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = positive(), requires = "sample")]
    sample_size: usize,
    /// Neighbours per query, for the estimate of speed
    #[arg(short, default_value_t = 10, value_parser = positive(), requires = "sample")]
    k: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    reading: InputArgs,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let (sample, measured) = self.sample.as_deref().map(|path| self.read(path)).transpose()?.unzip();
        let attribute_bytes = self.attribute_bytes.map(|bytes| bytes as usize).or(measured).unwrap_or(0);
        let dim = sample.as_ref().map(Dataset::dim).or(self.dim).context("give --dim or --sample")?;
        let settings = self.settings.settings(dim, self.settings.metric.unwrap_or(Metric::Cosine));
        let options =
            PlanOptions { n: self.n, settings, attribute_bytes, ram: self.ram.map(|ram| ram.as_u64()), k: self.k };
        let plan = nearhop_lab::Plan::run(&options, sample.as_ref(), &status_line())?;
        self.output.show(&plan)
    }

    /// With the mean bytes of a row's attributes.
    fn read(&self, path: &Path) -> Result<(Dataset, usize)> {
        let reader = self.reading.open(path)?;
        let name = path.display().to_string();
        let dim = reader.dim();
        let seed = self.settings.seed;
        let planned = self.dim.unwrap_or(dim);
        ensure!(planned == dim, "{name}: the sample has {dim} dimensions, but --dim is {planned}");
        let metric = reader.metric(self.settings.metric)?;
        let (vectors, attribute_bytes) = input::sample_and_measure(reader, path, metric, self.sample_size, seed)?;
        Ok((Dataset::hold_out(name, dim, metric, vectors, QUERIES, seed)?, attribute_bytes))
    }
}
