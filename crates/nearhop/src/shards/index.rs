//! A folder of shards, searched on one machine.

use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use serde::Serialize;

use super::plan::shard_of;
use super::rows::one_kind;
use super::scatter::Merged;
use super::{Answer, Manifest, Partition, ReachCurve, Searchable, Visit};
use crate::crew::Crew;
use crate::{Effort, Error, Filter, Index, Key, Memory, Metric, Neighbours, Result, Search, Stats, Storage};

/// The queries that one thread takes through the shards together. More give each shard a fuller batch.
const PART: std::ops::RangeInclusive<usize> = 16..=1024;

/// A folder that [`ShardBuilder`](super::ShardBuilder) wrote, searched as one index. It cannot be changed.
pub struct ShardedIndex {
    manifest: Manifest,
    pub(super) shards: Vec<Index>,
}

/// The shape and memory of a [`ShardedIndex`].
#[derive(Clone, Debug, Serialize)]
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
    /// Bytes by part, over all shards.
    pub memory: Memory,
    /// With regions, how recall grows with the shards visited.
    pub reach: Vec<ReachCurve>,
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
        let shards = Crew::new(None)?.map(0..manifest.shards(), |shard| manifest.load_shard(folder, shard, mapped));
        Ok(Self { shards: shards.into_iter().collect::<Result<_>>()?, manifest })
    }

    /// Its settings, size and partition.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn shard_with(&self, key: &Key) -> Option<usize> {
        let mut candidates = match self.manifest.partition() {
            Partition::Hash => shard_of(key, self.shards.len())..shard_of(key, self.shards.len()) + 1,
            Partition::Region => 0..self.shards.len(),
        };
        candidates.find(|&shard| self.shards[shard].contains(key))
    }

    fn with_shard<T>(&self, shard: usize, call: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        call(&self.shards[shard]).map_err(|error| self.manifest.shards[shard].blame(error))
    }

    /// Whether it holds the key.
    pub fn contains(&self, key: &Key) -> bool {
        self.shard_with(key).is_some()
    }

    /// All keys, ascending.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys: Vec<Key> = self.shards.iter().flat_map(Index::keys).collect();
        keys.sort();
        keys
    }

    /// The stored vectors of `keys`, one after another.
    pub fn get(&self, keys: &[Key]) -> Result<Vec<f32>> {
        one_kind(self.manifest.text_keys.into_iter().chain(keys.iter().map(|key| key.as_text().is_some())))?;
        let mut vectors = Vec::new();
        for key in keys {
            let shard = self.shard_with(key).ok_or_else(|| Error::MissingKey(key.clone()))?;
            vectors.append(&mut self.with_shard(shard, |shard| shard.get(std::slice::from_ref(key)))?);
        }
        Ok(vectors)
    }

    /// The `k` nearest vectors to each row of `queries`, at the index's recall target.
    pub fn search(&self, queries: &[f32], k: usize) -> Result<Neighbours> {
        self.search_with(queries, k, &Search::default())
    }

    /// As [`Index::search_with`]. With regions, an `ef` is the beam in each shard that the recall target visits.
    pub fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        let count = self.manifest.check_request(queries, k, options)?;
        // A scan is quickest for a whole batch, and shares it out among threads itself.
        if options.effort == Effort::Exact || count <= *PART.start() {
            return Ok(self.search_part(queries, k, options)?.finish(self.len()));
        }
        let mut pulse = |_, _| if options.stop.is_some_and(|stop| stop()) { Break(()) } else { Continue(()) };
        let crew = Crew::new(options.threads)?.reporting(Some(&mut pulse), count);
        // A shard chooses between a walk and a scan by the size of its batch, so that must not depend on threads.
        let size = (4 * count.isqrt()).clamp(*PART.start(), *PART.end());
        let caller = std::thread::current().id();
        let parts = crew.try_map(queries.chunks(size * self.dim()).enumerate(), |(part, queries)| {
            let filter = options.filter.map(|filter| match filter {
                Filter::AllowEach(sets) => Filter::AllowEach(&sets[part * size..][..queries.len() / self.dim()]),
                shared => shared,
            });
            let stop = options.stop.filter(|_| std::thread::current().id() == caller);
            self.search_part(queries, k, &Search { filter, threads: Some(1), stop, ..*options })
        })?;
        let mut merged = Merged::new(0, k);
        for part in parts {
            merged.append(part?);
        }
        Ok(merged.finish(self.len()))
    }

    fn search_part(&self, queries: &[f32], k: usize, options: &Search) -> Result<Merged> {
        let (dim, mut chosen) = (self.dim(), Vec::new());
        self.manifest.gather(queries, k, options, |visits, merged| {
            for Visit { shard, effort, rows } in visits {
                chosen.clear();
                rows.iter().for_each(|row| chosen.extend_from_slice(&queries[row * dim..][..dim]));
                let options = Search { effort: *effort, ..*options };
                merged.take(rows, self.with_shard(*shard, |shard| Answer::find(shard, &chosen, k, &options))?)?;
            }
            Ok(())
        })
    }

    /// As [`Index::search_radius`]. It visits every shard.
    pub fn search_radius(&self, query: &[f32], radius: f32, options: &Search) -> Result<Neighbours> {
        let (mut answer, mut merged) = (Answer::default(), Merged::new(1, usize::MAX));
        for shard in 0..self.shards.len() {
            answer.append(0, self.with_shard(shard, |shard| shard.search_radius(query, radius, options))?);
        }
        merged.take(&[0], Answer { lengths: vec![answer.keys.len()], ..answer })?;
        Ok(merged.finish(self.len()))
    }

    /// Runs [`Index::check`] on every shard.
    pub fn check(&self) -> Result<()> {
        (0..self.shards.len()).try_for_each(|shard| self.with_shard(shard, Index::check))
    }

    /// Describes the index. This takes a pass over every graph.
    pub fn stats(&self) -> ShardStats {
        let (settings, shards) = (self.manifest.settings(), self.shards.iter().map(Index::stats).collect::<Vec<_>>());
        let sum = |part: fn(&Memory) -> usize| shards.iter().map(|shard| part(&shard.memory)).sum();
        ShardStats {
            vectors: self.len(),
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
            },
            reach: self.manifest.reach.clone(),
            shards,
        }
    }
}
