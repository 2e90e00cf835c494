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
    let (first, last) = (distance(found.row.first()), distance(found.row.last()));
    let size = last.abs().max(f32::MIN_POSITIVE);
    [size.ln(), (last - first) / (size + first.abs()), found.placement[0], found.placement[1]]
}

/// The kinds of query seen so far. Each has a `T` for its bulk and another for its strays.
pub struct Traffic<T> {
    kinds: Vec<Kind<T>>,
    current: usize,
    windows: u64,
    /// The count of windows at which all new kinds so far will have been paid for.
    paid_at: u64,
}

struct Kind<T> {
    parts: Arc<[T; 2]>,
    profile: Arc<Profile>,
    /// For each speed and sign, the moving mean of all traffic's deviations from this kind.
    drift: [Signs; SPEEDS.len()],
    last_current: u64,
}

/// Names the bulk or the strays of one kind.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    kind: usize,
    stray: bool,
}

impl<T: Default> Default for Traffic<T> {
    fn default() -> Self {
        Self { kinds: vec![Kind::new()], current: 0, windows: 0, paid_at: 0 }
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
        if let Some(speed) = (0..SPEEDS.len()).find(|&speed| self.kinds[self.current].distance(speed) > LEFT) {
            // The mean that noticed still holds queries from before the change, so a faster one picks the next kind.
            let faster = speed.saturating_sub(1);
            self.current = self.known_kind(faster).or_else(|| self.new_kind()).unwrap_or(self.current);
            self.kinds[self.current].drift = Default::default();
        }
        let kind = &mut self.kinds[self.current];
        kind.last_current = self.windows;
        if kind.profile.sample.len() < MOST_SAMPLE {
            Arc::make_mut(&mut kind.profile).extend(window);
        }
    }

    fn known_kind(&self, speed: usize) -> Option<usize> {
        let others = (0..self.kinds.len()).filter(|&kind| kind != self.current);
        let distances = others.map(|kind| (self.kinds[kind].distance(speed), kind));
        distances.filter(|one| one.0 < JOINED).min_by(|a, b| a.0.total_cmp(&b.0)).map(|one| one.1)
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
        let oldest = (0..MOST_KINDS).min_by_key(|&kind| self.kinds[kind].last_current)?;
        self.kinds[oldest] = Kind::new();
        Some(oldest)
    }
}

impl<T: Default> Kind<T> {
    fn new() -> Self {
        Self { parts: Arc::default(), profile: Arc::default(), drift: Default::default(), last_current: 0 }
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

    /// How many standard errors the traffic is from this kind, in the sign where it is farthest.
    fn distance(&self, speed: usize) -> f32 {
        let variance = SPEEDS[speed] / (2.0 - SPEEDS[speed]) / WINDOW as f32 + 1.0 / self.profile.fitted.max(1) as f32;
        self.drift[speed].iter().fold(0.0, |most: f32, drift| most.max(drift.abs())) / variance.sqrt()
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
