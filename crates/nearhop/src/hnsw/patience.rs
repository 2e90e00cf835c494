use super::beam::Beam;

/// A walk watches one in this many places of its beam.
const WATCHED_PARTS: usize = 6;
/// It goes this many times as deep as the last improvement to those came from. More give a slightly better graph.
const FACTOR: usize = 3;
/// In an even beam, this is the range of the spread of all but the first few entries over that of the farther half.
const EVEN: std::ops::Range<f32> = 1.5..8.0;

/// How far down its beam an insertion expands nodes.
///
/// A new node needs good candidates, not the very best. Most walks settle the nearest early, and would spend the rest
/// of the beam confirming them.
#[derive(Default)]
pub struct Patience {
    /// The nearest entries, whose improvement keeps the walk going.
    watched: usize,
    /// The first position that may not be expanded yet.
    reach: usize,
}

impl Patience {
    pub fn new(ef: usize, m: usize) -> Self {
        let watched = m.max(ef / WATCHED_PARTS);
        Self { watched, reach: watched * 3 / 2 }
    }

    /// For a walk that expands its whole beam.
    pub fn endless(ef: usize) -> Self {
        Self { watched: ef, reach: ef }
    }

    #[inline]
    pub fn reach(&self) -> usize {
        self.reach
    }

    /// Runs `offer`, which gives the beam the neighbours of the node at position `depth`.
    #[inline]
    pub fn observe(&mut self, beam: &mut Beam, depth: usize, offer: impl FnOnce(&mut Beam)) {
        let before = beam.node_past(self.watched - 1);
        offer(beam);
        let improved = before.is_none() | (before != beam.node_past(self.watched - 1));
        self.reach = self.reach.max(usize::from(improved) * FACTOR * depth);
    }

    /// Called when all within reach is expanded. A cliff among the distances means that a tight group, such as rows
    /// at the centre of the data, may be crowding out the watch. Then the whole beam comes into reach, and this is true.
    pub fn renew(&mut self, beam: &Beam) -> bool {
        let len = beam.admitted() + beam.rejected();
        if self.reach >= beam.admitted() {
            return false;
        }
        let spread = |from: usize| beam.distance(len - 1) - beam.distance(from);
        let uneven = !EVEN.contains(&(spread(len / (2 * WATCHED_PARTS)) / spread(len / 2)));
        self.reach = if uneven { beam.admitted() } else { self.reach };
        uneven
    }
}
