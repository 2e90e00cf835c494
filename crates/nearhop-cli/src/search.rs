//! `nearhop search`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use nearhop::internal::Searchable;
use nearhop::{Attributes, Effort, Filter, Key, KeySet, KeyType, Neighbours, Value};
use nearhop_files::{ColumnType, Vectors};
use serde::Serialize;

use crate::args::{EffortArgs, InputArgs, Threads, Where};
use crate::files::{check_distinct, in_file, load_searchable};
use crate::keys::KeyKind;
use crate::output;
use crate::results::{Format, ResultArgs, Results, key_column};

/// Queries are searched and printed in chunks with at most this many results, and as many query values.
const CHUNK: usize = 1 << 18;
const DEFAULT_K: usize = 10;

#[derive(Args)]
pub(crate) struct Search {
    /// The index file, or a folder of shards
    index: PathBuf,
    /// A vector file; of a benchmark's HDF5 file, its queries
    queries: PathBuf,
    /// Neighbours per query [default: 10]
    #[arg(short, value_name = "N")]
    k: Option<NonZeroUsize>,
    /// Find everything within this distance; with -k, only the nearest so many
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    radius: Option<f32>,
    /// Aim for this recall [default: the index's target]
    #[arg(long, value_name = "R", group = "effort")]
    recall: Option<f64>,
    #[command(flatten)]
    beam: EffortArgs,
    #[command(flatten)]
    only: Where,
    /// Return only the keys in this file, one on each line
    #[arg(long, value_name = "FILE")]
    allow: Option<PathBuf>,
    /// Never return the keys in this file
    #[arg(long, value_name = "FILE")]
    deny: Option<PathBuf>,
    /// Return only the nearest key with each value of this attribute
    #[arg(long, value_name = "NAME")]
    group_by: Option<String>,
    /// Leave the full vectors and long attributes on disk, which opens faster and takes less memory
    #[arg(long)]
    mmap: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    reading: InputArgs,
}

/// One query's results.
#[derive(Serialize)]
struct Answer {
    query: Key,
    keys: Vec<Key>,
    distances: Vec<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attributes: Option<Vec<Attributes>>,
}

impl Search {
    pub(crate) fn run(self) -> Result<()> {
        self.results.format()?;
        for input in [&self.index, &self.queries] {
            self.results.output.iter().try_for_each(|output| check_distinct(input, output))?;
        }
        let condition = self.only.condition()?;
        let index = &*load_searchable(&self.index, self.mmap)?;
        let mut reader = self.reading.open_queries(&self.queries, index.dim())?;
        let listed = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| KeyKind::of(index).read(path).map(KeySet::from_iter)).transpose()
        };
        let allow = listed(&self.allow)?;
        let deny = listed(&self.deny)?;
        let filters =
            [allow.as_ref().map(Filter::Allow), deny.as_ref().map(Filter::Deny), condition.as_ref().map(Filter::Where)];
        let filters: Vec<_> = filters.into_iter().flatten().collect();
        let options = nearhop::Search {
            effort: self.beam.or(self.recall.map_or(Effort::Target, Effort::Recall)),
            filter: (!filters.is_empty()).then_some(Filter::All(&filters)),
            group_by: self.group_by.as_deref(),
            threads: self.threads.count(),
            stop: None,
        };

        let chunk_rows = CHUNK.div_ceil(self.k.map_or(DEFAULT_K, NonZeroUsize::get).min(index.len()).max(index.dim()));
        let next = || {
            let queries = reader.take(chunk_rows)?;
            output::notes(&self.queries, &queries.notes);
            if queries.is_empty() { Ok(Vec::new()) } else { self.answer(index, &queries, &options) }
        };
        self.results.write(|results| self.report(index, next, results))
    }

    fn find(&self, index: &dyn Searchable, queries: &[f32], options: &nearhop::Search) -> nearhop::Result<Neighbours> {
        match (self.k, self.radius) {
            (None, Some(radius)) => index.search_radius(queries, radius, options),
            (k, _) => index.search_with(queries, k.map_or(DEFAULT_K, NonZeroUsize::get), options),
        }
    }

    fn answer(&self, index: &dyn Searchable, queries: &Vectors, options: &nearhop::Search) -> Result<Vec<Answer>> {
        let found = match self.find(index, &queries.values, options) {
            Err(error @ nearhop::Error::Row { .. }) => return Err(queries.explain(error).into()),
            other => in_file(&self.index, other)?,
        };
        let answer = |(row, (keys, distances)): (usize, (&[Key], &[f32]))| {
            let within = distances.partition_point(|&distance| self.radius.is_none_or(|radius| distance <= radius));
            let attributes = (!self.results.show.is_empty()).then(|| self.results.attributes(index, &keys[..within]));
            Ok(Answer {
                query: queries.keys.as_ref().map_or(Key::Int(queries.first_row + row as u64), |own| own[row].clone()),
                keys: keys[..within].to_vec(),
                distances: distances[..within].to_vec(),
                attributes: attributes.transpose()?,
            })
        };
        found.rows().enumerate().map(answer).collect()
    }

    /// `next` gives the answers to some queries, and none at the end.
    fn report(
        &self,
        index: &dyn Searchable,
        mut next: impl FnMut() -> Result<Vec<Answer>>,
        results: Results,
    ) -> Result<()> {
        let shown = self.results.shown_columns(index, "")?;
        let mut answers = next()?;
        if self.results.format()? == Format::Jsonl {
            while !answers.is_empty() {
                let lines = answers.iter().map(|answer| serde_json::to_string(answer).map(|line| line + "\n"));
                results.out.write_all(lines.collect::<Result<String, _>>()?.as_bytes())?;
                answers = next()?;
            }
            return Ok(());
        }
        let own = [
            key_column("query", Some(query_type(&answers))),
            ("rank".to_owned(), ColumnType::Natural),
            key_column("key", index.key_type()),
            ("distance".to_owned(), ColumnType::Float32),
        ];
        let mut rows = results.with_columns(own.into_iter().chain(shown).collect())?;
        while !answers.is_empty() {
            rows.write(answers.iter().flat_map(|answer| self.rows(answer)).collect())?;
            answers = next()?;
        }
        rows.finish()
    }

    /// One for each neighbour.
    fn rows(&self, answer: &Answer) -> impl Iterator<Item = Vec<Value>> {
        (0..answer.keys.len()).map(|at| {
            let own = [
                Value::from(&answer.query),
                (at as u64 + 1).into(),
                Value::from(&answer.keys[at]),
                Value::from(answer.distances[at]),
            ];
            own.into_iter().chain(answer.attributes.iter().flat_map(|all| self.results.cells(&all[at]))).collect()
        })
    }
}

/// The type for the keys of these first queries and of those still to come.
fn query_type(answers: &[Answer]) -> KeyType {
    let any = |fits: fn(&Key) -> bool| answers.iter().any(|answer| fits(&answer.query));
    if any(|key| key.as_text().is_some()) {
        KeyType::Text
    } else if any(|key| key.as_int().is_none()) {
        KeyType::Signed
    } else {
        KeyType::Unsigned
    }
}
