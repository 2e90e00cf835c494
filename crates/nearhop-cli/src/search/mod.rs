//! `nearhop search`.

mod format;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use nearhop::{Effort, Filter, KeySet};

use self::format::Format;
use crate::args::{InputArgs, Threads};
use crate::files::{in_file, load_searchable};
use crate::ingest::check_dim;
use crate::keys::KeyKind;
use crate::output;

/// Queries are searched and printed in chunks with at most this many results, and as many query values.
const CHUNK: usize = 1 << 18;

#[derive(Args)]
pub(crate) struct Search {
    /// The index file, or a folder of shards
    index: PathBuf,
    /// A vector file; of a benchmark's HDF5 file, its queries
    queries: PathBuf,
    /// Neighbours per query
    #[arg(short, value_name = "N", default_value = "10")]
    k: NonZeroUsize,
    /// Search with this beam width
    #[arg(long, value_name = "N", group = "effort")]
    ef: Option<usize>,
    /// Aim for this recall [default: the index's target]
    #[arg(long, value_name = "R", group = "effort")]
    recall: Option<f64>,
    /// Compare with every vector
    #[arg(long, group = "effort")]
    exact: bool,
    /// Return only the keys in this file, one on each line
    #[arg(long, value_name = "FILE", conflicts_with = "deny")]
    allow: Option<PathBuf>,
    /// Never return the keys in this file
    #[arg(long, value_name = "FILE")]
    deny: Option<PathBuf>,
    /// How to print the results
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Leave the full vectors on disk, which opens faster and takes less memory
    #[arg(long)]
    mmap: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    reading: InputArgs,
}

impl Search {
    pub(crate) fn run(self) -> Result<()> {
        let index = &*load_searchable(&self.index, self.mmap)?;
        let mut reader = self.reading.open_queries(&self.queries)?;
        check_dim(index, &reader, &self.queries)?;
        let listed = self.allow.as_ref().or(self.deny.as_ref()).map(|path| KeyKind::of(index).read(path));
        let listed = listed.transpose()?.map(KeySet::from_iter);
        let filter =
            listed.as_ref().map(|keys| if self.allow.is_some() { Filter::Allow(keys) } else { Filter::Deny(keys) });
        let options =
            nearhop::Search { effort: self.effort(), filter, threads: self.threads.count(), ..Default::default() };

        let k = self.k.get();
        let chunk_rows = CHUNK.div_ceil(k.min(index.len()).max(index.dim()));
        loop {
            let queries = reader.take(chunk_rows)?;
            if queries.is_empty() {
                return Ok(());
            }
            output::notes(&self.queries, &queries.notes);
            let neighbours = match index.search_with(&queries.values, k, &options) {
                Err(error @ nearhop::Error::Row { .. }) => return Err(queries.explain(error).into()),
                other => in_file(&self.index, other)?,
            };
            io::stdout().write_all(&self.format.render(&queries, &neighbours)?)?;
        }
    }

    fn effort(&self) -> Effort {
        match (self.ef, self.recall) {
            (Some(ef), _) => Effort::Ef(ef),
            (_, Some(recall)) => Effort::Recall(recall),
            _ if self.exact => Effort::Exact,
            _ => Effort::Target,
        }
    }
}
