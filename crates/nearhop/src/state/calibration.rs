//! Measured curves of recall against a fixed `ef`, and reading a beam and its cost off them.

use serde::{Deserialize, Serialize};

/// A target is taken as met only this many standard errors beyond it...
const MARGIN: f64 = 0.5;
/// ...and only if recall that is this many standard errors lower is still within [`TOLERANCE`] of it.
const CONFIDENCE: f64 = 3.0;
const TOLERANCE: f64 = 0.01;
/// Between calibrations, the beam grows as this power of the size, which is about the worst that data shows.
const GROWTH: f64 = 0.5;

/// A narrower beam than the nearest measured one still costs this share of it, for the descent.
const LEAST_COST_SHARE: f64 = 0.75;

/// Measured recall against `ef`, for one `k`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curve {
    /// The number of neighbours.
    pub k: usize,
    /// The number of test queries.
    pub queries: usize,
    /// In order of `ef`.
    pub points: Vec<Point>,
}

/// One measurement on a [`Curve`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// The beam.
    pub ef: usize,
    /// The mean recall.
    pub recall: f64,
    /// Its standard error.
    pub error: f64,
    /// The modelled cost of a query, in rough nanoseconds.
    pub cost: f64,
}

impl Point {
    /// The highest target that this point is taken to meet.
    pub(crate) fn assured(&self) -> f64 {
        (self.recall - MARGIN * self.error).min(self.recall - CONFIDENCE * self.error + TOLERANCE)
    }
}

impl Curve {
    fn ef_for(&self, recall: f64) -> Option<f64> {
        let at = self.points.iter().position(|point| point.assured() >= recall)?;
        let below = self.points[at.saturating_sub(1)];
        let above = self.points[at];
        // The share of misses falls about as a power of ef.
        let misses = |recall: f64| (1.0 - recall).ln();
        let share = (misses(below.assured()) - misses(recall)) / (misses(below.assured()) - misses(above.assured()));
        Some(between(below.ef as f64, above.ef as f64, if at == 0 { 1.0 } else { share }))
    }
}

/// Geometric interpolation.
fn between(low: f64, high: f64, share: f64) -> f64 {
    low * (high / low).powf(share)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calibration {
    /// In order of `k`.
    pub curves: Vec<Curve>,
    /// The nodes, and the additions and removals so far, when the curves were measured.
    pub nodes: usize,
    pub changes: u64,
    /// Measured in the middle of an `add`, on few queries.
    pub provisional: bool,
    /// The `k` given to `tune`.
    pub tuned_k: Option<usize>,
    /// The estimated recall@10 of the stored values against the originals.
    pub storage_recall: Option<f64>,
}

impl Calibration {
    /// Below this many nodes a scan is quick, so there is nothing to calibrate or audit.
    pub const LEAST_NODES: usize = 512;

    /// The beam that meets `recall` now that there are `nodes` nodes, if any measured one does.
    pub fn ef_for(&self, k: usize, recall: f64, nodes: usize) -> Option<usize> {
        let at = self.curves.partition_point(|curve| curve.k <= k);
        let below = self.curves.get(at.checked_sub(1)?)?;
        let ef = match self.curves.get(at).filter(|_| below.k < k) {
            Some(above) => {
                let share = (k as f64 / below.k as f64).ln() / (above.k as f64 / below.k as f64).ln();
                between(below.ef_for(recall)?, above.ef_for(recall)?, share)
            }
            // The beam that is needed grows more slowly than k.
            None => below.ef_for(recall)? * k as f64 / below.k as f64,
        };
        Some((ef * (nodes as f64 / self.nodes as f64).max(1.0).powf(GROWTH) - 1e-6).ceil() as usize)
    }

    /// The first measurement at `k` that met `recall`, or else the last.
    pub fn point_for(&self, k: usize, recall: f64) -> Option<Point> {
        let points = &self.curves.iter().find(|curve| curve.k == k)?.points;
        points.iter().find(|point| point.recall >= recall).or(points.last()).copied()
    }

    /// The cost of a walk with this beam, from the nearest that was measured.
    pub fn cost(&self, ef: usize) -> Option<f64> {
        let points = &self.curves.get(1).or(self.curves.first())?.points;
        let point = points.iter().find(|point| point.ef >= ef).or(points.last())?;
        Some(point.cost * (ef as f64 / point.ef as f64).max(LEAST_COST_SHARE))
    }
}
