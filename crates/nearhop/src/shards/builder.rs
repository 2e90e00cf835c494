//! A sharded build on one machine, whose rows wait on disk.

use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::draft::ShardDraft;
use super::manifest::Manifest;
use super::partition::Partition;
use super::plan::ShardPlan;
use crate::attributes::AttributeTable;
use crate::base::{Key, Progress, Result, Settings, Workers, require, require_memory};
use crate::store::KeyRules;
use crate::write::{check_attributes, check_keys};

/// The values that are copied at a time on their way to disk.
const SPOOL_VALUES: usize = 1 << 23;
const READ_BUFFER: usize = 1 << 18;

/// Builds a [`ShardedIndex`](super::ShardedIndex) with one shard in memory at a time.
///
/// ```
/// use nearhop::{Key, Metric, Partition, Settings, ShardBuilder, ShardedIndex};
///
/// # let scratch = tempfile::tempdir()?;
/// # let folder = scratch.path().join("points");
/// let mut builder = ShardBuilder::new(&folder, Settings::new(2, Metric::L2), 2, Partition::Hash)?;
/// builder.add(&[0.0, 0.0, 3.0, 4.0, 10.0, 0.0], None)?;
/// builder.finish(None, None)?;
///
/// let index = ShardedIndex::load(&folder)?;
/// assert_eq!(index.search(&[3.0, 3.0], 2)?.keys, [Key::Int(1), Key::Int(0)]);
/// # Ok::<(), nearhop::Error>(())
/// ```
pub struct ShardBuilder {
    plan: ShardPlan,
    partition: Partition,
    by_key: Spool,
    draft: ShardDraft,
    rows: usize,
    key_rules: KeyRules,
    /// Whether an `add` failed after writing some of its rows.
    broken: bool,
}

impl std::fmt::Debug for ShardBuilder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("ShardBuilder")
            .field("draft", &self.draft)
            .field("rows", &self.rows)
            .finish_non_exhaustive()
    }
}

impl ShardBuilder {
    /// Starts a build into `folder`, which keeps any index that it has until [`finish`](Self::finish) succeeds.
    pub fn new(folder: impl AsRef<Path>, settings: Settings, shards: usize, partition: Partition) -> Result<Self> {
        let plan = ShardPlan::new(settings, shards)?;
        let draft = ShardDraft::begin(folder)?;
        let by_key = Spool::new(&draft, Partition::Hash, shards)?;
        Ok(Self { plan, partition, by_key, draft, rows: 0, key_rules: KeyRules::default(), broken: false })
    }

    /// Checks rows and sets them aside. Without `keys`, a row's key is its number among all the rows of the build.
    /// Of rows with one key the last wins.
    pub fn add(&mut self, vectors: &[f32], keys: Option<&[Key]>) -> Result<()> {
        self.add_with_attributes(vectors, keys, None)
    }

    /// [`add`](Self::add) with a row of attributes for each.
    pub fn add_with_attributes(
        &mut self,
        vectors: &[f32],
        keys: Option<&[Key]>,
        attributes: Option<&AttributeTable>,
    ) -> Result<()> {
        let Settings { dim, metric, .. } = *self.plan.settings();
        let count = metric.check_rows(vectors, dim)?;
        let numbered = if keys.is_some() { 0 } else { count };
        require_memory(numbered * size_of::<Key>())?;
        let numbers: Vec<Key> = (self.rows as u64..).take(numbered).map(Key::Int).collect();
        let keys = keys.unwrap_or(&numbers);
        check_keys(keys, count, self.key_rules)?;
        check_attributes(attributes, count)?;
        keys.iter().for_each(|key| self.key_rules.note(key));
        let step = SPOOL_VALUES / dim;
        for start in (0..count).step_by(step) {
            let pieces = self.plan.split_rows(vectors, keys, attributes, start..count.min(start + step));
            let written = pieces.and_then(|pieces| self.by_key.append(pieces));
            written.inspect_err(|_| self.broken = true)?;
        }
        self.rows += count;
        Ok(())
    }

    /// Builds the shards and commits them. `progress` is as in [`Add`](crate::Add); stopping leaves nothing behind.
    pub fn finish(self, threads: Option<usize>, progress: Option<Progress>) -> Result<Manifest> {
        require!(!self.broken, "the build cannot finish, since some of its rows could not be written");
        let Self { mut plan, by_key: mut spool, draft, .. } = self;
        let shards = spool.0.len();
        let workers = Workers::new(threads)?.reporting(progress, self.rows);
        if self.partition == Partition::Region {
            plan = plan.fit_regions((0..shards).map(|shard| spool.group(shard)), threads)?;
            let by_region = Spool::new(&draft, Partition::Region, shards)?;
            for shard in 0..shards {
                workers.report()?;
                by_region.append(plan.split_by_region(spool.group(shard)?, threads)?)?;
                spool.discard(shard)?;
            }
            spool = by_region;
        }
        let mut built = Vec::new();
        for shard in 0..shards {
            let mut reported = 0;
            let mut report = |done: usize, _| {
                workers.advance(done - std::mem::replace(&mut reported, done));
                workers.report().map_or(ControlFlow::Break(()), ControlFlow::Continue)
            };
            let outcome = plan.build_shard(shard, spool.group(shard)?, &draft.workspace(), threads, Some(&mut report));
            built.push(outcome.map_err(|error| error.with_added(|_| 0))?);
            spool.discard(shard)?;
        }
        draft.commit(&plan, &built)
    }
}

/// A file of rows for each shard. None is kept open, as there may be more than a process can open.
struct Spool(Vec<PathBuf>);

impl Spool {
    fn new(draft: &ShardDraft, by: Partition, shards: usize) -> Result<Self> {
        let paths: Vec<_> = (0..shards).map(|shard| draft.workspace().join(format!("{by}-{shard}.rows"))).collect();
        paths.iter().try_for_each(|path| File::create(path).map(drop))?;
        Ok(Self(paths))
    }

    fn append(&self, pieces: Vec<Vec<u8>>) -> Result<()> {
        for (path, piece) in self.0.iter().zip(pieces).filter(|(_, piece)| !piece.is_empty()) {
            File::options().append(true).open(path)?.write_all(&piece)?;
        }
        Ok(())
    }

    fn group(&self, shard: usize) -> Result<[BufReader<File>; 1]> {
        Ok([BufReader::with_capacity(READ_BUFFER, File::open(&self.0[shard])?)])
    }

    fn discard(&self, shard: usize) -> Result<()> {
        Ok(fs::remove_file(&self.0[shard])?)
    }
}
