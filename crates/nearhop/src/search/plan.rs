//! Choosing the cheapest way to search, by what each costs in rough nanoseconds of one core.
//!
//! These are fixed figures and not timings, so that the same input always leads to the same choices.

use super::request::{Batch, Depth};
use super::rows::Work;
use super::scan::LEAST_BATCH;
use crate::base::MAX_EF;
use crate::filter::Selection;
use crate::state::{Calibration, State};

/// An index this small is always scanned: a walk would visit most of it.
const ALWAYS_SCANNED: usize = 128;
/// How much dearer a step is for asking the filter and for its longer beam.
const FILTERED_WALK: f64 = 1.2;
/// About how much dearer a walk is that keeps to admitted nodes far from its query.
const CONFINED_WALK: f64 = 6.0;

/// Before calibration, the descent is taken to cost as much as this many places of a beam.
const DESCENT_PLACES: usize = 16;
/// The most queries that share one reading of the vectors.
const MOST_SHARING: usize = 1024;

/// Reading a cache line that was prefetched from anywhere, and one that follows its neighbour.
const SCATTERED_LINE: f64 = 5.0;
const STREAMED_LINE: f64 = 4.0;
/// In a table of up to this many bytes, both cost only this share.
const CACHED_BYTES: usize = 4 << 20;
const CACHED_SHARE: f64 = 0.4;
/// A walk's bookkeeping per node scored.
const BOOKKEEPING: f64 = 6.0;
/// The call and the final sum of an exact distance.
const EXACT_OVERHEAD: f64 = 10.0;
/// Exact batch search: rounding one value, multiplying one pair of bytes, and testing one pair of vectors.
const ROUNDING: f64 = 0.5;
const BYTE_PRODUCT: f64 = 0.005;
const PAIR_TEST: f64 = 0.3;
/// Exact batch search: a true distance, and its place among a query's nearest so far.
const UPKEEP: f64 = 30.0;
/// Listing an admitted node, and comparing its estimate with the bound.
const LISTING: f64 = 2.0;
/// Asking a filter about a node.
const FILTER_TEST: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// Past its budget, it gives way to a scan: of the codes if `else_codes`.
    Walk {
        budget: Work,
        else_codes: bool,
        /// Whether, under a filter that runs against the query, a walk among the admitted nodes beats a scan.
        may_confine: bool,
    },
    ScanCodes,
    Scan,
}

/// Prices one query of a batch under its filter.
pub struct Planner<'a> {
    state: &'a State,
    k: usize,
    sharing: usize,
    filtered: bool,
    /// About how many nodes are eligible, and how many must be looked at to list them.
    admitted: usize,
    tested: usize,
}

impl<'a> Planner<'a> {
    pub fn new(state: &'a State, selection: &Selection, batch: &Batch) -> Self {
        let (admitted, tested) = selection.size();
        Self { state, k: batch.k, sharing: batch.sharing, filtered: selection.is_filtered(), admitted, tested }
    }

    /// For a lone query without a filter.
    pub fn unfiltered(state: &'a State, k: usize) -> Self {
        Self { state, k, sharing: 1, filtered: false, admitted: state.nodes(), tested: 0 }
    }

    /// From a guess at the `share` that the filter keeps.
    pub fn rough(state: &'a State, batch: &Batch, share: f64) -> Self {
        let admitted = (share.clamp(0.0, 1.0) * state.nodes() as f64) as usize;
        Self { admitted, sharing: batch.sharing, filtered: batch.filter.is_some(), ..Self::unfiltered(state, batch.k) }
    }

    pub fn share_kept(&self) -> f64 {
        self.admitted as f64 / self.state.nodes() as f64
    }

    /// False if a scan is cheapest at every depth.
    pub fn has_use_for_graph(&self) -> bool {
        self.state.nodes() >= Calibration::LEAST_NODES && self.choose(Depth::Adaptive(self.k)) != Method::Scan
    }

    pub fn choose(&self, depth: Depth) -> Method {
        let Some(ef) = depth.beam().map(|ef| ef.max(self.k)) else { return Method::Scan };
        if ef > MAX_EF || self.state.nodes() <= ALWAYS_SCANNED {
            return Method::Scan;
        }
        if matches!(depth, Depth::Fixed(_)) && !self.filtered {
            return Method::Walk {
                budget: self.work_for(f64::INFINITY, f64::INFINITY),
                else_codes: false,
                may_confine: false,
            };
        }
        let [walk, codes, scan] = self.costs(ef);
        if scan <= walk.min(codes) {
            Method::Scan
        } else if codes <= walk {
            Method::ScanCodes
        } else {
            let on_codes = if self.filtered { codes.min(scan) } else { f64::INFINITY };
            // Few queries of a batch may turn to the vectors, so they cannot count on sharing a scan.
            let on_vectors = Self { sharing: 1, ..*self }.scan_cost();
            // Only an audit can tell how wide such a walk must be, and its own searches must not share the blind spots.
            let may_confine =
                self.filtered && matches!(depth, Depth::Adaptive(_)) && CONFINED_WALK * self.walk_cost(ef) < on_codes;
            Method::Walk {
                budget: self.work_for(on_codes, on_vectors),
                else_codes: self.filtered && codes < scan,
                may_confine,
            }
        }
    }

    /// The distances of each kind that these costs pay for.
    fn work_for(&self, on_codes: f64, on_vectors: f64) -> Work {
        Work {
            code_scores: (on_codes / self.cost_of(Work { code_scores: 1, exact_distances: 0 })) as u64,
            exact_distances: (on_vectors / self.cost_of(Work { code_scores: 0, exact_distances: 1 })) as u64,
        }
    }

    /// The cost of a search at this depth, short of any exact scan that it comes to.
    pub fn graph_cost(&self, depth: Depth) -> f64 {
        match depth {
            Depth::Exact => 0.0,
            Depth::Thorough(ef) => self.thorough_cost(ef),
            Depth::Fixed(ef) | Depth::Adaptive(ef) if !self.filtered => self.walk_cost(ef.max(self.k)),
            Depth::Fixed(ef) | Depth::Adaptive(ef) => self.costs(ef.max(self.k)).into_iter().fold(f64::MAX, f64::min),
        }
    }

    /// The cost of a search at [`Depth::Thorough`].
    pub fn thorough_cost(&self, ef: usize) -> f64 {
        let [walk, codes, scan] = self.costs(ef);
        let reading = self.cost_of(Work { code_scores: 0, exact_distances: ef as u64 });
        if ef > MAX_EF { scan } else { scan.min(walk.min(codes) + reading) }
    }

    pub fn cost_of(&self, work: Work) -> f64 {
        work.code_scores as f64 * (BOOKKEEPING + SCATTERED_LINE * self.code_lines().unwrap_or(0.0))
            + work.exact_distances as f64 * (EXACT_OVERHEAD + SCATTERED_LINE * self.vector_lines())
    }

    /// Of a walk, of a scan of codes and of an exact scan.
    fn costs(&self, ef: usize) -> [f64; 3] {
        let plain = self.walk_cost(ef);
        // A filter widens the beam by as much as it leaves out.
        let widened = (ef as f64 / self.share_kept()).min(f64::from(u32::MAX)) as usize;
        let walk = if self.filtered { FILTERED_WALK * self.walk_cost(widened) } else { plain };
        let each_code = self.code_lines().map_or(f64::INFINITY, |lines| LISTING + SCATTERED_LINE * lines);
        let codes = (self.admitted + 1) as f64 * each_code + self.tested as f64 * FILTER_TEST + plain / 2.0;
        [walk, codes, self.scan_cost()]
    }

    fn walk_cost(&self, ef: usize) -> f64 {
        self.state.calibration.cost(ef).unwrap_or_else(|| {
            let scores = (self.state.graph.m() * (ef + DESCENT_PLACES)) as u64;
            let exact_distances = if self.state.codes.is_none() { scores } else { 0 };
            self.cost_of(Work { code_scores: scores, exact_distances })
        })
    }

    /// One query's share of an exact search.
    pub fn scan_cost(&self) -> f64 {
        let dim = self.state.settings.dim as f64;
        let nodes = self.admitted as f64;
        let batch = self.sharing.max(1);
        let read = EXACT_OVERHEAD + STREAMED_LINE * self.vector_lines();
        let testing = self.tested as f64 * FILTER_TEST / batch as f64;
        if batch < LEAST_BATCH {
            return testing + nodes * read;
        }
        let products = batch.next_multiple_of(crate::simd::PANEL) as f64 * (PAIR_TEST + BYTE_PRODUCT * dim);
        let each = (read + ROUNDING * dim) / batch.min(MOST_SHARING) as f64 + products / batch as f64;
        testing + nodes * each + UPKEEP * self.k as f64 * (nodes / self.k as f64).ln_1p()
    }

    fn code_lines(&self) -> Option<f64> {
        self.state.codes.as_ref().map(|codes| self.lines(64 * codes.rows.width()))
    }

    fn vector_lines(&self) -> f64 {
        self.lines(self.state.vectors.row_bytes())
    }

    /// What reading a row counts as.
    fn lines(&self, row_bytes: usize) -> f64 {
        row_bytes as f64 / 64.0 * if row_bytes * self.state.nodes() <= CACHED_BYTES { CACHED_SHARE } else { 1.0 }
    }
}
