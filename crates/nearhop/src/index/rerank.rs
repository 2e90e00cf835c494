//! From a beam of estimates to exact nearest neighbours, reading as few vectors as the codes' noise allows.

use super::geometry::{Geometry, Probe, too_coarse};
use super::nearest::Nearest;
use crate::codes::Noise;
use crate::hnsw::Beam;

/// A candidate is read if its estimate is within this many standard deviations of making the answer...
const DOUBT: f32 = 0.9;
/// ...and this many more each time that `ef` grows e-fold over `k`, so that recall tends to 1.
const DOUBT_GROWTH: f32 = 0.4;
/// One in this many of a beam's spare entries is read whatever the estimates say, in case the noise is misjudged.
const ALWAYS_READ: usize = 16;
/// Fewer reads than this say too little about the noise.
const LEAST_READ: usize = 3;
/// How far ahead vectors are fetched, and how much of each. The CPU's own prefetcher follows on with the rest.
const AHEAD_BYTES: usize = 6 << 10;
const HEAD_BYTES: usize = 1 << 10;
/// Reading costs less for shorter vectors, so the doubt grows by this each time that one is e-fold below 3 KiB.
const DOUBT_FOR_SHORT: f32 = 0.3;

pub struct Reranked {
    /// None if the codes are too coarse here, and the search must be repeated on exact distances.
    pub nearest: Option<Nearest>,
    /// Exact distances computed.
    pub read: usize,
    /// None if the beam's distances were exact.
    pub noise: Option<Noise>,
}

pub fn rerank(geometry: &Geometry, probe: &mut Probe, beam: &Beam, k: usize) -> Reranked {
    let (len, row_bytes) = (beam.admitted(), geometry.vectors.rows.width());
    let certain = len.min(k.max(LEAST_READ));
    let always = certain + (len - certain) / ALWAYS_READ;
    let doubt = DOUBT
        + DOUBT_GROWTH * (len.max(k) as f32 / k as f32).ln()
        + DOUBT_FOR_SHORT * (3072.0 / row_bytes as f32).ln().max(0.0);
    let (fetcher, ahead) = (geometry.vectors.fetcher(HEAD_BYTES), AHEAD_BYTES.div_ceil(row_bytes));
    let (mut nearest, mut errors, mut noise) = (Nearest::new(k), Errors::default(), None);
    let (mut read, mut fetched, mut upcoming, mut cutoff) = (0, 0, beam.nearest().peekable(), f32::NEG_INFINITY);

    for (node, estimate) in beam.nearest() {
        let matters = |position: usize, estimate: f32| position < always || estimate <= cutoff;
        if !matters(read, estimate) {
            break;
        }
        while fetched <= read + ahead
            && let Some((next, _)) = upcoming.next_if(|&(_, estimate)| matters(fetched, estimate))
        {
            fetcher.fetch(next);
            fetched += 1;
        }
        let distance = geometry.distance(probe, node);
        nearest.push(distance, node);
        errors.note(distance - estimate);
        read += 1;
        if read == certain {
            noise = geometry.noise(probe, node, distance);
            if noise.is_some_and(|noise| too_coarse(noise, beam)) {
                return Reranked { nearest: None, read, noise };
            }
        }
        if read >= certain {
            cutoff = nearest.bound() - errors.mean + doubt * errors.sigma().max(noise.map_or(0.0, |noise| noise.sigma));
        }
    }
    Reranked { nearest: Some(nearest), read, noise }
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
