//! What audits have shown of one kind of query, and the depth and the further audits that it calls for.

use super::ladder::{RUNGS, TOP};

/// A target is taken as met only this many standard errors beyond it...
const MARGIN: f32 = 0.5;
/// ...and only if recall that is this many standard errors lower is still within the goal's tolerance.
const CONFIDENCE: f32 = 3.0;
/// Every query is audited until there are this many audits, or more if the goal is hard to verify.
const LEAST_AUDITS: f32 = 100.0;
/// A goal that needs more audits than this is met by exact search.
const MOST_AUDITS: f32 = 5000.0;
/// The share of queries audited then falls as this power of the audits, down to one in so many.
const RATE_POWER: i32 = 10;
const LEAST_RATE: f32 = 1.0 / 768.0;
/// While it is the tolerance and not the margin that sets the level, more audits buy speed. This share is audited at
/// that point, and no more than when in doubt.
const IMPRECISE_RATE: f32 = 1.0 / 64.0;
/// Queries can get harder with no other sign of it. Recent audits that miss this many bad queries' worth more than
/// twice what is allowed put the older ones in doubt, and this many overturn them.
const DOUBTFUL_EXCESS: f32 = 0.4;
const DECISIVE_EXCESS: f32 = 2.4;
const DOUBTFUL_RATE: f32 = 1.0 / 16.0;
/// Overturned audits count as this many.
const OVERTURNED_AUDITS: f32 = 16.0;
/// An audit is forgotten after about this many times the audits that the goal needs.
const MEMORY: f32 = 10.0;
/// An audit vouches for a level only if it looked this many rungs deeper, which is a beam four times as wide.
const OVERSIGHT: usize = 4;
/// Misses that fall faster than this from one rung to the next may do so all at once, as where a scan takes over.
/// Then no level between the two is safe.
const STEEPEST: f32 = 3.0;
/// Walks go astray if the last misses that amount to this many whole rows lose so many times what a bad query does.
const ASTRAY_ROWS: f32 = 1.5;
const ASTRAY_SIZE: f32 = 2.4;
/// Such queries are rare and lose everything, so it takes this many times the audits to rule them out.
const ASTRAY_AUDITS: f32 = 2.5;

/// A recall target at some `k`.
#[derive(Clone, Copy)]
pub struct Goal {
    pub recall: f64,
    /// The share of neighbours that may be missed, and how many more may be by bad luck.
    allowed: f32,
    tolerance: f32,
    /// The squared miss of one bad query. A sample without one does not show that there are none.
    bad_query: f32,
    /// The fewest that can verify it.
    pub audits: f32,
}

impl Goal {
    /// None if it is too near 1 to verify.
    pub fn new(k: usize, recall: f64) -> Option<Self> {
        let allowed = (1.0 - recall) as f32;
        let tolerance = allowed.min(0.009 + allowed / 10.0);
        // A walk that goes astray loses about half of its row, however long that is.
        let bad_query = (1.0 / k as f32).max(0.25);
        let audits = LEAST_AUDITS.max((CONFIDENCE + 1.0) * bad_query.sqrt() / (allowed + tolerance));
        (audits <= MOST_AUDITS).then_some(Self { recall, allowed, tolerance, bad_query, audits })
    }

    /// The goal that allows so many `times` the misses, but never many more.
    pub fn relaxed(self, times: f32) -> Self {
        const MOST_EXTRA: f32 = 0.03;
        let times = times.min(1.0 + MOST_EXTRA / self.allowed);
        Self { allowed: self.allowed * times, tolerance: self.tolerance * times, ..self }
    }
}

/// How deep to search, and what share of the queries to audit.
#[derive(Clone, Copy)]
pub struct Plan {
    pub level: f32,
    pub rate: f32,
    /// Whether what walks miss is whole rows. A somewhat deeper one then often misses the same.
    pub astray: bool,
}

impl Plan {
    /// Whether audits have become rare.
    pub fn is_settled(self) -> bool {
        self.rate <= IMPRECISE_RATE
    }

    /// The rung that an audit must look to.
    pub fn reference(self) -> usize {
        TOP.min(self.level.ceil() as usize + OVERSIGHT + 1)
    }
}

/// One audited query: the share of its neighbours that each rung missed, up to the rung that it was judged against.
pub type Audit = Vec<f32>;

/// Sums over audits, in which old ones count for less.
///
/// Audits differ in depth. So what a rung misses is the sum of what each later rung adds, among the audits that got
/// that far.
#[derive(Clone, Default)]
pub struct Evidence {
    pub audited: u64,
    /// By rung: the audits that looked so deep, what it found first, and the squares of what it missed.
    looked: [f32; RUNGS],
    gained: [f32; RUNGS],
    squares: [f32; RUNGS],
    missed: [f32; RUNGS],
    /// A cumulative sum of what the latest audits missed at the level in force, beyond twice what is allowed.
    excess: f32,
    /// By rung: the queries that were answered there without an audit.
    served: [f64; RUNGS],
}

impl Evidence {
    /// Takes in audits that were made under `plan`.
    pub fn add(&mut self, audits: &[Audit], plan: Plan, goal: Goal) {
        for missed in audits {
            let at_level = missed.get(plan.level.ceil() as usize).filter(|_| plan.rate < 1.0).copied().unwrap_or(0.0);
            self.excess = (self.excess + (at_level - 2.0 * goal.allowed) / goal.bad_query.sqrt()).max(0.0);
            let mut kept = 1.0 - 1.0 / (MEMORY * goal.audits);
            if self.excess > DECISIVE_EXCESS {
                kept = kept.min(OVERTURNED_AUDITS / self.looked[0]);
                self.excess = 0.0;
            }
            for rung in 0..RUNGS {
                let here = missed.get(rung).copied().unwrap_or(0.0);
                let below = rung.checked_sub(1).and_then(|below| missed.get(below)).copied().unwrap_or(here);
                self.looked[rung] = kept * self.looked[rung] + f32::from(rung <= missed.len());
                self.gained[rung] = kept * self.gained[rung] + (below - here);
                self.squares[rung] = kept * self.squares[rung] + here * here;
            }
        }
        self.audited += audits.len() as u64;
        for rung in (0..TOP).rev() {
            let gain = self.gained[rung + 1] / self.looked[rung + 1].max(1.0);
            self.missed[rung] = (self.missed[rung + 1] + gain).clamp(0.0, 1.0);
        }
    }

    /// Counts queries that were answered at `level` without an audit.
    pub fn serve(&mut self, queries: u64, level: f32) {
        let rung = level as usize;
        let share = f64::from(level.fract());
        self.served[rung] += queries as f64 * (1.0 - share);
        self.served[TOP.min(rung + 1)] += queries as f64 * share;
    }

    /// What the served queries missed, in whole rows, and its standard error.
    pub fn served_misses(&self, goal: Goal) -> (f64, f64) {
        let sum = |each: &dyn Fn(usize) -> f32| (0..TOP).map(|rung| self.served[rung] * f64::from(each(rung))).sum();
        (sum(&|rung| self.missed[rung]), sum(&|rung| self.error(rung, goal)))
    }

    /// None before the first audit.
    pub fn plan(&self, goal: Goal) -> Option<Plan> {
        let astray = self.walks_go_astray(goal);
        let goal = if astray { Goal { bad_query: 1.0, audits: ASTRAY_AUDITS * goal.audits, ..goal } } else { goal };
        let likely = self.missed.iter().position(|&missed| missed <= goal.allowed).filter(|_| self.audited > 0)?;
        let overseen = TOP.min(likely + OVERSIGHT);
        let audits = self.looked[overseen];
        let assured = (likely..=overseen).find(|&rung| self.risk(rung, goal) <= goal.allowed);
        let Some(rung) = assured.filter(|_| audits >= goal.audits) else {
            return Some(Plan { level: likely as f32, rate: 1.0, astray });
        };
        let gradual = |&below: &usize| self.missed[below] <= STEEPEST * self.missed[rung];
        let level = rung.checked_sub(1).filter(gradual).map_or(rung as f32, |below| {
            let high = self.risk(below, goal);
            let low = self.risk(rung, goal);
            below as f32 + ((high - goal.allowed) / (high - low)).clamp(0.0, 1.0)
        });
        let imprecision = (CONFIDENCE - MARGIN) * self.error(rung, goal) / goal.tolerance;
        let for_precision = (IMPRECISE_RATE * imprecision.powi(RATE_POWER)).min(DOUBTFUL_RATE);
        let least = if self.excess > DOUBTFUL_EXCESS { DOUBTFUL_RATE } else { LEAST_RATE };
        Some(Plan { level, rate: (goal.audits / audits).powi(RATE_POWER).max(for_precision).max(least), astray })
    }

    fn walks_go_astray(&self, goal: Goal) -> bool {
        let last = self.squares.iter().rposition(|&squares| squares >= ASTRAY_ROWS);
        last.is_some_and(|rung| {
            self.squares[rung] > ASTRAY_SIZE * goal.bad_query * self.missed[rung] * self.looked[rung]
        })
    }

    /// The share of misses that a rung is taken to have.
    fn risk(&self, rung: usize, goal: Goal) -> f32 {
        let error = self.error(rung, goal);
        self.missed[rung] + (MARGIN * error).max(CONFIDENCE * error - goal.tolerance)
    }

    fn error(&self, rung: usize, goal: Goal) -> f32 {
        let Some(&audits) = self.looked.get(rung + 1) else { return 0.0 };
        let spread = (self.squares[rung] - audits * self.missed[rung].powi(2)).max(0.0);
        (spread + goal.bad_query).sqrt() / audits.max(1.0)
    }
}
