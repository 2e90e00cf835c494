//! The steps of a sharded build. Each is a function of its input alone, so it can run anywhere, and run again.

use std::io::BufRead;
use std::path::Path;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, Shard};
use super::partition::{MAX_SHARDS, shard_of};
use super::reach::{self, TEST_QUERIES, Truth};
use super::regions::Regions;
use super::rows::{KeyedRows, write_row};
use crate::attributes::{AttributeTable, Schema};
use crate::base::{Error, Key, Progress, Result, Settings, Workers, require};
use crate::index::{Add, Index};
use crate::state::Calibration;
use crate::store::KeyRules;
use crate::write::{check_attributes, check_keys, latest_rows};

/// The vectors that regions are fitted on. More make sizes more even, and the fit slower.
const SAMPLE_PER_REGION: usize = 128;
const LEAST_SAMPLE: usize = 16_384;

/// The steps of a sharded build, for running them on many machines. [`ShardBuilder`](super::ShardBuilder) runs them
/// on one.
///
/// 1. [`split_by_key`](Self::split_by_key) cuts each batch of input into a piece per shard. A shard's pieces, in the
///    order of the input, are its *group*. All rows with one key are then in one group, where the last wins.
/// 2. For regions only: [`fit_regions`](Self::fit_regions), then [`split_by_region`](Self::split_by_region) on each
///    group, whose pieces make new groups.
/// 3. [`build_shard`](Self::build_shard) on each group.
/// 4. [`ShardDraft::commit`](super::ShardDraft::commit).
#[derive(Clone, Serialize, Deserialize)]
pub struct ShardPlan {
    settings: Settings,
    shards: usize,
    regions: Option<Regions>,
    /// Stored vectors on which the reach is measured.
    tests: KeyedRows,
}

/// What [`ShardPlan::build_shard`] wrote and measured.
#[derive(Serialize, Deserialize)]
pub struct BuiltShard {
    shard: Shard,
    key_rules: KeyRules,
    schema: Schema,
    truth: Truth,
    calibration: Calibration,
}

impl ShardPlan {
    /// A plan for this many shards, each with these settings.
    pub fn new(settings: Settings, shards: usize) -> Result<Self> {
        settings.validate()?;
        require!((1..=MAX_SHARDS).contains(&shards), "shards must be from 1 to {MAX_SHARDS}, not {shards}");
        Ok(Self { settings, shards, regions: None, tests: KeyedRows::default() })
    }

    /// The settings of each shard.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Checks the rows, and returns a piece for each shard.
    pub fn split_by_key(
        &self,
        vectors: &[f32],
        keys: &[Key],
        attributes: Option<&AttributeTable>,
    ) -> Result<Vec<Vec<u8>>> {
        let count = self.settings.metric.check_rows(vectors, self.settings.dim)?;
        check_keys(keys, count, KeyRules::default())?;
        check_attributes(attributes, count)?;
        self.split_rows(vectors, keys, attributes, 0..count)
    }

    /// The same for some `rows` of a call that has been checked.
    pub(super) fn split_rows(
        &self,
        vectors: &[f32],
        keys: &[Key],
        attributes: Option<&AttributeTable>,
        rows: std::ops::Range<usize>,
    ) -> Result<Vec<Vec<u8>>> {
        let dim = self.settings.dim;
        let mut pieces = vec![Vec::new(); self.shards];
        for row in rows {
            let own = attributes.and_then(|table| table.row(row)).unwrap_or_default();
            write_row(&mut pieces[shard_of(&keys[row], self.shards)], &keys[row], &vectors[row * dim..][..dim], own)?;
        }
        Ok(pieces)
    }

    /// This plan with regions. Each group is a random sample of the input, so it reads only as many as it needs.
    pub fn fit_regions<G: IntoIterator<Item = impl BufRead>>(
        &self,
        groups: impl IntoIterator<Item = Result<G>>,
        threads: Option<usize>,
    ) -> Result<Self> {
        let Settings { dim, metric, seed, .. } = self.settings;
        let wanted = TEST_QUERIES + LEAST_SAMPLE.max(SAMPLE_PER_REGION * self.shards);
        let mut sample = KeyedRows::default();
        let mut random = Pcg64::seed_from_u64(seed);
        for group in groups {
            let rows = KeyedRows::read(group?, dim)?;
            let mut order = latest_rows(&rows.keys)?;
            for &row in &*order.partial_shuffle(&mut random, wanted - sample.keys.len()).0 {
                sample.push(rows.keys[row].clone(), &rows.vectors[row * dim..][..dim])?;
            }
            if sample.keys.len() == wanted {
                break;
            }
        }
        // Regions flatter the vectors that they were fitted on, so others test them.
        let fitted = sample.keys.len() - TEST_QUERIES.min(sample.keys.len() / 2);
        let tests = KeyedRows {
            keys: sample.keys.split_off(fitted),
            vectors: sample.vectors.split_off(fitted * dim),
            ..KeyedRows::default()
        };
        let regions = Regions::fit(&sample.vectors, dim, metric, self.shards, &mut random, &Workers::new(threads)?)?;
        Ok(Self { regions: Some(regions), tests, ..self.clone() })
    }

    /// Cuts a group from [`split_by_key`](Self::split_by_key) into a piece for each region.
    pub fn split_by_region(
        &self,
        group: impl IntoIterator<Item = impl BufRead>,
        threads: Option<usize>,
    ) -> Result<Vec<Vec<u8>>> {
        let regions = self.regions.as_ref().ok_or_else(|| Error::Invalid("the plan has no regions yet".into()))?;
        let dim = self.settings.dim;
        let rows = KeyedRows::read(group, dim)?;
        let assigned = regions.assign(&rows.vectors, dim, &Workers::new(threads)?)?;
        let mut pieces = vec![vec![]; self.shards];
        for row in latest_rows(&rows.keys)? {
            let own = rows.attributes.row(row).unwrap_or_default();
            write_row(&mut pieces[assigned[row]], &rows.keys[row], &rows.vectors[row * dim..][..dim], own)?;
        }
        Ok(pieces)
    }

    /// Builds the shard `number` from its group, into the [`workspace`](super::ShardDraft::workspace) of a draft.
    /// The same group gives the same bytes under the same name.
    pub fn build_shard(
        &self,
        number: usize,
        group: impl IntoIterator<Item = impl BufRead>,
        workspace: &Path,
        threads: Option<usize>,
        progress: Option<Progress>,
    ) -> Result<BuiltShard> {
        require!(workspace.is_dir(), "{} is not on storage that this machine shares", workspace.display());
        let index = Index::with_settings(self.settings.clone())?;
        let rows = KeyedRows::read(group, self.settings.dim)?;
        let progress = progress.map(|progress| progress as Progress);
        index.add_with(
            &rows.vectors,
            Add { keys: Some(&rows.keys), attributes: Some(&rows.attributes), threads, progress },
        )?;
        drop(rows);
        let truth = reach::truth(&index, &self.tests, threads)?;
        Ok(BuiltShard {
            shard: Shard::save(&index, number, workspace)?,
            key_rules: index.key_rules(),
            schema: index.schema(),
            truth,
            calibration: index.calibration(),
        })
    }

    pub(super) fn manifest(&self, built: &[BuiltShard]) -> Result<Manifest> {
        let in_order = built.iter().map(|built| built.shard.number).eq(0..self.shards);
        require!(in_order, "a commit takes each of the {} shards, in order", self.shards);
        let queries: Vec<&[f32]> = self.tests.vectors.chunks_exact(self.settings.dim).collect();
        let truths: Vec<&Truth> = built.iter().map(|built| &built.truth).collect();
        let measure = |regions| reach::measure(regions, self.settings.metric, &queries, &truths);
        let largest = built.iter().max_by_key(|built| built.shard.vectors);
        let key_rules = built.iter().try_fold(KeyRules::default(), |rules, built| rules.joined(built.key_rules))?;
        let mut schema = Schema::default();
        built.iter().try_for_each(|built| schema.extend(&built.schema))?;
        Ok(Manifest {
            schema,
            settings: self.settings.clone(),
            key_rules,
            shards: built.iter().map(|built| built.shard).collect(),
            reach: self.regions.as_ref().map(measure).unwrap_or_default(),
            regions: self.regions.clone(),
            calibration: largest.map(|built| built.calibration.clone()).unwrap_or_default(),
            auditor: Default::default(),
        })
    }
}
