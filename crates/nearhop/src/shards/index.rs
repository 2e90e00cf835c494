//! A folder of shards, searched on one machine.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::manifest::Manifest;
use super::partition::{Partition, shard_of};
use super::reach::ReachCurve;
use super::scatter::{Answer, Merged, Shards};
use crate::attributes::Attributes;
use crate::base::{Error, Key, KeyType, Metric, Result, Settings, Storage, Workers, reserve};
use crate::filter::Filter;
use crate::index::{Index, Memory, Stats};
use crate::joins::{self, Distinct, Joinable, Pairs};
use crate::recall::{self, Evaluation, ObservedRecall, STORED_QUERIES, TestQueries};
use crate::search::{Batch, Depth, Effort, Neighbours, Search, within_radius};

/// The queries that one thread takes through the shards together. More give each shard a fuller batch.
const PART: std::ops::RangeInclusive<usize> = 16..=1024;

/// A folder that [`ShardBuilder`](super::ShardBuilder) wrote, searched as one index. It cannot be changed.
#[derive(Debug)]
pub struct ShardedIndex {
    manifest: Manifest,
    shards: Vec<Index>,
}

/// The shape and memory of a [`ShardedIndex`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShardStats {
    /// The number of keys.
    pub vectors: usize,
    /// The values in a vector.
    pub dim: usize,
    /// How distance is measured.
    pub metric: Metric,
    /// How vectors are kept.
    pub storage: Storage,
    /// The recall target.
    pub recall: f64,
    /// What decided the shard of each vector.
    pub partition: Partition,
    /// Each name that an attribute has, with what its values are.
    pub attributes: BTreeMap<String, Vec<&'static str>>,
    /// Bytes by part, over all shards.
    pub memory: Memory,
    /// With regions, how recall grows with the shards visited.
    pub reach: Vec<ReachCurve>,
    /// What the audit has seen of the merged answers. `None` before any audit.
    pub observed_recall: Option<ObservedRecall>,
    /// Each shard's own figures.
    pub shards: Vec<Stats>,
}

impl ShardedIndex {
    /// Reads and verifies every shard. One that is missing, damaged or from another build gives [`Error::Corrupt`].
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open(folder.as_ref(), false)
    }

    /// Opens every shard as [`Index::load_mapped`] does.
    pub fn load_mapped(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open(folder.as_ref(), true)
    }

    fn open(folder: &Path, mapped: bool) -> Result<Self> {
        let manifest = Manifest::read(folder)?;
        let shards = Workers::new(None)?.map(0..manifest.shards(), |shard| manifest.load_shard(folder, shard, mapped));
        Ok(Self { shards: shards.into_iter().collect::<Result<_>>()?, manifest })
    }

    /// Its settings, size and partition.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The settings of each shard.
    pub fn settings(&self) -> Settings {
        self.manifest.settings.clone()
    }

    /// The values in a vector.
    pub fn dim(&self) -> usize {
        self.manifest.settings.dim
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.manifest.vectors()
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether its keys are strings; `None` if it has none.
    pub fn has_text_keys(&self) -> Option<bool> {
        self.manifest.has_text_keys()
    }

    /// The type that holds all its keys; `None` if it has none.
    pub fn key_type(&self) -> Option<KeyType> {
        self.manifest.key_type()
    }

    fn shard_with(&self, key: &Key) -> Option<usize> {
        let mut candidates = match self.manifest.partition() {
            Partition::Hash => shard_of(key, self.shards.len())..shard_of(key, self.shards.len()) + 1,
            Partition::Region => 0..self.shards.len(),
        };
        candidates.find(|&shard| self.shards[shard].contains(key))
    }

    fn with_shard<T>(&self, shard: usize, call: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        call(&self.shards[shard]).map_err(|error| self.manifest.shards[shard].name_in(error))
    }

    /// Whether it holds the key.
    pub fn contains(&self, key: &Key) -> bool {
        self.shard_with(key).is_some()
    }

    /// All keys, ascending.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::with_capacity(self.manifest.vectors());
        keys.extend(self.shards.iter().flat_map(Index::keys));
        keys.sort_unstable();
        keys
    }

    /// Runs `read` on each key's shard.
    fn for_each_key(&self, keys: &[Key], mut read: impl FnMut(&Index, &[Key]) -> Result<()>) -> Result<()> {
        self.manifest.key_rules.check_kind(keys)?;
        keys.chunks(1).try_for_each(|key| {
            let shard = self.shard_with(&key[0]).ok_or_else(|| Error::MissingKey(key[0].clone()))?;
            self.with_shard(shard, |shard| read(shard, key))
        })
    }

    /// The stored vectors of `keys`, one after another.
    pub fn get(&self, keys: &[Key]) -> Result<Vec<f32>> {
        let mut vectors = Vec::new();
        reserve(&mut vectors, keys.len() * self.manifest.settings.dim)?;
        self.for_each_key(keys, |shard, key| shard.get(key).map(|vector| vectors.extend(vector)))?;
        Ok(vectors)
    }

    /// As [`Index::attributes`].
    pub fn attributes(&self, keys: &[Key], names: Option<&[&str]>) -> Result<Vec<Attributes>> {
        self.manifest.check_names(names)?;
        let mut rows = Vec::new();
        reserve(&mut rows, keys.len())?;
        self.for_each_key(keys, |shard, key| shard.attributes_unchecked(key, names).map(|row| rows.extend(row)))?;
        Ok(rows)
    }

    /// As [`Index::count_where`].
    pub fn count_where(&self, filter: Filter) -> Result<usize> {
        self.manifest.check_filter(filter)?;
        (0..self.shards.len()).map(|shard| self.with_shard(shard, |shard| shard.count_unchecked(filter))).sum()
    }

    /// As [`Index::keys_where`].
    pub fn keys_where(&self, filter: Filter) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        reserve(&mut keys, self.count_where(filter)?)?;
        for shard in 0..self.shards.len() {
            keys.extend(self.with_shard(shard, |shard| shard.keys_unchecked(filter))?);
        }
        keys.sort_unstable();
        Ok(keys)
    }

    /// The `k` nearest vectors to each row of `queries`, at the index's recall target.
    pub fn search(&self, queries: &[f32], k: usize) -> Result<Neighbours> {
        self.search_with(queries, k, &Search::default())
    }

    /// As [`Index::search_with`]. With regions, an `ef` is the beam in each shard that the recall target visits.
    pub fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        self.manifest.search(self, queries, k, options)
    }

    /// As [`Index::search_radius`].
    pub fn search_radius(&self, queries: &[f32], radius: f32, options: &Search) -> Result<Neighbours> {
        within_radius(queries, self.dim(), radius, options, |queries, k, options| self.search_with(queries, k, options))
    }

    /// As [`Index::similar`].
    pub fn similar(&self, keys: &[Key], k: usize, options: &Search) -> Result<Neighbours> {
        joins::similar(self, keys, k, options)
    }

    /// As [`Index::pairs`].
    pub fn pairs(&self, radius: f32, options: &Search) -> Result<Pairs> {
        joins::pairs(self, radius, options)
    }

    /// As [`Index::duplicates`].
    pub fn duplicates(&self, radius: f32, options: &Search) -> Result<Vec<Vec<Key>>> {
        joins::duplicates(self, radius, options)
    }

    /// As [`Index::evaluate`].
    pub fn evaluate(&self, queries: Option<&[f32]>, k: usize, effort: Effort) -> Result<Evaluation> {
        self.evaluate_with(queries, k, &Search { effort, ..Search::default() })
    }

    /// As [`Index::evaluate_with`].
    pub fn evaluate_with(&self, queries: Option<&[f32]>, k: usize, options: &Search) -> Result<Evaluation> {
        options.check_names(self.manifest.schema())?;
        let mut tests = TestQueries::given(queries.unwrap_or_default())?;
        for number in (0..self.shards.len()).filter(|_| queries.is_none()) {
            let share = (STORED_QUERIES * self.shards[number].len()).div_ceil(self.manifest.vectors().max(1));
            let mut stored = self.with_shard(number, |shard| shard.stored_queries(share))?;
            tests.vectors.append(&mut stored.vectors);
            tests.keys.append(&mut stored.keys);
        }
        recall::evaluate(self, self.manifest.settings(), self.manifest.vectors(), &tests, k, options)
    }

    fn gather_part(&self, batch: &Batch, rows: &[usize], depth: Depth, workers: &Workers) -> Result<Merged> {
        self.manifest.gather(batch, rows, depth, |visits, merged| {
            visits.iter().try_for_each(|visit| {
                let find = |shard: &Index| Answer::find_rows(shard, batch, &visit.rows, visit.effort, workers);
                merged.take(visit, self.with_shard(visit.shard, find)?)
            })
        })
    }

    /// Runs [`Index::check`] on every shard.
    pub fn check(&self) -> Result<()> {
        (0..self.shards.len()).try_for_each(|shard| self.with_shard(shard, Index::check))
    }

    /// Describes the index. This takes a pass over every graph.
    pub fn stats(&self) -> ShardStats {
        let settings = self.manifest.settings();
        let shards = self.shards.iter().map(Index::stats).collect::<Vec<_>>();
        let sum = |part: fn(&Memory) -> usize| shards.iter().map(|shard| part(&shard.memory)).sum();
        ShardStats {
            vectors: self.manifest.vectors(),
            dim: settings.dim,
            metric: settings.metric,
            storage: settings.storage,
            recall: settings.recall,
            partition: self.manifest.partition(),
            memory: Memory {
                vectors: sum(|memory| memory.vectors),
                codes: sum(|memory| memory.codes),
                links: sum(|memory| memory.links),
                keys: sum(|memory| memory.keys),
                attributes: sum(|memory| memory.attributes),
            },
            attributes: self.manifest.schema.describe(),
            reach: self.manifest.reach.clone(),
            observed_recall: self.manifest.observed_recall(),
            shards,
        }
    }
}

impl Joinable for ShardedIndex {
    fn settings(&self) -> Settings {
        self.settings()
    }

    fn get(&self, keys: &[Key]) -> Result<Vec<f32>> {
        self.get(keys)
    }

    fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        self.search_with(queries, k, options)
    }

    fn distinct(&self, filter: Option<Filter>) -> Result<Distinct> {
        filter.map_or(Ok(()), |filter| self.manifest.check_filter(filter))?;
        let mut all = Distinct::default();
        for shard in 0..self.shards.len() {
            all.append(self.with_shard(shard, |shard| shard.select(filter, |_, selection| Distinct::new(selection)))?)?;
        }
        Ok(all)
    }
}

impl Shards for ShardedIndex {
    fn share_kept(&self, filter: Filter) -> Result<f64> {
        let kept = self.shards.iter().map(|shard| shard.select(Some(filter), |_, selection| Ok(selection.size().0)));
        Ok(kept.sum::<Result<usize>>()? as f64 / self.len().max(1) as f64)
    }

    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn gather(&self, batch: &Batch, rows: &[usize], depth: Depth, workers: &Workers) -> Result<Vec<Merged>> {
        // A scan is quickest for a whole batch, and shares it out among threads itself.
        if depth == Depth::Exact || rows.len() <= *PART.start() {
            return Ok(vec![self.gather_part(batch, rows, depth, workers)?]);
        }
        // A shard chooses between a walk and a scan by the size of its batch, so that must not depend on threads.
        let size = (4 * rows.len().isqrt()).clamp(*PART.start(), *PART.end());
        let parts =
            workers.try_map(rows.chunks(size), |rows| self.gather_part(batch, rows, depth, &Workers::alone()))?;
        parts.into_iter().collect()
    }
}
