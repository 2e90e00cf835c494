//! The queries of one class as they arrive: answering them, and sorting them into kinds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwap;

use super::account::{Account, Totals};
use super::audit::{Answered, Call};
use super::evidence::{Goal, Plan};
use super::traffic::{Part, Signs, Traffic, WINDOW, signs};
use crate::base::Result;
use crate::search::{Found, Searcher};

/// A batch is answered in blocks, each at the depth that those before it showed. They grow from the least to the most.
const LEAST_BLOCK: u64 = 256;
const MOST_BLOCK: u64 = 4096;
/// Any kind has a few strays, which can be very slow to get right. If they are less than this share of its queries,
/// they may miss as much in all as that share would, up to so many times the target's misses each.
const MINORITY: f32 = 0.04;
const MOST_LENIENCE: f32 = 4.0;

pub struct Stream {
    /// That of its first query.
    goal: Goal,
    traffic: ArcSwap<Traffic<Account>>,
    queries: AtomicU64,
    /// The signs of lone queries, until they fill a window.
    window: [[AtomicU32; size_of::<Signs>() / 4]; WINDOW],
}

impl Stream {
    pub fn new(goal: Goal) -> Self {
        Self { goal, traffic: ArcSwap::default(), queries: AtomicU64::new(0), window: Default::default() }
    }

    pub fn answer(&self, call: &mut Call<impl Searcher>, rows: &[usize], goal: Goal) -> Result<Vec<Found>> {
        let mut all = Vec::with_capacity(rows.len());
        while all.len() < rows.len() {
            let rest = &rows[all.len()..];
            let block = self.queries.load(Relaxed).clamp(LEAST_BLOCK, MOST_BLOCK) as usize;
            let answers = self.answer_block(call, &rest[..block.min(rest.len())], goal)?;
            all.extend(answers.into_iter().map(|answered| answered.found));
        }
        Ok(all)
    }

    /// The plan for the next query, if its likely kind has been audited.
    pub fn plan(&self, goal: Goal) -> Option<Plan> {
        self.traffic.load().expected().audited_plan(goal)
    }

    pub fn all_totals(&self) -> Vec<Totals> {
        self.traffic.load().all().map(|account| account.totals(self.goal)).collect()
    }

    /// Searches as the latest queries needed, sees what kind each query is, and then gives each what its kind needs.
    fn answer_block(&self, call: &mut Call<impl Searcher>, rows: &[usize], goal: Goal) -> Result<Vec<Answered>> {
        let latest = self.traffic.load();
        let level = |account: &Account| account.plan(call, goal).level;
        let level = level(latest.expected()).max(latest.alternate().map_or(0.0, level));
        let mut answers = call.answer(rows, level)?;

        // Other threads may have moved it on during the search.
        let before = self.traffic.load();
        let (after, mut parts) = self.watch(&before, &answers);
        let traffic = after.as_ref().unwrap_or(&before);
        while let Some(part) = parts.iter().find_map(|&part| part) {
            let members = answers.iter_mut().zip(&mut parts).filter(|(_, own)| **own == Some(part));
            let members = members.map(|(answered, own)| own.take().map(|_| answered));
            let goal = if part.stray { goal.relaxed(lenience(traffic, part)) } else { goal };
            traffic.get(part).settle(call, &mut members.flatten().collect::<Vec<_>>(), goal)?;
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

/// How many times the target's misses a kind's `strays` may have.
fn lenience(traffic: &Traffic<Account>, strays: Part) -> f32 {
    let queries = |part| traffic.get(part).queries() as f32 + 1.0;
    (MINORITY * queries(Part { stray: false, ..strays }) / queries(strays)).clamp(1.0, MOST_LENIENCE)
}
