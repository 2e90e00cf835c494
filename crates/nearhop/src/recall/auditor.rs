//! Answering queries at the depth that audits of others like them call for.
//!
//! Searches share only counters and snapshots that are swapped whole, so none waits for another. Threads that race may
//! lose an observation. Calls that come one after another lose none, and every choice follows from their counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwap;
use serde::Serialize;

use super::audit::{Answered, Call};
use super::evidence::{Evidence, Goal, Plan};
use super::traffic::{Part, Signs, Traffic, WINDOW, signs};
use crate::Result;
use crate::crew::Crew;
use crate::search::{Batch, Depth, Effort, Found, Neighbours, Searcher, Work};

/// A batch is answered in blocks, each at the depth that those before it showed. They grow from the least to the most.
const LEAST_BLOCK: u64 = 256;
const MOST_BLOCK: u64 = 4096;
/// The queries that are audited together, before the plan is looked at again.
const WAVE: usize = 32;
/// An answer is searched for again if its kind turns out to need more than this many more rungs.
const SHORTFALL: f32 = 1.0;
/// See [`Target::for_strays`].
const MINORITY: f64 = 0.04;
const MOST_LENIENCE: f64 = 4.0;
/// Without a calibration that meets the target, audits start from a beam of this many times k.
const GUESSED_BEAM: usize = 16;

/// What the audit has seen of the searches that had a recall target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ObservedRecall {
    /// The estimated mean recall of their answers.
    pub recall: f64,
    /// The lower end of its 95% confidence interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// How many queries there were.
    pub queries: u64,
    /// How many of them were audited.
    pub audited: u64,
}

/// Sets the depth of searches from their own queries. It holds statistics, and no query.
#[derive(Default)]
pub struct Auditor {
    streams: ArcSwap<Vec<(Class, Arc<Stream>)>>,
}

/// Queries that differ in this never share audits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// In half octaves.
    k: u32,
    /// How many times the filter halves the rows, in steps of two.
    filter: Option<u8>,
}

/// The queries of one class.
struct Stream {
    /// That of its first query.
    goal: Goal,
    traffic: ArcSwap<Traffic<Account>>,
    queries: AtomicU64,
    /// The signs of lone queries, until they fill a window.
    window: [[AtomicU32; size_of::<Signs>() / 4]; WINDOW],
}

/// The queries of one kind.
#[derive(Default)]
struct Account {
    evidence: ArcSwap<Evidence>,
    queries: AtomicU64,
    /// Approximate answers that the evidence has yet to count, and the bits of the latest one's level.
    served: AtomicU64,
    level: AtomicU32,
}

impl Auditor {
    /// Answers a batch. An `effort` of [`Effort::Target`] must have been spelled out.
    pub fn search(&self, searcher: &impl Searcher, batch: Batch, effort: Effort, crew: &Crew) -> Result<Neighbours> {
        let mut call = Call::new(searcher, batch, crew);
        let found = self.answer(&mut call, &batch.rows(), effort)?;
        Ok(Neighbours::from_rows(found.into_iter().map(|found| found.row), batch.k, call.work))
    }

    /// The same for some `rows` of a batch.
    pub(super) fn answer(&self, call: &mut Call<impl Searcher>, rows: &[usize], effort: Effort) -> Result<Vec<Found>> {
        let batch = call.batch;
        if batch.k == 0 {
            return Ok(vec![Found::default(); rows.len()]);
        }
        let recall = match effort {
            Effort::Recall(recall) => recall,
            Effort::Ef(ef) => return call.searcher.find(&batch, rows, Depth::Fixed(ef), call.crew, &mut call.work),
            Effort::Exact | Effort::Target => 1.0,
        };
        if !batch.has_filter_per_query() {
            return self.answer_class(call, Class::of(call.searcher, &batch)?, rows, recall);
        }
        let class = |(at, &row): (usize, &usize)| Ok((Class::of(call.searcher, &batch.for_row(row))?, at));
        let mut classes = rows.iter().enumerate().map(class).collect::<Result<Vec<_>>>()?;
        classes.sort_unstable();
        let mut all = vec![Found::default(); rows.len()];
        for members in classes.chunk_by(|a, b| a.0 == b.0) {
            let rows: Vec<usize> = members.iter().map(|&(_, at)| rows[at]).collect();
            for (&(_, at), found) in members.iter().zip(self.answer_class(call, members[0].0, &rows, recall)?) {
                all[at] = found;
            }
        }
        Ok(all)
    }

    fn answer_class(
        &self,
        call: &mut Call<impl Searcher>,
        class: Option<Class>,
        rows: &[usize],
        recall: f64,
    ) -> Result<Vec<Found>> {
        let (Some(class), Some(goal)) = (class, Goal::new(call.batch.k, recall)) else {
            return call.searcher.find(&call.batch, rows, Depth::Exact, call.crew, &mut call.work);
        };
        let streams = self.streams.load();
        let created;
        let stream = match streams.iter().find(|(known, _)| *known == class) {
            Some((_, stream)) => stream,
            None => {
                created = Arc::new(Stream::new(goal));
                self.streams.rcu(|streams| {
                    let others = streams.iter().filter(|(known, _)| *known != class).cloned();
                    others.chain([(class, created.clone())]).collect::<Vec<_>>()
                });
                &created
            }
        };
        let mut all = Vec::with_capacity(rows.len());
        while all.len() < rows.len() {
            let rest = &rows[all.len()..];
            let block = stream.queries.load(Relaxed).clamp(LEAST_BLOCK, MOST_BLOCK) as usize;
            let answers = stream.answer(call, &rest[..block.min(rest.len())], Target { recall, goal })?;
            all.extend(answers.into_iter().map(|answered| answered.found));
        }
        Ok(all)
    }

    /// The plan for the next query, if all so far were of one class and it has been audited.
    pub(super) fn plan(&self, k: usize, recall: f64) -> Option<Plan> {
        let streams = self.streams.load();
        let [(_, stream)] = &streams[..] else { return None };
        stream.traffic.load().expected().evidence.load().plan(Goal::new(k, recall)?)
    }

    /// Starts afresh, for when the index is no longer the one that was audited.
    pub fn forget(&self) {
        self.streams.store(Arc::default());
    }

    /// None before any audit.
    pub fn observed(&self) -> Option<ObservedRecall> {
        let (mut queries, mut audited) = (0, 0);
        let (mut missed, mut variance) = (0.0, 0.0);
        for (_, stream) in self.streams.load().iter() {
            for account in stream.traffic.load().all() {
                let mut evidence = Evidence::clone(&account.evidence.load());
                evidence.serve(account.served.load(Relaxed), f32::from_bits(account.level.load(Relaxed)));
                let (misses, error) = evidence.served_misses(stream.goal);
                queries += account.queries.load(Relaxed);
                audited += evidence.audited;
                missed += misses;
                variance += error * error;
            }
        }
        let recall = 1.0 - missed / queries as f64;
        let margin = 1.96 * variance.sqrt() / queries as f64;
        let (low, high) = ((recall - margin).max(0.0), (recall + margin).min(1.0));
        (audited > 0).then_some(ObservedRecall { recall, low, high, queries, audited })
    }
}

/// The depth that meets `recall` on queries like a random `sample` of them, of which it searches as few as it needs.
pub fn depth_for_sample(
    searcher: &impl Searcher,
    sample: Batch,
    recall: f64,
    crew: &Crew,
    work: &mut Work,
) -> Result<Depth> {
    let (Some(_), Some(goal)) = (searcher.share_kept(&sample)?, Goal::new(sample.k, recall)) else {
        return Ok(Depth::Exact);
    };
    let (account, target) = (Account::default(), Target { recall, goal });
    let mut call = Call::new(searcher, Batch { sharing: WAVE, ..sample }, crew);
    let mut plan = account.plan(&call, target);
    for rows in sample.rows().chunks(WAVE) {
        let mut wave = call.answer(rows, plan.level)?;
        account.audit(&mut call, wave.iter_mut().collect(), plan, target)?;
        plan = account.plan(&call, target);
        if plan.is_settled() {
            break;
        }
    }
    *work += call.work;
    Ok(if plan.rate < 1.0 { call.ladder().depth(plan.level) } else { Depth::Exact })
}

impl Class {
    /// That of a batch with one filter. None if it needs no audit.
    fn of(searcher: &impl Searcher, batch: &Batch) -> Result<Option<Self>> {
        let class = |share: f64| Self {
            k: batch.k.saturating_mul(batch.k).ilog2(),
            filter: batch.filter.map(|_| (-share.clamp(1e-6, 1.0).log2() / 2.0).round() as u8),
        };
        Ok(searcher.share_kept(batch)?.map(class))
    }
}

#[derive(Clone, Copy)]
struct Target {
    recall: f64,
    goal: Goal,
}

impl Target {
    /// Any kind has a few strays, and those can be very slow to get right. Fewer than [`MINORITY`] of its queries may
    /// miss as much in all as that many would, up to [`MOST_LENIENCE`] times the target's share each.
    fn for_strays(self, traffic: &Traffic<Account>, strays: Part) -> Self {
        let queries = |part| traffic.get(part).queries.load(Relaxed) as f64 + 1.0;
        let lenience =
            (MINORITY * queries(Part { stray: false, ..strays }) / queries(strays)).clamp(1.0, MOST_LENIENCE);
        Self { goal: self.goal.relaxed(lenience as f32), ..self }
    }
}

impl Stream {
    fn new(goal: Goal) -> Self {
        Self { goal, traffic: ArcSwap::default(), queries: AtomicU64::new(0), window: Default::default() }
    }

    /// Searches as the latest queries needed, sees what kind each query is, and then gives each what its kind needs.
    fn answer(&self, call: &mut Call<impl Searcher>, rows: &[usize], target: Target) -> Result<Vec<Answered>> {
        let before = self.traffic.load();
        let level = |account: &Account| account.plan(call, target).level;
        let level = level(before.expected()).max(before.alternate().map_or(0.0, level));
        let mut answers = call.answer(rows, level)?;

        let (after, mut parts) = self.watch(&before, &answers);
        let traffic = after.as_ref().unwrap_or(&before);
        while let Some(part) = parts.iter().find_map(|&part| part) {
            let members = answers.iter_mut().zip(&mut parts).filter(|(_, own)| **own == Some(part));
            let members = members.map(|(answered, own)| own.take().map(|_| answered));
            let target = if part.stray { target.for_strays(traffic, part) } else { target };
            traffic.get(part).settle(call, &mut members.flatten().collect::<Vec<_>>(), target)?;
        }
        Ok(answers)
    }

    /// Returns the traffic with these queries taken in, if that changed it, and each one's part of it.
    fn watch(
        &self,
        before: &Traffic<Account>,
        answers: &[Answered],
    ) -> (Option<Arc<Traffic<Account>>>, Vec<Option<Part>>) {
        let first = self.queries.fetch_add(answers.len() as u64, Relaxed) as usize;
        let mut after = None;
        let mut parts = Vec::with_capacity(answers.len());
        let mut window = [Signs::default(); WINDOW];
        // A query joins the kind that its window turns out to be of, where the window ends within this call.
        while parts.len() < answers.len() {
            let start = (first + parts.len()) % WINDOW;
            let end = WINDOW.min(start + answers.len() - parts.len());
            window[start..end].iter_mut().zip(&answers[parts.len()..]).for_each(|(to, from)| *to = signs(&from.found));
            if end == WINDOW {
                for (signs, kept) in window[..start].iter_mut().zip(&self.window) {
                    *signs = kept.each_ref().map(|bits| f32::from_bits(bits.load(Relaxed)));
                }
                after.get_or_insert_with(|| before.clone()).watch(&window);
            } else {
                for (signs, kept) in window.iter().zip(&self.window).take(end).skip(start) {
                    kept.iter().zip(signs).for_each(|(bits, sign)| bits.store(sign.to_bits(), Relaxed));
                }
            }
            let traffic = after.as_ref().unwrap_or(before);
            parts.extend(window[start..end].iter().map(|signs| Some(traffic.part_of(signs))));
        }
        (after.map(Arc::new).inspect(|after| self.traffic.store(after.clone())), parts)
    }
}

impl Account {
    fn plan(&self, call: &Call<impl Searcher>, target: Target) -> Plan {
        self.evidence.load().plan(target.goal).unwrap_or_else(|| {
            let k = call.batch.k;
            let beam = call.searcher.calibrated_beam(k, target.recall).unwrap_or(GUESSED_BEAM * k);
            Plan { level: call.ladder().rung(beam) as f32, rate: 1.0 }
        })
    }

    fn audit(
        &self,
        call: &mut Call<impl Searcher>,
        wave: Vec<&mut Answered>,
        plan: Plan,
        target: Target,
    ) -> Result<()> {
        let audits = call.audit(wave, self.evidence.load().audited, plan)?;
        let served = self.served.swap(0, Relaxed);
        self.evidence.rcu(|evidence| {
            let mut evidence = Evidence::clone(evidence);
            evidence.serve(served, f32::from_bits(self.level.load(Relaxed)));
            evidence.add(&audits, plan, target.goal);
            evidence
        });
        Ok(())
    }

    /// Audits those of `members` that are due, and searches again for any that then prove to need it.
    fn settle(&self, call: &mut Call<impl Searcher>, members: &mut [&mut Answered], target: Target) -> Result<()> {
        let first = self.queries.fetch_add(members.len() as u64, Relaxed);
        let plan = loop {
            let plan = self.plan(call, target);
            let drawn = (first..).map(draw).zip(members.iter_mut());
            let mut due: Vec<_> = drawn.filter(|(draw, member)| *draw < plan.rate && !member.audited).collect();
            if due.is_empty() || call.sparing && plan.rate < 1.0 {
                break plan;
            }
            // The lowest draws are spread over the whole block.
            due.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let wave = due.into_iter().take(WAVE).map(|(_, member)| &mut **member).collect();
            self.audit(call, wave, plan, target)?;
        };
        let is_approximate = |member: &Answered| !member.audited && !member.found.exact;
        let mut level = members[0].level;
        if plan.level > level + SHORTFALL {
            level = plan.level;
            let short: Vec<_> = members.iter_mut().filter(|member| is_approximate(member)).collect();
            let rows: Vec<usize> = short.iter().map(|member| member.row).collect();
            let sharing = if 2 * rows.len() < LEAST_BLOCK as usize { rows.len() } else { call.batch.sharing };
            let found = call.find(&rows, call.ladder().depth(level), sharing)?;
            short.into_iter().zip(found).for_each(|(member, found)| member.found = found);
        }
        self.served.fetch_add(members.iter().filter(|member| is_approximate(member)).count() as u64, Relaxed);
        self.level.store(level.to_bits(), Relaxed);
        Ok(())
    }
}

/// A number below 1 for the n-th query. Multiples of the golden ratio are evenly spread, and in step with no period.
fn draw(n: u64) -> f32 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    (n.wrapping_mul(GOLDEN) >> 40) as f32 / (1 << 24) as f32
}
