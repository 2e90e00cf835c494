use super::beam::Beam;

/// A walk watches one in this many places of its beam.
const WATCHED_PARTS: usize = 6;
/// A brief one watches one place for so many links that it is to choose.
const BRIEFLY_WATCHED_PARTS: usize = 4;
/// It goes this many times as deep as the last improvement to those came from. More give a slightly better graph.
const FACTOR: usize = 3;
/// It keeps this share of the places, and at least so many for each link to be chosen among them.
const KEPT_SHARE: f32 = 0.625;
const KEPT_PER_LINK: usize = 8;
/// In an even beam, this is the range of the spread of all but the first few entries over that of the farther half.
const EVEN: std::ops::Range<f32> = 1.5..8.0;

/// How far down its beam an insertion expands nodes.
///
/// A new node needs good candidates, not the very best. Most walks settle the nearest early, and would spend the rest
/// of the beam confirming them.
#[derive(Clone, Copy, Default)]
pub struct Patience {
    /// The nearest entries, whose improvement keeps the walk going.
    watched: usize,
    /// The first position that may not be expanded yet.
    depth_limit: usize,
}

impl Patience {
    pub fn new(ef: usize, m: usize) -> Self {
        let watched = m.max(ef / WATCHED_PARTS);
        Self { watched, depth_limit: watched * 3 / 2 }
    }

    /// For a walk that starts from most of the nodes that it is after.
    pub fn brief(m: usize) -> Self {
        let watched = m.div_ceil(BRIEFLY_WATCHED_PARTS);
        Self { watched, depth_limit: watched.div_ceil(2) }
    }

    /// Such a walk seldom gets far down its beam, so it keeps only this much of `ef`.
    pub fn beam(ef: usize, m: usize) -> usize {
        ef.min((KEPT_PER_LINK * m).max((KEPT_SHARE * ef as f32) as usize))
    }

    /// For a walk that expands its whole beam.
    pub fn endless(ef: usize) -> Self {
        Self { watched: ef, depth_limit: ef }
    }

    #[inline]
    pub fn depth_limit(&self) -> usize {
        self.depth_limit
    }

    /// Runs `offer`, which gives the beam the neighbours of the node at position `depth`.
    #[inline]
    pub fn observe(&mut self, beam: &mut Beam, depth: usize, offer: impl FnOnce(&mut Beam)) {
        let before = beam.node_past(self.watched - 1);
        offer(beam);
        let improved = before.is_none() | (before != beam.node_past(self.watched - 1));
        self.depth_limit = self.depth_limit.max(usize::from(improved) * FACTOR * depth);
    }

    /// Called when all above the limit is expanded. A cliff among the distances means that a dense group, such as rows
    /// at the centre of the data, may be filling the watched places. Then the limit is lifted, and this is true.
    pub fn lift_if_uneven(&mut self, beam: &Beam) -> bool {
        let len = beam.admitted() + beam.rejected();
        if self.depth_limit >= beam.admitted() {
            return false;
        }
        let spread = |from: usize| beam.distance(len - 1) - beam.distance(from);
        let uneven = !EVEN.contains(&(spread(len / (2 * WATCHED_PARTS)) / spread(len / 2)));
        self.depth_limit = if uneven { beam.admitted() } else { self.depth_limit };
        uneven
    }
}
