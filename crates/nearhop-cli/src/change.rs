//! The commands that write an index. Each is one commit, so a failure leaves the index as it was.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Args;
use nearhop::{Filter, Index, KeySet, Partition, ShardBuilder};
use nearhop_files::UsedColumns;
use serde_json::json;

use crate::args::{InputArgs, SettingsArgs, Threads, Where};
use crate::files::{announce_wait, check_distinct, in_file, in_index, load_index, lock_index, open_index};
use crate::ingest::{Ingested, ingest, ingest_shards};
use crate::keys::KeyKind;
use crate::output::{self, Summary, count};

#[derive(Args)]
pub(crate) struct Build {
    /// A vector file, a folder of parts, an hnswlib or FAISS index, or - for standard input
    input: PathBuf,
    /// The index file to write, or with --shards the folder
    #[arg(short, long, value_name = "INDEX")]
    output: PathBuf,
    /// Build this many shards, with one in memory at a time
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// What decides a vector's shard: hash (its key) or region (where it lies)
    #[arg(long, default_value_t, requires = "shards")]
    partition: Partition,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    summary: Summary,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    reading: InputArgs,
}

impl Build {
    pub(crate) fn run(self) -> Result<()> {
        check_distinct(&self.input, &self.output)?;
        if self.shards.is_none() {
            // An output that cannot be written should fail now, not after the build.
            drop(lock_index(&self.output)?);
        }

        let start = Instant::now();
        let reader = self.reading.open(&self.input)?;
        let opening = start.elapsed();
        let dim = reader.dim();
        let columns = reader.columns().clone();
        let metric = reader.metric(self.settings.metric)?;
        let settings = self.settings.settings(dim, metric);
        let threads = self.threads.count();
        // Each shard chooses its own m, unless one is given.
        let (Ingested { added, replaced, reading }, m, shape) = if let Some(shards) = self.shards {
            let builder = in_file(&self.output, ShardBuilder::new(&self.output, settings, shards, self.partition))?;
            let shape = format!("{} by {}", count(shards, "shard"), self.partition);
            (ingest_shards(builder, &self.output, reader, &self.input, threads)?, self.settings.m, shape)
        } else {
            let index = Index::with_settings(settings)?;
            let before_waiting = &mut || announce_wait(&self.output);
            let built =
                index.build(&self.output, before_waiting, |add| ingest(&index, add, reader, &self.input, threads));
            let ingested = in_index(&self.output, built)?;
            (ingested, Some(index.m()), format!("m = {}", index.m()))
        };

        let seconds = start.elapsed().as_secs_f64();
        self.summary.print(
            format!(
                "Built {}: {} of {}, {metric}, {shape}, in {seconds:.1} s.{}",
                self.output.display(),
                count(added, "vector"),
                count(dim, "dimension"),
                describe(&columns)
            ),
            json!({
                "vectors": added, "replaced": replaced, "dim": dim, "metric": metric, "m": m, "shards": self.shards,
                "seconds": seconds, "reading_seconds": (opening + reading).as_secs_f64(), "columns": columns,
            }),
        )
    }
}

/// A second line for the summary, if the file has columns.
fn describe(columns: &UsedColumns) -> String {
    let Some(vector) = &columns.vector else { return String::new() };
    let key = columns.key.as_ref().map_or("none, so the rows are numbered".to_owned(), |name| format!("{name:?}"));
    let attributes: Vec<_> = columns.attributes.iter().map(|name| format!("{name:?}")).collect();
    let attributes = if attributes.is_empty() { "none".to_owned() } else { attributes.join(", ") };
    format!("\nVector: {vector:?}. Key: {key}. Attributes: {attributes}.")
}

#[derive(Args)]
pub(crate) struct Add {
    /// The index file to change
    index: PathBuf,
    /// The vectors; without keys they are numbered on from the index's largest
    input: PathBuf,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    summary: Summary,
    #[command(flatten)]
    reading: InputArgs,
}

impl Add {
    pub(crate) fn run(self) -> Result<()> {
        let index = open_index(&self.index)?;
        let reader = self.reading.open_with_dim(&self.input, index.dim())?;
        let columns = reader.columns().clone();
        let outcome = index.add_many(|add| ingest(&index, add, reader, &self.input, self.threads.count()));
        let Ingested { added, replaced, .. } = in_index(&self.index, outcome)?;
        let vectors = index.len();
        index.close()?;

        let path = self.index.display();
        self.summary.print(
            format!(
                "Added {} and replaced {replaced}; {path} holds {vectors}.{}",
                count(added, "vector"),
                describe(&columns)
            ),
            json!({ "added": added, "replaced": replaced, "vectors": vectors, "columns": columns }),
        )
    }
}

#[derive(Args)]
pub(crate) struct Remove {
    /// The index file to change
    index: PathBuf,
    /// The keys to remove
    #[arg(value_name = "KEY", required_unless_present_any = ["keys_from", "where"], allow_negative_numbers = true)]
    keys: Vec<String>,
    /// Remove the keys in this file, one on each line
    #[arg(long, value_name = "FILE")]
    keys_from: Option<PathBuf>,
    #[command(flatten)]
    only: Where,
    #[command(flatten)]
    summary: Summary,
}

impl Remove {
    pub(crate) fn run(self) -> Result<()> {
        let index = open_index(&self.index)?;
        let kind = KeyKind::of(&index);
        let has_keys = self.keys_from.is_some() || !self.keys.is_empty();
        let mut keys = self.keys_from.map(|path| kind.read(&path)).transpose()?.unwrap_or_default();
        for text in &self.keys {
            keys.push(kind.parse(text)?);
        }
        keys.sort();
        keys.dedup();
        let listed: KeySet = keys.iter().cloned().collect();
        let present = in_file(&self.index, index.keys_where(Filter::Allow(&listed)))?;
        let missing: Vec<_> = keys.iter().filter(|key| present.binary_search(key).is_err()).collect();
        let condition = self.only.condition()?;
        let filters: Vec<_> = has_keys
            .then_some(Filter::Allow(&listed))
            .into_iter()
            .chain(condition.as_ref().map(Filter::Where))
            .collect();
        let removed = in_file(&self.index, index.remove_where(Filter::All(&filters)))?;
        let vectors = index.len();
        index.close()?;

        if let Some(first) = missing.first() {
            let note = format!("{} not found, such as {:?}", count(missing.len(), "key"), first.to_string());
            output::notes(&self.index, &[note]);
        }
        let path = self.index.display();
        self.summary.print(
            format!("Removed {}; {path} holds {vectors}.", count(removed, "vector")),
            json!({ "removed": removed, "missing": missing.len(), "vectors": vectors }),
        )
    }
}

#[derive(Args)]
pub(crate) struct Merge {
    /// The index whose settings the result keeps
    #[arg(value_name = "INDEX")]
    first: PathBuf,
    /// The indexes to add to it; a key in several keeps the last one's vector
    #[arg(value_name = "INDEX")]
    others: Vec<PathBuf>,
    /// The index file to write, which may be one of the inputs
    #[arg(short, long, value_name = "INDEX")]
    output: PathBuf,
    #[command(flatten)]
    summary: Summary,
}

impl Merge {
    pub(crate) fn run(self) -> Result<()> {
        let lock = lock_index(&self.output)?;
        let index = load_index(&self.first)?;
        let mut replaced = 0;
        for path in &self.others {
            let other = load_index(path)?;
            let sum = index.len() + other.len();
            in_file(path, index.merge(&other))?;
            let shared = sum - index.len();
            if shared > 0 {
                output::notes(path, &[format!("it replaces {} with the same key", count(shared, "earlier vector"))]);
            }
            replaced += shared;
        }
        in_file(&self.output, index.save_under(&lock))?;

        self.summary.print(
            format!("Merged {} into {}.", count(index.len(), "vector"), self.output.display()),
            json!({ "vectors": index.len(), "replaced": replaced }),
        )
    }
}
