//! The depths that an audit compares.

use crate::search::Depth;

/// The last rung is past the widest beam, and so an exact scan.
pub const RUNGS: usize = 26;
pub const TOP: usize = RUNGS - 1;

/// Beams from `k` up. The places beyond the first `k` about double with every two rungs.
#[derive(Clone, Copy)]
pub struct Ladder {
    pub k: usize,
}

impl Ladder {
    /// The beam at a `level`, which may lie between rungs.
    pub fn beam(self, level: f32) -> usize {
        self.k + (self.step() * ((level / 2.0).exp2() - 1.0)).round() as usize
    }

    pub fn depth(self, level: f32) -> Depth {
        Depth::Adaptive(self.beam(level))
    }

    /// The lowest rung with at least this beam.
    pub fn rung(self, beam: usize) -> usize {
        let level = 2.0 * (beam.saturating_sub(self.k) as f32 / self.step() + 1.0).log2();
        TOP.min(level.ceil() as usize)
    }

    fn step(self) -> f32 {
        (self.k as f32 / 2.0).max(4.0)
    }
}
