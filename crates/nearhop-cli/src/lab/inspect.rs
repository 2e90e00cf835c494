use std::path::PathBuf;

use anyhow::{Result, bail};
use nearhop::Settings;
use nearhop_lab::Inspection;

use super::{
    input,
    output::{OutputArgs, status_line},
    positive,
};
use crate::{args::InputArgs, files::load_index};

#[derive(clap::Args)]
pub struct Inspect {
    index: PathBuf,
    /// Measure recall on these queries [default: stored vectors, each hidden from its own search]
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// Use at most this many of them
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = positive(), requires = "queries")]
    query_count: usize,
    /// Neighbours per query
    #[arg(short, default_value_t = 10, value_parser = positive())]
    k: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let index = load_index(&self.index)?;
        let Settings { dim, metric, seed, .. } = index.settings();
        let read = |path| input::queries(&self.reading, path, dim, metric, self.query_count, seed);
        let queries = self.queries.as_deref().map(read).transpose()?;
        let name = self.index.display().to_string();
        let inspection = Inspection::run(name, &index, queries.as_deref(), self.k, &status_line())?;
        self.output.show(&inspection)?;
        if let Some(fault) = inspection.fault {
            bail!("{}: {fault}", inspection.index);
        }
        Ok(())
    }
}
