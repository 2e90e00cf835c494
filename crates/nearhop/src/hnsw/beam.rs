use crate::simd::{self, GROUP, Group};

/// Says which nodes may be answers. The others still route a walk, without using up its beam.
pub type Admit<'a> = Option<&'a (dyn Fn(u32) -> bool + Sync)>;

/// A distance in the high half, so that entries order as floats by distance; below it, a node and two flags.
#[derive(Clone, Copy)]
struct Entry(u64);

const EXPANDED: u64 = 1;
const REJECTED: u64 = 2;
/// Keeps an entry at distance 0 from being a subnormal float, which some processes flush to zero.
const NUDGE: f32 = 1e-37;
/// Nodes scored at a time in a scan, while the next are fetched.
const PART: usize = 32;
/// A small first part gives the rest a bound to beat.
const FIRST_PART: usize = 8;

impl Entry {
    #[inline(always)]
    fn pack(distance: f32, node: u32, flags: u64) -> f64 {
        f64::from_bits(u64::from((distance + NUDGE).to_bits()) << 32 | u64::from(node) << 2 | flags)
    }

    fn distance(self) -> f32 {
        f32::from_bits((self.0 >> 32) as u32) - NUDGE
    }

    fn node(self) -> u32 {
        self.0 as u32 >> 2
    }

    fn is_admitted(self) -> bool {
        self.0 & REJECTED == 0
    }
}

/// How many admitted nodes a beam keeps: the nearest `least`, and up to `most` that are about as near as its k-th.
#[derive(Clone, Copy, Default)]
pub struct Width {
    pub least: usize,
    pub most: usize,
    /// At most `least`.
    pub k: usize,
    /// "About as near" is within this share of the way from `origin` to the k-th distance, beyond that distance.
    pub slack: f32,
    pub origin: f32,
}

impl Width {
    /// The paper's `ef`.
    pub fn fixed(ef: usize) -> Self {
        Self { least: ef, most: ef, k: ef, slack: 0.0, origin: 0.0 }
    }

    fn is_fixed(&self) -> bool {
        self.least == self.most
    }
}

/// The nearest nodes found so far, in order: the paper's candidates C and results W in one list.
///
/// Rejected nodes stay only while an admitted one at their distance would.
#[derive(Default)]
pub struct Beam {
    groups: Vec<Group>,
    /// Scratch for [`Self::offer_all`].
    distances: Vec<f32>,
    len: usize,
    width: Width,
    admitted: usize,
    /// Only a nearer node can enter. It never grows.
    bound: f32,
    /// Every entry in the groups before this one is expanded.
    cursor: usize,
    /// The unexpanded entries from that group on, as bits, if they are known.
    open: Option<u64>,
}

impl Beam {
    pub fn reset(&mut self, width: Width) {
        self.groups.clear();
        self.groups.resize(width.least.div_ceil(GROUP), Group::EMPTY);
        self.width = width;
        self.bound = f32::INFINITY;
        self.len = 0;
        self.admitted = 0;
        self.cursor = 0;
        self.open = None;
    }

    /// A full beam of these distances and nodes, which are in order.
    pub fn of(nearest: &[(f32, u32)], width: usize) -> Self {
        let nearest = &nearest[..nearest.len().min(width)];
        let mut groups = vec![Group::EMPTY; nearest.len().div_ceil(GROUP)];
        for (position, &(distance, node)) in nearest.iter().enumerate() {
            groups[position / GROUP][position % GROUP] = Entry::pack(distance, node, 0);
        }
        let len = nearest.len();
        Self { groups, len, admitted: len, width: Width::fixed(width), bound: f32::NEG_INFINITY, ..Self::default() }
    }

    pub fn copy_from(&mut self, other: &Beam) {
        let mut groups = std::mem::take(&mut self.groups);
        groups.clone_from(&other.groups);
        *self = Self { groups, distances: std::mem::take(&mut self.distances), open: None, ..*other };
    }

    /// Offers `nodes`, none of which it has seen. `score` takes some of them and those that come next.
    pub fn offer_all(&mut self, nodes: &[u32], admit: Admit, mut score: impl FnMut(&[u32], &[u32], &mut Vec<f32>)) {
        let mut distances = std::mem::take(&mut self.distances);
        let (mut part, mut rest) = nodes.split_at(nodes.len().min(FIRST_PART));
        while !part.is_empty() {
            let (next, after) = rest.split_at(rest.len().min(PART));
            score(part, next, &mut distances);
            self.offer(part, &distances, admit);
            part = next;
            rest = after;
        }
        self.distances = distances;
    }

    #[inline]
    pub fn offer(&mut self, nodes: &[u32], distances: &[f32], admit: Admit) {
        let limit = self.len + nodes.len();
        let limit = if admit.is_some() { limit } else { limit.min(self.width.most) };
        if self.groups.len() * GROUP < limit {
            self.groups.resize(limit.div_ceil(GROUP), Group::EMPTY);
        }
        let changed;
        if let Some(admit) = admit {
            (self.len, changed) = simd::insert_below(&mut self.groups, self.len, limit, distances, self.bound, |at| {
                let admitted = admit(nodes[at]);
                self.admitted += usize::from(admitted);
                Entry::pack(distances[at], nodes[at], if admitted { 0 } else { REJECTED })
            });
        } else {
            let entry = |at: usize| Entry::pack(distances[at], nodes[at], 0);
            (self.len, changed) = simd::insert_below(&mut self.groups, self.len, limit, distances, self.bound, entry);
            self.admitted = self.len;
        }
        if self.is_full() && changed != usize::MAX {
            self.narrow();
        }
        self.cursor = self.cursor.min(changed);
        self.open = None;
    }

    /// Drops the entries that its width no longer covers, and tightens the bound.
    #[inline]
    fn narrow(&mut self) {
        let radius = self.radius();
        loop {
            let last = self.entry(self.len - 1);
            let others = self.admitted - usize::from(last.is_admitted());
            if others < if last.distance() > radius { self.width.least } else { self.width.most } {
                let bound = if self.admitted < self.width.most { radius.max(last.distance()) } else { last.distance() };
                self.bound = self.bound.min(bound);
                return;
            }
            self.len -= 1;
            self.admitted = others;
        }
    }

    /// The distance up to which a full beam keeps more than its least.
    #[inline]
    fn radius(&self) -> f32 {
        let Width { k, slack, origin, .. } = self.width;
        if self.width.is_fixed() {
            return f32::NEG_INFINITY;
        }
        let kth = match self.rejected() {
            0 => self.distance(k - 1),
            _ => self.nearest().nth(k - 1).map_or(f32::INFINITY, |(_, distance)| distance),
        };
        kth + slack * (kth - origin).abs()
    }

    /// The nearest entries that are not yet expanded, as positions for [`Self::node`] and [`Self::expand`].
    #[inline]
    pub fn unexpanded(&mut self) -> impl Iterator<Item = usize> + use<> {
        let known = self.open.map(|mask| (self.cursor, mask));
        let (group, mask) = known.unwrap_or_else(|| simd::first_even(&self.groups, self.len, self.cursor));
        self.cursor = group;
        self.open = Some(mask);
        simd::ones(mask).map(move |at| group * GROUP + at)
    }

    #[inline]
    pub fn expand(&mut self, position: usize) -> u32 {
        let entry = &mut self.groups[position / GROUP][position % GROUP];
        *entry = f64::from_bits(entry.to_bits() | EXPANDED);
        self.open = None;
        self.node(position)
    }

    #[inline]
    pub fn node(&self, position: usize) -> u32 {
        self.entry(position).node()
    }

    pub fn distance(&self, position: usize) -> f32 {
        self.entry(position).distance()
    }

    /// All its nodes, rejected ones too, with their distances, nearest first.
    pub fn entries(&self) -> impl Iterator<Item = (u32, f32)> {
        (0..self.len).map(|at| self.entry(at)).map(|entry| (entry.node(), entry.distance()))
    }

    /// The admitted nodes with their distances, nearest first.
    pub fn nearest(&self) -> impl DoubleEndedIterator<Item = (u32, f32)> + Clone {
        let entries = (0..self.len).map(|at| self.entry(at));
        entries.filter(|entry| entry.is_admitted()).map(|entry| (entry.node(), entry.distance()))
    }

    /// The node that has `rank` admitted ones before it, or a later one where some are rejected. None if there is none.
    #[inline]
    pub fn node_past(&self, rank: usize) -> Option<u32> {
        (rank < self.admitted).then(|| self.node(rank + self.rejected()))
    }

    #[inline]
    pub fn rejected(&self) -> usize {
        self.len - self.admitted
    }

    pub fn admitted(&self) -> usize {
        self.admitted
    }

    pub fn is_full(&self) -> bool {
        self.admitted >= self.width.least
    }

    #[inline]
    fn entry(&self, position: usize) -> Entry {
        Entry(self.groups[position / GROUP][position % GROUP].to_bits())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn offered(width: Width, distances: &[f32], part: usize, admit: Admit) -> Beam {
        let nodes: Vec<u32> = (0..distances.len() as u32).collect();
        let mut beam = Beam::default();
        beam.reset(width);
        nodes
            .chunks(part)
            .zip(distances.chunks(part))
            .for_each(|(nodes, distances)| beam.offer(nodes, distances, admit));
        beam
    }

    fn sorted(distances: impl Iterator<Item = f32>) -> Vec<f32> {
        let mut sorted: Vec<f32> = distances.collect();
        sorted.sort_by(f32::total_cmp);
        sorted
    }

    /// With ties, and with the negative values of an inner product.
    fn distances() -> impl Strategy<Value = Vec<f32>> {
        prop::collection::vec((-50..400i16).prop_map(f32::from), 0..300)
    }

    proptest! {
        #![proptest_config(crate::base::seeded(500))]

        #[test]
        fn a_fixed_beam_keeps_the_nearest_admitted(distances in distances(), ef in 1..80usize, part in 1..40usize, step in 1..5u32) {
            let admits = |node: u32| node.is_multiple_of(step);
            let beam = offered(Width::fixed(ef), &distances, part, (step > 1).then_some(&admits as _));
            let expected = sorted(distances.iter().copied().step_by(step as usize));
            prop_assert!(beam.nearest().map(|one| one.1).eq(expected.into_iter().take(ef)));
            prop_assert!(beam.nearest().all(|(node, distance)| admits(node) && distances[node as usize] == distance));
        }

        #[test]
        fn an_adaptive_beam_keeps_what_is_about_as_near(distances in distances(), k in 1..10usize, spare in 0..10usize, part in 1..40usize) {
            let width = Width { least: k + spare, most: k + 5 * spare, k, slack: 0.25, origin: -60.0 };
            let kept: Vec<f32> = offered(width, &distances, part, None).nearest().map(|one| one.1).collect();
            let all = sorted(distances.into_iter());
            let radius = all.get(k - 1).map_or(f32::INFINITY, |kth| kth + 0.25 * (kth + 60.0));
            let within = |radius: f32| all.partition_point(|&far| far <= radius).clamp(width.least, width.most).min(all.len());
            prop_assert!((within(radius - 0.1)..=within(radius)).contains(&kept.len()));
            prop_assert_eq!(&kept[..], &all[..kept.len()]);
        }

        #[test]
        fn each_entry_is_expanded_once_and_nearest_first(distances in distances(), ef in 1..200usize) {
            let mut beam = offered(Width::fixed(ef), &distances, 16, None);
            let mut expanded = Vec::new();
            while let Some(position) = beam.unexpanded().next() {
                expanded.push(beam.expand(position));
            }
            prop_assert!(beam.entries().map(|one| one.0).eq(expanded));
            beam.offer(&[999], &[-99.0], None);
            prop_assert!(beam.unexpanded().eq([0]));
        }
    }
}
