use std::path::PathBuf;

use anyhow::{Result, bail};
use nearhop::{Index, Settings, ShardedIndex};
use nearhop_lab::{Inspection, ShardInspection};

use super::{
    input,
    output::{OutputArgs, status_line},
    parse::positive,
};
use crate::{args::InputArgs, files::in_file};

#[derive(clap::Args)]
pub struct Inspect {
    /// The index file, or a folder of shards
    index: PathBuf,
    /// Measure recall on these queries [default: stored vectors, each hidden with its near copies]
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
        let name = self.index.display().to_string();
        // The vectors may not fit in memory, so they are mapped.
        let fault = if self.index.is_dir() {
            let index = in_file(&self.index, ShardedIndex::load_mapped(&self.index))?;
            let queries = self.queries(index.manifest().settings())?;
            let inspection = ShardInspection::run(name, &index, queries.as_deref(), self.k, &status_line())?;
            self.output.show(&inspection)?;
            inspection.fault
        } else {
            let index = in_file(&self.index, Index::load_mapped(&self.index))?;
            let queries = self.queries(&index.settings())?;
            let inspection = Inspection::run(name, &index, queries.as_deref(), self.k, &status_line())?;
            self.output.show(&inspection)?;
            inspection.fault
        };
        if let Some(fault) = fault {
            bail!("{}: {fault}", self.index.display());
        }
        Ok(())
    }

    fn queries(&self, &Settings { dim, metric, seed, .. }: &Settings) -> Result<Option<Vec<f32>>> {
        let read = |path| input::queries(&self.reading, path, dim, metric, self.query_count, seed);
        self.queries.as_deref().map(read).transpose()
    }
}
