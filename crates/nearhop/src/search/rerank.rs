//! From a beam of estimates to exact nearest neighbours, reading as few vectors as the codes' noise allows.

use std::cell::RefCell;

use super::nearest::{Nearest, Nodes};
use super::request::Depth;
use crate::codes::Noise;
use crate::hnsw::Beam;
use crate::state::{Geometry, Probe, too_coarse};

/// A candidate is read if its estimate is within this many standard deviations of making the answer...
const DOUBT: f32 = 0.75;
/// ...and this many more each time that `ef` grows e-fold over `k`, so that recall tends to 1.
const DOUBT_GROWTH: f32 = 0.45;
/// A wide beam makes up for noisy codes at far less cost than a walk on the vectors. So where an audit sets its width, the
/// codes may be this many gaps noisier each time that it grows e-fold over `k`, up to so many.
const ALLOWANCE_GROWTH: f32 = 0.4;
const MOST_ALLOWANCE: f32 = 0.7;
/// One in this many of a beam's spare entries is read whatever the estimates say, in case the noise is misjudged.
const ALWAYS_READ: usize = 16;
/// Fewer reads than this say too little about the noise.
const LEAST_READ: usize = 3;
/// Doubtful candidates are read this many bytes at a time. More overlap their reads; fewer notice sooner when to stop.
const GROUP_BYTES: usize = 12 << 10;
const MOST_GROUP: usize = 8;
/// The pages of up to this many candidates are looked up together, before any is read.
const LOCATED: usize = 14;
/// Reading costs less for shorter vectors, so the doubt grows by this each time that one is e-fold below so many bytes.
const DOUBT_FOR_SHORT: f32 = 0.3;
const LONG_ROW: f32 = 3072.0;

pub struct Reranked {
    /// None if the codes are too coarse here, and the search must be repeated on exact distances.
    pub nearest: Option<Nodes>,
    /// Exact distances computed.
    pub read: usize,
    /// None if the beam's distances were exact.
    pub noise: Option<Noise>,
}

#[derive(Default)]
struct Buffers {
    nodes: Vec<u32>,
    estimates: Vec<f32>,
    distances: Vec<f32>,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

pub fn rerank(geometry: &Geometry, probe: &mut Probe, beam: &Beam, k: usize, depth: Depth) -> Reranked {
    if !probe.exact {
        return BUFFERS.with_borrow_mut(|buffers| read_doubtful(geometry, probe, beam, k, depth, buffers));
    }
    let mut nearest = Nodes::with_capacity(k.min(beam.admitted()));
    for (node, distance) in beam.nearest() {
        if nearest.get(k - 1).is_some_and(|last| last.0 < distance) {
            break;
        }
        nearest.push((distance, node));
    }
    Reranked { nearest: Some(nearest), read: 0, noise: None }
}

fn read_doubtful(
    geometry: &Geometry,
    probe: &mut Probe,
    beam: &Beam,
    k: usize,
    depth: Depth,
    buffers: &mut Buffers,
) -> Reranked {
    let mut nearest = Nearest::new(k);
    let len = beam.admitted();
    let row_bytes = geometry.vectors.row_bytes();
    let certain = len.min(k.max(LEAST_READ));
    let always = if let Depth::Thorough(_) = depth { len } else { certain + (len - certain) / ALWAYS_READ };
    let spare = (len.max(k) as f32 / k as f32).ln();
    let allowance = if let Depth::Adaptive(_) = depth { (ALLOWANCE_GROWTH * spare).min(MOST_ALLOWANCE) } else { 0.0 };
    let doubt = DOUBT + DOUBT_GROWTH * spare + DOUBT_FOR_SHORT * (LONG_ROW / row_bytes as f32).ln().max(0.0);
    let Buffers { nodes, estimates, distances } = buffers;
    nodes.clear();
    estimates.clear();
    for (node, estimate) in beam.nearest() {
        nodes.push(node);
        estimates.push(estimate);
    }
    let mut errors = Errors::default();
    let mut noise = None;
    let mut next = 0..always;

    nodes.iter().take(LOCATED.min(2 * always)).for_each(|&node| geometry.vectors.fetcher().locate(node));
    while !next.is_empty() {
        geometry.vectors.fetcher().fetch_all(&nodes[next.start..next.end.min(next.start + MOST_GROUP)]);
        geometry.distances(probe, &nodes[next.clone()], distances);
        for (at, &distance) in next.clone().zip(&*distances) {
            nearest.push(distance, nodes[at]);
            errors.note(distance - estimates[at]);
        }
        if next.start == 0 {
            noise = geometry.noise(probe, nodes[certain - 1], distances[certain - 1]);
            if noise.is_some_and(|noise| too_coarse(noise, beam, allowance)) {
                return Reranked { nearest: None, read: next.end, noise };
            }
        }
        let cutoff = nearest.bound() - errors.mean + doubt * errors.sigma().max(noise.map_or(0.0, |noise| noise.sigma));
        let doubtful = estimates[next.end..].iter().take(GROUP_BYTES.div_ceil(row_bytes).min(MOST_GROUP));
        next = next.end..next.end + doubtful.take_while(|&&estimate| estimate <= cutoff).count();
    }
    Reranked { nearest: Some(nearest.into_sorted()), read: next.end, noise }
}

/// The errors of the estimates that have been checked. Dropped components make all of them too long by about the same.
#[derive(Default)]
struct Errors {
    count: f32,
    mean: f32,
    squares: f32,
}

impl Errors {
    fn note(&mut self, error: f32) {
        let surprise = error - self.mean;
        self.count += 1.0;
        self.mean += surprise / self.count;
        self.squares += surprise * (error - self.mean);
    }

    fn sigma(&self) -> f32 {
        (self.squares / (self.count - 1.0).max(1.0)).sqrt()
    }
}
