use super::Space;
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
const EMPTY: Group = Group([f64::INFINITY; GROUP]);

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

/// The nearest nodes found so far, in order: the paper's candidates C and results W in one list.
#[derive(Default)]
pub struct Beam {
    groups: Vec<Group>,
    /// Scratch for [`Self::offer_all`].
    distances: Vec<f32>,
    len: usize,
    /// How many admitted nodes it keeps. Rejected ones stay only while they are nearer than the last of those.
    width: usize,
    admitted: usize,
    /// Every entry in the groups before this one is expanded.
    cursor: usize,
    /// The unexpanded entries from that group on, as bits, if they are known.
    open: Option<u64>,
}

impl Beam {
    pub fn reset(&mut self, width: usize) {
        self.groups.clear();
        self.groups.resize(width.div_ceil(GROUP), EMPTY);
        (self.len, self.width, self.admitted, self.cursor) = (0, width, 0, 0);
        self.open = None;
    }

    pub fn copy_from(&mut self, other: &Beam) {
        self.groups.clone_from(&other.groups);
        (self.len, self.width, self.admitted, self.cursor) = (other.len, other.width, other.admitted, other.cursor);
        self.open = None;
    }

    /// Scores `nodes`, none of which it has seen, and offers them.
    pub fn offer_all<S: Space>(&mut self, space: &S, probe: &mut S::Probe, nodes: &[u32], admit: Admit) {
        let mut distances = std::mem::take(&mut self.distances);
        // A small first part gives the rest a bound to beat.
        let (mut part, mut rest) = nodes.split_at(nodes.len().min(8));
        while !part.is_empty() {
            let (next, after) = rest.split_at(rest.len().min(PART));
            space.score(probe, part, next, &mut distances);
            self.offer(part, &distances, admit);
            (part, rest) = (next, after);
        }
        self.distances = distances;
    }

    #[inline]
    pub fn offer(&mut self, nodes: &[u32], distances: &[f32], admit: Admit) {
        let bound = if self.is_full() { self.entry(self.len - 1).distance() } else { f32::INFINITY };
        let changed;
        if let Some(admit) = admit {
            let limit = self.len + nodes.len();
            self.groups.resize(self.groups.len().max(limit.div_ceil(GROUP)), EMPTY);
            (self.len, changed) = simd::insert_below(&mut self.groups, self.len, limit, distances, bound, |at| {
                let admitted = admit(nodes[at]);
                self.admitted += usize::from(admitted);
                Entry::pack(distances[at], nodes[at], if admitted { 0 } else { REJECTED })
            });
            while self.admitted > self.width || self.is_full() && !self.entry(self.len - 1).is_admitted() {
                self.len -= 1;
                self.admitted -= usize::from(self.entry(self.len).is_admitted());
            }
        } else {
            let entry = |at: usize| Entry::pack(distances[at], nodes[at], 0);
            (self.len, changed) = simd::insert_below(&mut self.groups, self.len, self.width, distances, bound, entry);
            self.admitted = self.len;
        }
        (self.cursor, self.open) = (self.cursor.min(changed), None);
    }

    /// The nearest entries that are not yet expanded, as positions for [`Self::node`] and [`Self::expand`].
    #[inline]
    pub fn unexpanded(&mut self) -> impl Iterator<Item = usize> + use<> {
        let known = self.open.map(|mask| (self.cursor, mask));
        let (group, mask) = known.unwrap_or_else(|| simd::first_even(&self.groups, self.len, self.cursor));
        (self.cursor, self.open) = (group, Some(mask));
        simd::ones(mask).map(move |at| group * GROUP + at)
    }

    #[inline]
    pub fn expand(&mut self, position: usize) -> u32 {
        let entry = &mut self.groups[position / GROUP].0[position % GROUP];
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
        self.admitted == self.width
    }

    #[inline]
    fn entry(&self, position: usize) -> Entry {
        Entry(self.groups[position / GROUP].0[position % GROUP].to_bits())
    }
}
