//! The audits of one kind of query: choosing which queries to audit, and acting on what they show.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwap;

use super::audit::{Answered, Call};
use super::evidence::{Evidence, Goal, Plan};
use crate::base::{Result, Workers};
use crate::search::{Batch, Depth, Searcher, Work};

/// The queries that are audited together, before the plan is looked at again.
const WAVE: usize = 32;
/// An answer is searched for again if its kind turns out to need more than this many more rungs.
const SHORTFALL: f32 = 1.0;
/// Without a calibration that meets the target, audits start from a beam of this many times k.
const GUESSED_BEAM: usize = 16;
/// About what an audit costs.
const SEARCHES_PER_AUDIT: f64 = 12.0;

#[derive(Default)]
pub struct Account {
    evidence: ArcSwap<Evidence>,
    queries: AtomicU64,
    /// Approximate answers that the evidence has yet to count, and the bits of the latest one's level.
    served: AtomicU64,
    level: AtomicU32,
}

/// What an account has answered so far.
pub struct Totals {
    pub queries: u64,
    pub audited: u64,
    /// The estimated misses, in whole rows, and their standard error.
    pub missed: f64,
    pub error: f64,
}

impl Account {
    pub fn queries(&self) -> u64 {
        self.queries.load(Relaxed)
    }

    pub fn totals(&self, goal: Goal) -> Totals {
        let mut evidence = Evidence::clone(&self.evidence.load());
        evidence.serve(self.served.load(Relaxed), f32::from_bits(self.level.load(Relaxed)));
        let (missed, error) = evidence.served_misses(goal);
        Totals { queries: self.queries(), audited: evidence.audited, missed, error }
    }

    /// None before the first audit.
    pub fn audited_plan(&self, goal: Goal) -> Option<Plan> {
        self.evidence.load().plan(goal)
    }

    pub fn plan(&self, call: &Call<impl Searcher>, goal: Goal) -> Plan {
        self.audited_plan(goal).unwrap_or_else(|| {
            let k = call.batch.k;
            let beam = call.searcher.calibrated_beam(k, goal.recall).unwrap_or(GUESSED_BEAM * k);
            Plan { level: call.ladder().rung(beam) as f32, rate: 1.0, astray: false }
        })
    }

    fn audit(&self, call: &mut Call<impl Searcher>, wave: Vec<&mut Answered>, plan: Plan, goal: Goal) -> Result<()> {
        let audits = call.audit(wave, self.evidence.load().audited, plan)?;
        let served = self.served.swap(0, Relaxed);
        self.evidence.rcu(|evidence| {
            let mut evidence = Evidence::clone(evidence);
            evidence.serve(served, f32::from_bits(self.level.load(Relaxed)));
            evidence.add(&audits, plan, goal);
            evidence
        });
        Ok(())
    }

    /// Audits those of `members` that are due, and searches again for any that then prove to need it.
    pub fn settle(&self, call: &mut Call<impl Searcher>, members: &mut [&mut Answered], goal: Goal) -> Result<()> {
        let first = self.queries.fetch_add(members.len() as u64, Relaxed);
        let plan = loop {
            let plan = self.plan(call, goal);
            let drawn = (first..).map(draw).zip(members.iter_mut());
            let mut due: Vec<_> = drawn.filter(|(draw, member)| *draw < plan.rate && !member.audited).collect();
            if due.is_empty() || call.sparing && plan.rate < 1.0 {
                break plan;
            }
            // The lowest draws are spread over the whole block.
            due.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let wave = due.into_iter().take(WAVE).map(|(_, member)| &mut **member).collect();
            self.audit(call, wave, plan, goal)?;
        };
        let is_approximate = |member: &Answered| !member.audited && !member.found.exact;
        let mut level = members[0].level;
        if plan.level > level + SHORTFALL {
            level = plan.level;
            let short: Vec<_> = members.iter_mut().filter(|member| is_approximate(member)).collect();
            let rows: Vec<usize> = short.iter().map(|member| member.row).collect();
            let sharing = rows.len().min(call.batch.sharing);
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

/// The depth that meets `recall` on so many `queries`, from a random `sample` of them, of which it searches as few as it
/// needs.
pub fn depth_for_sample(
    searcher: &impl Searcher,
    sample: Batch,
    queries: usize,
    recall: f64,
    workers: &Workers,
    work: &mut Work,
) -> Result<Depth> {
    let (Some(_), Some(goal)) = (searcher.share_kept(&sample)?, Goal::new(sample.k, recall)) else {
        return Ok(Depth::Exact);
    };
    sample.require_memory(WAVE)?;
    let account = Account::default();
    let mut call = Call::new(searcher, Batch { sharing: WAVE, ..sample }, workers);
    let mut plan = account.plan(&call, goal);
    for rows in sample.rows().chunks(WAVE) {
        let mut wave = call.answer(rows, plan.level)?;
        // Scanning for all of a few queries costs less than finding out how deep to walk.
        let auditing = SEARCHES_PER_AUDIT * f64::from(goal.audits) / queries as f64;
        if account.audited_plan(goal).is_none() && searcher.scan_over(&sample, wave[0].work)? <= 1.0 + auditing {
            break;
        }
        account.audit(&mut call, wave.iter_mut().collect(), plan, goal)?;
        plan = account.plan(&call, goal);
        if plan.is_settled() {
            break;
        }
    }
    *work += call.work;
    Ok(if plan.rate < 1.0 { call.ladder().depth(plan.level) } else { Depth::Exact })
}
