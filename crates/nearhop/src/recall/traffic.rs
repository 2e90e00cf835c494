//! Telling kinds of query apart by what every search shows for free, so that each kind has its own audits.
//!
//! One query says little, since kinds overlap. But the mean of a few moves when the traffic does.

use std::sync::Arc;

use crate::search::Found;

const SIGNS: usize = 4;
/// A query's k-th distance, how far its nearest stands out from that, and its placement.
pub type Signs = [f32; SIGNS];
/// The signs that make a single query stray when they are too low. Any does when too high, but for the second.
const STRAYS_BELOW: [bool; SIGNS] = [false, false, true, false];
const STRAYS_ABOVE: [bool; SIGNS] = [true, false, true, true];
/// Smaller differences in a sign are rounding.
const LEAST_SPREAD: f32 = 0.004;

/// Queries are watched this many at a time.
pub const WINDOW: usize = 8;
/// The weight of the latest window in each moving mean. Slower ones notice smaller changes.
const SPEEDS: [f32; 3] = [1.0, 1.0 / 4.0, 1.0 / 32.0];
/// Traffic has left a kind when a mean is this many standard errors off, and may have joined one when it is within that.
const LEFT: f32 = 5.0;
const JOINED: f32 = 3.5;
/// It has gone over to a known kind when its squared errors from that one add up to this much less.
const BETTER_FIT: f32 = 12.0;
/// Each change is noticed a window late. For turns of fewer windows than this, that would cost too much recall.
const SHORT_TURN: u64 = 16;
/// In standard deviations of a kind's bulk: where a sign is clipped for the means, and where its query is a stray.
const CLIP: f32 = 2.5;
const FENCE: f32 = 4.0;
/// A kind is described by its first queries: at least so many before it is watched, and at most so many.
const LEAST_SAMPLE: usize = 32;
const MOST_SAMPLE: usize = 1024;
const MOST_KINDS: usize = 8;
/// A new kind costs its first audits. Traffic that never settles gets so many at once, then one for so many windows.
const MOST_NEW_KINDS: u64 = 16;
const WINDOWS_PER_NEW_KIND: u64 = 1024;

pub fn signs(found: &Found) -> Signs {
    let distance = |entry: Option<&(f32, _)>| entry.map_or(0.0, |entry| entry.0);
    let first = distance(found.row.first());
    let last = distance(found.row.last());
    let size = last.abs().max(f32::MIN_POSITIVE);
    [size.ln(), (last - first) / (size + first.abs()), found.placement[0], found.placement[1]]
}

/// The kinds of query seen so far. Each has a `T` for its bulk and another for its strays.
pub struct Traffic<T> {
    kinds: Vec<Kind<T>>,
    current: usize,
    previous: usize,
    windows: u64,
    /// The count of windows at which the current kind took over.
    changed_at: u64,
    /// The count of windows at which all new kinds so far will have been paid for.
    paid_at: u64,
}

struct Kind<T> {
    parts: Arc<[T; 2]>,
    profile: Arc<Profile>,
    /// For each speed and sign, the moving mean of all traffic's deviations from this kind.
    drift: [Signs; SPEEDS.len()],
    /// When its last turn ended, and how many windows that took.
    left_at: u64,
    last_turn: u64,
}

/// Names the bulk or the strays of one kind.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub kind: usize,
    pub stray: bool,
}

impl<T: Default> Default for Traffic<T> {
    fn default() -> Self {
        Self { kinds: vec![Kind::new()], current: 0, previous: 0, windows: 0, changed_at: 0, paid_at: 0 }
    }
}

impl<T> Clone for Traffic<T> {
    fn clone(&self) -> Self {
        let kind = |kind: &Kind<T>| Kind { parts: kind.parts.clone(), profile: kind.profile.clone(), ..*kind };
        Self { kinds: self.kinds.iter().map(kind).collect(), ..*self }
    }
}

impl<T: Default> Traffic<T> {
    /// The part that the next query most likely belongs to.
    pub fn expected(&self) -> &T {
        self.get(Part { kind: self.current, stray: false })
    }

    /// The part that may well be back before that is noticed, because the two are taking short turns.
    pub fn alternate(&self) -> Option<&T> {
        let turn = self.kinds[self.current].last_turn.max(self.windows - self.changed_at);
        (turn < SHORT_TURN).then(|| self.get(Part { kind: self.previous, stray: false }))
    }

    pub fn get(&self, part: Part) -> &T {
        &self.kinds[part.kind].parts[usize::from(part.stray)]
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.kinds.iter().flat_map(|kind| kind.parts.iter())
    }

    pub fn part_of(&self, signs: &Signs) -> Part {
        Part { kind: self.current, stray: self.kinds[self.current].profile.is_stray(signs) }
    }

    /// Takes in the latest queries, and moves to another kind if they have left the current one.
    pub fn watch(&mut self, window: &[Signs; WINDOW]) {
        self.windows += 1;
        self.kinds.iter_mut().for_each(|kind| kind.follow(window));
        if let Some(next) = self.better_kind().or_else(|| self.kind_after_change()) {
            let left = &mut self.kinds[self.current];
            left.last_turn = self.windows - self.changed_at;
            left.left_at = self.windows;
            self.previous = std::mem::replace(&mut self.current, next);
            self.changed_at = self.windows;
            self.kinds[next].drift = Default::default();
        }
        let kind = &mut self.kinds[self.current];
        if kind.profile.sample.len() < MOST_SAMPLE {
            Arc::make_mut(&mut kind.profile).extend(window);
        }
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&kind| kind != self.current)
    }

    /// A known kind that the latest queries are plainly more like.
    fn better_kind(&self) -> Option<usize> {
        let current = Some(&self.kinds[self.current]).filter(|kind| kind.profile.spreads.is_some())?;
        let squares = |kind: &Kind<T>, speed| kind.errors(speed).iter().map(|error| error * error).sum::<f32>();
        let is_better = |kind: &Kind<T>, speed| {
            kind.distance(speed) < JOINED && squares(kind, speed) + BETTER_FIT < squares(current, speed)
        };
        self.others().find(|&kind| (0..SPEEDS.len() - 1).any(|speed| is_better(&self.kinds[kind], speed)))
    }

    /// If the traffic has left the current kind: the known one that it is like, or else a new one.
    fn kind_after_change(&mut self) -> Option<usize> {
        let speed = (0..SPEEDS.len()).find(|&speed| self.kinds[self.current].distance(speed) > LEFT)?;
        // The mean that noticed still holds queries from before the change, so a faster one picks the next kind.
        let distances = self.others().map(|kind| (self.kinds[kind].distance(speed.saturating_sub(1)), kind));
        let known = distances.filter(|one| one.0 < JOINED).min_by(|a, b| a.0.total_cmp(&b.0));
        known.map(|one| one.1).or_else(|| self.new_kind())
    }

    fn new_kind(&mut self) -> Option<usize> {
        let paid_at = self.paid_at.max(self.windows) + WINDOWS_PER_NEW_KIND;
        if paid_at > self.windows + MOST_NEW_KINDS * WINDOWS_PER_NEW_KIND {
            return None;
        }
        self.paid_at = paid_at;
        if self.kinds.len() < MOST_KINDS {
            self.kinds.push(Kind::new());
            return Some(self.kinds.len() - 1);
        }
        let oldest = self.others().min_by_key(|&kind| self.kinds[kind].left_at)?;
        self.kinds[oldest] = Kind::new();
        Some(oldest)
    }
}

impl<T: Default> Kind<T> {
    fn new() -> Self {
        Self {
            parts: Arc::default(),
            profile: Arc::default(),
            drift: Default::default(),
            left_at: 0,
            last_turn: u64::MAX,
        }
    }

    fn follow(&mut self, window: &[Signs; WINDOW]) {
        let Some(spreads) = &self.profile.spreads else { return };
        for (sign, spread) in spreads.iter().enumerate() {
            let deviation = window.iter().map(|signs| spread.deviation(signs[sign])).sum::<f32>() / WINDOW as f32;
            for (drift, speed) in self.drift.iter_mut().zip(SPEEDS) {
                drift[sign] += speed * (deviation - drift[sign]);
            }
        }
    }

    /// How many standard errors the traffic is from this kind, in each sign.
    fn errors(&self, speed: usize) -> Signs {
        let variance = SPEEDS[speed] / (2.0 - SPEEDS[speed]) / WINDOW as f32 + 1.0 / self.profile.fitted.max(1) as f32;
        self.drift[speed].map(|drift| drift.abs() / variance.sqrt())
    }

    fn distance(&self, speed: usize) -> f32 {
        self.errors(speed).into_iter().fold(0.0, f32::max)
    }
}

/// The signs of one kind of query.
#[derive(Clone, Default)]
struct Profile {
    sample: Vec<Signs>,
    /// How much of the sample the spreads are from.
    fitted: usize,
    spreads: Option<[Spread; SIGNS]>,
}

impl Profile {
    fn extend(&mut self, window: &[Signs]) {
        self.sample.extend_from_slice(window);
        if self.sample.len() >= LEAST_SAMPLE.max(2 * self.fitted) {
            self.fitted = self.sample.len();
            let values = |sign: usize| self.sample.iter().map(|signs| signs[sign]).collect::<Vec<_>>();
            self.spreads = Some(std::array::from_fn(|sign| Spread::of(&values(sign))));
        }
    }

    fn is_stray(&self, signs: &Signs) -> bool {
        self.spreads.iter().flatten().enumerate().any(|(sign, spread)| {
            let beyond = (signs[sign] - spread.median) / spread.bulk;
            beyond > FENCE && STRAYS_ABOVE[sign] || beyond < -FENCE && STRAYS_BELOW[sign]
        })
    }
}

/// How one sign varies.
#[derive(Clone, Copy)]
struct Spread {
    /// The middle and the standard deviation of the bulk, which strays do not move.
    median: f32,
    bulk: f32,
    /// The same of the clipped values.
    mean: f32,
    deviation: f32,
}

impl Spread {
    /// For `values` in the order that they came.
    fn of(values: &[f32]) -> Self {
        /// A normal distribution's standard deviation over its median absolute deviation.
        const NORMAL: f32 = 1.4826;
        let middle = median(values.to_vec());
        let bulk = (NORMAL * median(values.iter().map(|value| (value - middle).abs()).collect())).max(LEAST_SPREAD);
        let clipped: Vec<f32> = values.iter().map(|value| (value - middle).clamp(-CLIP * bulk, CLIP * bulk)).collect();
        let mean = clipped.iter().sum::<f32>() / clipped.len() as f32;
        // Queries that come in runs, as a user's do, move a mean further than independent ones would.
        let deviation_in = |run: usize| {
            let sums = clipped.chunks_exact(run).map(|values| values.iter().sum::<f32>() - run as f32 * mean);
            (sums.map(|sum| sum * sum).sum::<f32>() / clipped.len() as f32).sqrt()
        };
        let run = (values.len() / LEAST_SAMPLE).max(WINDOW);
        Self { median: middle, bulk, mean, deviation: deviation_in(1).max(deviation_in(run)).max(LEAST_SPREAD) }
    }

    fn deviation(&self, value: f32) -> f32 {
        ((value - self.median).clamp(-CLIP * self.bulk, CLIP * self.bulk) - self.mean) / self.deviation
    }
}

fn median(mut values: Vec<f32>) -> f32 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}
