//! A search over shards: which of them each query visits, and merging what they find.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::reach::reach_for;
use super::regions::Position;
use crate::attributes::Attributes;
use crate::base::{Key, MAX_EF, Result, Workers, require};
use crate::filter::Filter;
use crate::index::Index;
use crate::search::{Batch, Depth, Found, Neighbours, Search, Searcher, Work, keep_nearest};

/// Of the misses that a recall target allows, the share that goes to shards left unvisited. Walks get the rest.
const UNVISITED_SHARE: f64 = 0.5;
/// At the beam that met this recall in one shard, an adaptive search may leave this share of its neighbours unvisited.
const USUAL_RECALL: f64 = 0.99;
const USUAL_UNVISITED: f64 = 0.003;
/// That share falls as this power of the beam, as a walk's misses do. Below the least, every shard is visited.
const UNVISITED_POWER: f64 = 1.5;
const LEAST_UNVISITED: f64 = 0.001;
/// That beam, over k, for a folder that does not record it.
const GUESSED_BEAM: usize = 6;
/// A beam in every shard is quick up to this, or up to so many times the usual one.
const QUICK_BEAM: usize = 512;
const QUICK_TIMES_USUAL: usize = 4;
/// About this many codes are scored in the time that a scan takes for one vector.
const CODES_PER_VECTOR: u64 = 4;

/// Some queries for one shard.
pub struct Visit {
    /// The shard's number.
    pub shard: usize,
    /// How hard it must try.
    pub effort: VisitEffort,
    /// The queries' rows in their batch.
    pub rows: Vec<usize>,
    /// Where each one's answer goes.
    places: Vec<usize>,
}

/// How hard a shard must try. It can be serialised, to reach a shard in another process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct VisitEffort {
    pub(super) depth: Depth,
    pub(super) sharing: usize,
}

/// What a shard found for a [`Visit`].
#[derive(Default)]
pub struct Answer {
    /// For each query.
    pub found: Vec<Found>,
    /// What the search computed.
    pub work: Work,
}

impl Answer {
    /// Searches one shard for the `queries` of a visit. The `effort` of `options` is not used.
    pub fn find(shard: &Index, queries: &[f32], k: usize, effort: VisitEffort, options: &Search) -> Result<Self> {
        let batch = Batch::new(queries, k, options, (shard.dim(), shard.metric()), shard.len())?;
        options.run(|workers| Self::find_rows(shard, &batch, &batch.rows(), effort, workers))
    }

    /// The keys of one shard that pass a filter, which the manifest has checked.
    pub fn keys(shard: &Index, filter: Filter) -> Result<Vec<Key>> {
        shard.keys_unchecked(filter)
    }

    /// The attributes of keys that one shard holds, under names that the manifest has checked.
    pub fn attributes(shard: &Index, keys: &[Key], names: Option<&[&str]>) -> Result<Vec<Attributes>> {
        shard.attributes_unchecked(keys, names)
    }

    pub(super) fn find_rows(
        shard: &Index,
        batch: &Batch,
        rows: &[usize],
        effort: VisitEffort,
        workers: &Workers,
    ) -> Result<Self> {
        let batch = Batch { k: batch.k.min(shard.len()), sharing: effort.sharing, ..*batch };
        let mut work = Work::default();
        let found = shard.find(&batch, rows, effort.depth, workers, &mut work)?;
        Ok(Self { found, work })
    }
}

/// The nearest `k` so far, for each of some queries.
pub(super) struct Merged {
    k: usize,
    grouped: bool,
    pub found: Vec<Found>,
    /// How many shards have answered each, and how many of them exactly.
    visited: Vec<usize>,
    scanned: Vec<usize>,
    pub work: Work,
}

impl Merged {
    pub fn take(&mut self, visit: &Visit, answer: Answer) -> Result<()> {
        require!(answer.found.len() == visit.rows.len(), "a shard's answer does not match its queries");
        for (&place, found) in visit.places.iter().zip(answer.found) {
            let merged = &mut self.found[place];
            if self.visited[place] == 0 {
                merged.placement = found.placement;
            }
            self.visited[place] += 1;
            self.scanned[place] += usize::from(found.exact);
            if self.grouped {
                merged.merge_groups(found.row.into_iter().zip(found.groups), self.k);
                continue;
            }
            let before = merged.row.len();
            let bound = merged.row.get(self.k - 1).map_or(f32::INFINITY, |last| last.0);
            merged.row.extend(found.row.into_iter().filter(|one| one.0 <= bound));
            if merged.row.len() > before {
                keep_nearest(&mut merged.row, self.k);
            }
        }
        self.work += answer.work;
        Ok(())
    }
}

/// Shards, wherever they are held.
pub(super) trait Shards {
    fn manifest(&self) -> &Manifest;

    /// About what share of the keys a filter keeps.
    fn share_kept(&self, filter: Filter) -> Result<f64> {
        Ok(filter.share_of(self.manifest().vectors()))
    }

    /// Runs [`Manifest::gather`] for `rows`, at once or in parts.
    fn gather(&self, batch: &Batch, rows: &[usize], depth: Depth, workers: &Workers) -> Result<Vec<Merged>>;
}

impl<S: Shards> Searcher for S {
    fn find(
        &self,
        batch: &Batch,
        rows: &[usize],
        depth: Depth,
        workers: &Workers,
        work: &mut Work,
    ) -> Result<Vec<Found>> {
        let parts = self.gather(batch, rows, depth, workers)?;
        parts.iter().for_each(|part| *work += part.work);
        Ok(parts.into_iter().flat_map(|part| part.found).collect())
    }

    fn share_kept(&self, batch: &Batch) -> Result<Option<f64>> {
        batch.filter.map_or(Ok(1.0), |filter| Shards::share_kept(self, filter)).map(Some)
    }

    fn calibrated_beam(&self, k: usize, recall: f64) -> Option<usize> {
        self.manifest().calibrated_beam(k, recall)
    }

    fn first_slow_beam(&self, batch: &Batch, beams: &[usize]) -> Result<usize> {
        let quick = QUICK_BEAM.max(QUICK_TIMES_USUAL * self.manifest().usual_beam(batch.k));
        Ok(beams.partition_point(|&ef| ef <= quick))
    }

    fn scan_over(&self, batch: &Batch, work: Work) -> Result<f64> {
        let rows = Searcher::share_kept(self, batch)?.unwrap_or(1.0) * self.manifest().vectors() as f64;
        Ok(rows / (work.exact_distances + work.code_scores / CODES_PER_VECTOR) as f64)
    }
}

/// Shards that a callback reaches.
struct Remote<'a, F> {
    manifest: &'a Manifest,
    ask: RefCell<F>,
}

impl<F: FnMut(&[Visit]) -> Result<Vec<Answer>>> Shards for Remote<'_, F> {
    fn manifest(&self) -> &Manifest {
        self.manifest
    }

    fn gather(&self, batch: &Batch, rows: &[usize], depth: Depth, _: &Workers) -> Result<Vec<Merged>> {
        let merged = self.manifest.gather(batch, rows, depth, |visits, merged| {
            let answers = self.ask.borrow_mut()(visits)?;
            require!(answers.len() == visits.len(), "{} of {} shards answered", answers.len(), visits.len());
            visits.iter().zip(answers).try_for_each(|(visit, answer)| merged.take(visit, answer))
        });
        merged.map(|merged| vec![merged])
    }
}

impl Manifest {
    /// Searches shards that are held elsewhere, as [`ShardedIndex::search_with`] would. This manifest keeps the audit.
    ///
    /// `ask` is called once or twice, and more often while queries are audited. It must yield an [`Answer::find`] for
    /// each visit, in order, with this `k`, and with the queries and filters of the visit's rows.
    ///
    /// [`ShardedIndex::search_with`]: super::ShardedIndex::search_with
    #[doc(hidden)]
    pub fn scatter(
        &self,
        queries: &[f32],
        k: usize,
        options: &Search,
        ask: impl FnMut(&[Visit]) -> Result<Vec<Answer>>,
    ) -> Result<Neighbours> {
        self.search(&Remote { manifest: self, ask: RefCell::new(ask) }, queries, k, options)
    }

    pub(super) fn search(
        &self,
        shards: &impl Shards,
        queries: &[f32],
        k: usize,
        options: &Search,
    ) -> Result<Neighbours> {
        options.check_names(self.schema())?;
        let batch = Batch::new(queries, k, options, (self.settings.dim, self.settings.metric), self.vectors())?;
        options.run(|workers| self.auditor.search(shards, batch, options.effort.or(self.settings.recall), workers))
    }

    /// How many shards a query like the stored vectors must visit on average, as measured when the index was built.
    pub fn mean_visits(&self, k: usize, recall: f64) -> f64 {
        let reach = reach_for(&self.reach, k, 1.0 - UNVISITED_SHARE * (1.0 - recall));
        let points = self.reach.iter().find(|curve| curve.k >= k).map_or(&[][..], |curve| &curve.points);
        let point = reach.and_then(|reach| points.iter().rfind(|point| point.reach <= reach));
        point.map_or(self.shards() as f64, |point| point.shards)
    }

    fn calibrated_beam(&self, k: usize, recall: f64) -> Option<usize> {
        self.calibration.ef_for(k, recall, self.calibration.nodes)
    }

    fn usual_beam(&self, k: usize) -> usize {
        self.calibrated_beam(k, USUAL_RECALL).unwrap_or(GUESSED_BEAM * k).min(MAX_EF)
    }

    /// How far beyond its own region a query looks at this depth. None if it visits every shard.
    fn reach_at(&self, k: usize, depth: Depth) -> Option<f32> {
        let unvisited = match depth {
            Depth::Fixed(_) => UNVISITED_SHARE * (1.0 - self.settings.recall),
            Depth::Adaptive(ef) | Depth::Thorough(ef) => {
                let share = USUAL_UNVISITED * (self.usual_beam(k) as f64 / ef as f64).powf(UNVISITED_POWER);
                (share >= LEAST_UNVISITED && ef <= MAX_EF).then_some(share)?
            }
            Depth::Exact => return None,
        };
        reach_for(&self.reach, k, 1.0 - unvisited)
    }

    /// `visit` must put the answer to each visit into the merged rows.
    pub(super) fn gather(
        &self,
        batch: &Batch,
        rows: &[usize],
        depth: Depth,
        mut visit: impl FnMut(&[Visit], &mut Merged) -> Result<()>,
    ) -> Result<Merged> {
        let k = batch.k;
        let count = rows.len();
        let found = vec![Found::default(); count];
        let mut merged = Merged {
            k,
            grouped: batch.group_by.is_some(),
            found,
            visited: vec![0; count],
            scanned: vec![0; count],
            work: Work::default(),
        };
        let visits = |goes: &dyn Fn(usize, usize) -> bool| {
            let visit = |shard| {
                let places: Vec<usize> = (0..count).filter(|&place| goes(place, shard)).collect();
                let effort = VisitEffort { depth, sharing: batch.sharing.min(places.len()) };
                Visit { shard, effort, rows: places.iter().map(|&place| rows[place]).collect(), places }
            };
            (0..self.shards()).map(visit).filter(|visit| !visit.rows.is_empty()).collect::<Vec<_>>()
        };
        // The reach was measured without a filter, and one can put the nearest eligible keys anywhere.
        match self.regions.as_ref().zip(self.reach_at(k, depth)).filter(|_| batch.filter.is_none()) {
            None => visit(&visits(&|_, _| true), &mut merged)?,
            Some((regions, reach)) => {
                let positions: Vec<Position> = rows.iter().map(|&row| regions.position(batch.query(row))).collect();
                visit(&visits(&|place, shard| positions[place].own_region == shard), &mut merged)?;
                let onward = visits(&|place, shard| {
                    let kth = merged.found[place].row.get(k - 1).map(|last| last.0);
                    positions[place].own_region != shard
                        && positions[place].reaches(shard, reach, self.settings.metric, kth)
                });
                visit(&onward, &mut merged)?;
            }
        }
        merged.found.iter_mut().zip(&merged.scanned).for_each(|(found, &scans)| found.exact = scans == self.shards());
        Ok(merged)
    }
}
