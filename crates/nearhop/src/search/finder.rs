//! The settings of an approximate search, and the two things that it does without the graph: scanning and reranking.

use std::cell::OnceCell;

use super::nearest::{Nearest, Nodes};
use super::region::Region;
use super::request::{Depth, Own};
use super::rerank::rerank;
use super::rows::Work;
use crate::base::Result;
use crate::codes::Noise;
use crate::filter::Selection;
use crate::hnsw::{Beam, Space, Width};
use crate::state::{Probe, State};

/// A scan of codes has no walk to pay for, so its beam is this many times wider.
const SCAN_WIDENING: usize = 4;
/// It scores this many at a time, while the next are fetched.
const SCAN_PART: usize = 32;

/// Of the places in a typical beam beyond the first k, an adaptive one has at least this share...
const LEAST_SPARE: f32 = 0.4;
/// ...and at most this many times as many. Deep walks get less room, so that their time is bounded.
const MOST_SPARE: usize = 5;
const MOST_EXTRA_PLACES: usize = 600;

/// Approximate search for queries that share a thread.
pub struct Finder<'a> {
    pub state: &'a State,
    pub selection: &'a Selection<'a>,
    /// About what share of the nodes it admits.
    pub share: f32,
    pub may_confine: bool,
    /// Found when a walk first needs it.
    pub region: OnceCell<Option<Region>>,
    pub k: usize,
    pub ef: usize,
    pub depth: Depth,
    /// For each query, or for none.
    pub own: Vec<Own<'a>>,
    pub hidden: Vec<Vec<u32>>,
}

impl Finder<'_> {
    /// An adaptive beam extends as far beyond its k-th distance as `ef` places do in a typical neighbourhood. So it is
    /// narrow where the nearest stand out, and wide where many are about as near.
    pub fn width(&self) -> Width {
        let Self { k, ef, .. } = *self;
        if !self.depth.is_adaptive() {
            return Width::fixed(ef);
        }
        let spare = ef - k;
        Width {
            least: k + (LEAST_SPARE * spare as f32).ceil() as usize,
            most: (k + MOST_SPARE * spare).min(ef + MOST_EXTRA_PLACES),
            k,
            slack: self.state.geometry().typical_gap() * (ef as f32 / k as f32).ln(),
            origin: 0.0,
        }
    }

    /// Scores every admitted code for each probe that has no answer yet.
    pub fn scan_codes(&self, probes: &mut [Probe], nearest: &mut [Option<Nodes>], work: &mut Work) -> Result<()> {
        let admitted = self.selection.nodes()?;
        let geometry = self.state.geometry();
        let width = (SCAN_WIDENING * self.ef).min(self.ef + MOST_EXTRA_PLACES);
        let mut distances = Vec::new();
        for (job, (probe, nearest)) in probes.iter_mut().zip(nearest).enumerate() {
            if nearest.is_some() || probe.exact {
                continue;
            }
            let hidden = self.hidden.get(job).map_or(&[][..], Vec::as_slice);
            let mut candidates = Nearest::lazy(width);
            let upcoming = admitted.chunks(SCAN_PART).skip(1).chain([&[][..]]);
            for (nodes, upcoming) in admitted.chunks(SCAN_PART).zip(upcoming) {
                geometry.score(probe, nodes, upcoming, &mut distances);
                for (&distance, node) in distances.iter().zip(nodes) {
                    if distance <= candidates.bound() && !hidden.contains(node) {
                        candidates.push(distance, *node);
                    }
                }
            }
            let beam = Beam::of(&candidates.into_sorted(), width);
            work.count(false, admitted.len());
            *nearest = self.rerank(probe, &beam, work).0;
        }
        Ok(())
    }

    pub fn rerank(&self, probe: &mut Probe, beam: &Beam, work: &mut Work) -> (Option<Nodes>, Option<Noise>) {
        let reranked = rerank(&self.state.geometry(), probe, beam, self.k, self.depth);
        work.count(true, reranked.read);
        (reranked.nearest, reranked.noise)
    }
}
