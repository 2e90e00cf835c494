//! `nearhop pairs`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use nearhop::internal::Searchable;
use nearhop::{Effort, Filter, Index, Key, Pairs, Search, Value};
use nearhop_files::ColumnType;

use crate::args::{EffortArgs, InputArgs, SettingsArgs, Threads, Where};
use crate::files::{check_distinct, in_file, is_index, load_searchable};
use crate::ingest::ingest;
use crate::output::{self, count};
use crate::results::{PART_KEYS, ResultArgs, Results, key_column};

#[derive(Args)]
pub(crate) struct FindPairs {
    /// An index, a folder of shards, or a vector file
    input: PathBuf,
    /// The greatest distance within a pair
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    radius: f32,
    /// List the groups that pairs join, with one key of each marked to keep
    #[arg(long)]
    groups: bool,
    #[command(flatten)]
    beam: EffortArgs,
    #[command(flatten)]
    only: Where,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    results: ResultArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    reading: InputArgs,
}

impl FindPairs {
    pub(crate) fn run(self) -> Result<()> {
        self.results.output.iter().try_for_each(|output| check_distinct(&self.input, output))?;
        let condition = self.only.condition()?;
        // An output that cannot be written fails before the work is done.
        self.results.write(|results| {
            let index = &*self.load()?;
            let options = Search {
                effort: self.beam.or(Effort::Recall(self.settings.recall)),
                filter: condition.as_ref().map(Filter::Where),
                threads: self.threads.count(),
                ..Search::default()
            };
            self.results.attributes(index, &[])?;
            if self.groups {
                self.report_groups(index, &in_file(&self.input, index.duplicates(self.radius, &options))?, results)
            } else {
                self.report_pairs(index, &in_file(&self.input, index.pairs(self.radius, &options))?, results)
            }
        })
    }

    fn load(&self) -> Result<Box<dyn Searchable>> {
        if is_index(&self.input) {
            let index = load_searchable(&self.input, false)?;
            let metric = index.settings().metric;
            let is_same = self.settings.metric.is_none_or(|asked| asked == metric);
            ensure!(is_same, "{}: this index measures distance by {metric}", self.input.display());
            return Ok(index);
        }
        let reader = self.reading.open(&self.input)?;
        let index = Index::with_settings(self.settings.settings(reader.dim(), reader.metric(self.settings.metric)?))?;
        index.add_many(|add| ingest(&index, add, reader, &self.input, self.threads.count()))?;
        Ok(Box::new(index))
    }

    fn report_pairs(&self, index: &dyn Searchable, pairs: &Pairs, results: Results) -> Result<()> {
        let key_type = index.key_type();
        let mut columns = vec![
            key_column("first", key_type),
            key_column("second", key_type),
            ("distance".to_owned(), ColumnType::Float32),
        ];
        columns.extend(self.results.shown_columns(index, "first.")?);
        columns.extend(self.results.shown_columns(index, "second.")?);
        let mut rows = results.with_columns(columns)?;
        for start in (0..pairs.distances.len()).step_by(PART_KEYS) {
            let part = start..pairs.distances.len().min(start + PART_KEYS);
            let of_first = self.results.attributes(index, &pairs.first[part.clone()])?;
            let of_second = self.results.attributes(index, &pairs.second[part.clone()])?;
            let row = |at: usize| {
                let own =
                    [Value::from(&pairs.first[at]), Value::from(&pairs.second[at]), Value::from(pairs.distances[at])];
                let shown = [&of_first, &of_second].map(|attributes| self.results.cells(&attributes[at - start]));
                own.into_iter().chain(shown.into_iter().flatten()).collect()
            };
            rows.write(part.map(row).collect())?;
        }
        output::notes(&self.input, &[format!("it has {}", count(pairs.distances.len(), "pair"))]);
        rows.finish()
    }

    fn report_groups(&self, index: &dyn Searchable, groups: &[Vec<Key>], results: Results) -> Result<()> {
        let key_type = index.key_type();
        let mut columns =
            vec![key_column("group", key_type), key_column("key", key_type), ("keep".to_owned(), ColumnType::Boolean)];
        columns.extend(self.results.shown_columns(index, "")?);
        let mut rows = results.with_columns(columns)?;
        let members: Vec<_> = groups.iter().flat_map(|keys| keys.iter().map(|key| (&keys[0], key))).collect();
        for members in members.chunks(PART_KEYS) {
            let keys: Vec<Key> = members.iter().map(|&(_, key)| key.clone()).collect();
            let attributes = self.results.attributes(index, &keys)?;
            let part = members.iter().zip(&attributes).map(|(&(group, key), attributes)| {
                let own = [Value::from(group), Value::from(key), (group == key).into()];
                own.into_iter().chain(self.results.cells(attributes)).collect()
            });
            rows.write(part.collect())?;
        }
        let spare = count(members.len() - groups.len(), "vector");
        output::notes(
            &self.input,
            &[format!("it has {}, with {spare} not marked to keep", count(groups.len(), "group"))],
        );
        rows.finish()
    }
}
