//! From a beam of estimates to exact nearest neighbours, reading as few vectors as the codes' noise allows.

use super::geometry::{Geometry, Probe, too_coarse};
use super::nearest::Nearest;
use crate::hnsw::Beam;
use crate::memory::prefetch;

/// A candidate is read if its estimate is within this many standard deviations of making the answer...
const DOUBT: f32 = 1.2;
/// ...and this many more each time that `ef` grows e-fold over `k`, so that recall tends to 1.
const DOUBT_GROWTH: f32 = 0.55;
/// This share of a beam is read whatever the estimates say, in case their errors are not the modelled ones.
const ALWAYS_READ: usize = 16;
/// Fewer reads than this say too little about the noise.
const LEAST_READ: usize = 3;
/// How far ahead vectors are fetched.
const AHEAD_BYTES: usize = 2048;

pub struct Reranked {
    pub nearest: Nearest,
    /// Exact distances computed.
    pub read: usize,
    /// The codes were too coarse here, and the search must be repeated on exact distances.
    pub coarse: bool,
}

pub fn rerank(geometry: &Geometry, probe: &mut Probe, beam: &Beam, k: usize) -> Reranked {
    let mut nearest = Nearest::new(k);
    let len = beam.admitted();
    let certain = len.min(k.max(LEAST_READ));
    let ahead = AHEAD_BYTES.div_ceil(geometry.vectors.rows.width());
    let doubt = DOUBT + DOUBT_GROWTH * (len.max(k) as f32 / k as f32).ln();
    let (mut read, mut fetched, mut upcoming) = (0, 0, beam.nearest().peekable());
    // Dropped components make every estimate too long by about the same amount, which the reads reveal.
    let (mut errors, mut margin) = (0.0, 0.0);

    for (node, estimate) in beam.nearest() {
        let matters = |position: usize, estimate: f32| {
            position < certain.max(len / ALWAYS_READ)
                || read >= certain && estimate + errors / read as f32 - margin <= nearest.bound()
        };
        if !matters(read, estimate) {
            break;
        }
        while fetched <= read + ahead
            && let Some((next, _)) = upcoming.next_if(|&(_, estimate)| matters(fetched, estimate))
        {
            prefetch(geometry.vectors.peek(next));
            fetched += 1;
        }
        let distance = geometry.distance(probe, node);
        nearest.push(distance, node);
        (read, errors) = (read + 1, errors + (distance - estimate));
        if read == certain
            && let Some(noise) = geometry.noise(probe, node, distance)
        {
            if beam.is_full() && too_coarse(noise, beam) {
                return Reranked { nearest, read, coarse: true };
            }
            margin = doubt * noise.sigma;
        }
    }
    Reranked { nearest, read, coarse: false }
}
