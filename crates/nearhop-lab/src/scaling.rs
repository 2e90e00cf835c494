//! The graph against the exact scan at one recall, as the data grows.

use nearhop::{Effort, Result, Settings};
use serde::Serialize;

use crate::{
    Dataset, Status, Workload,
    report::{Axis, Plot, format},
};

/// The first size tried; an index of 128 vectors or fewer always scans.
const SMALLEST: usize = 150;
/// Sizes double until the graph is this many times faster than the scan, so that noise cannot undo its lead.
const CLEAR_WIN: f64 = 2.0;
/// Enough sizes to show a trend, however early the graph wins.
const MIN_SIZES: usize = 6;

/// An index on a random sample of the data.
#[derive(Clone, Debug, Serialize)]
pub struct SizePoint {
    pub n: usize,
    pub build_seconds: f64,
    pub scan_seconds: f64,
    /// A query's time at the recall, interpolated between the two nearest efs. `None` if no ef reaches it.
    pub graph_seconds: Option<f64>,
    pub speed_up: Option<f64>,
}

impl SizePoint {
    /// Builds and times an index at `settings.recall`, and hands it back.
    pub(crate) fn measure(workload: &Workload, settings: &Settings) -> Result<(Self, nearhop::Index)> {
        let (index, build_seconds) = workload.build(settings)?;
        let seconds = |effort| Ok::<_, nearhop::Error>(workload.timing(&index, effort)?.seconds());
        let mut below = None;
        let mut graph_seconds = None;
        for ef in workload.ef_ladder() {
            let recall = workload.accuracy(&index, Effort::Ef(ef))?.recall;
            if recall >= settings.recall {
                let above = (recall, seconds(Effort::Ef(ef))?);
                graph_seconds = Some(match below {
                    Some((recall, ef)) => interpolate((recall, seconds(Effort::Ef(ef))?), above, settings.recall),
                    None => above.1,
                });
                break;
            }
            below = Some((recall, ef));
        }
        let scan_seconds = seconds(Effort::Exact)?;
        let speed_up = graph_seconds.map(|graph_seconds| scan_seconds / graph_seconds);
        Ok((Self { n: workload.data.len(), build_seconds, scan_seconds, graph_seconds, speed_up }, index))
    }
}

/// The y at `x` on the line through two points, with y on a logarithmic scale.
pub(crate) fn interpolate((x0, y0): (f64, f64), (x1, y1): (f64, f64), x: f64) -> f64 {
    y0 * (y1 / y0).powf((x - x0) / (x1 - x0))
}

/// The number of vectors above which the graph beats the scan.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Crossover {
    /// The graph won at every size, of which this was the smallest.
    Below(usize),
    /// Interpolated between the last size at which the scan won and the next.
    At(usize),
    /// The scan won at this, the largest size.
    Above(usize),
}

impl Crossover {
    fn find(points: &[SizePoint]) -> Option<Self> {
        let Some(lost) = points.iter().rposition(|point| point.speed_up.is_none_or(|speed_up| speed_up < 1.0)) else {
            return points.first().map(|point| Self::Below(point.n));
        };
        let Some(won) = points.get(lost + 1) else { return Some(Self::Above(points[lost].n)) };
        let place = |point: &SizePoint| Some((point.speed_up?.ln(), point.n as f64));
        let between = place(&points[lost]).zip(place(won)).map(|(lost, won)| interpolate(lost, won, 0.0));
        Some(Self::At(between.map_or(won.n, |n| n.round() as usize)))
    }

    pub(crate) fn is_under(self, limit: usize) -> bool {
        matches!(self, Self::Below(n) | Self::At(n) if n < limit)
    }
}

impl std::fmt::Display for Crossover {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::Below(n) => write!(out, "below {}", format::count(n)),
            Self::At(n) => write!(out, "about {}", format::rough(n as f64)),
            Self::Above(n) => write!(out, "above {}", format::count(n)),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Scaling {
    pub recall: f64,
    pub sizes: Vec<SizePoint>,
    /// `None` if the data is too small to have a graph.
    pub crossover: Option<Crossover>,
}

impl Scaling {
    /// Measures growing samples of `data` at `settings.recall`, until the graph clearly wins or the data runs out.
    pub(crate) fn measure(
        data: &Dataset,
        settings: &Settings,
        k: usize,
        repeats: usize,
        status: Status,
    ) -> Result<Self> {
        let mut sizes: Vec<SizePoint> = Vec::new();
        let mut n = SMALLEST;
        while n <= data.len() {
            status(&format!("Finding the crossover: {} vectors", format::count(n)));
            let (point, _) = SizePoint::measure(&Workload::new(data.sample(n, settings.seed), k, repeats)?, settings)?;
            let settled = point.speed_up.is_some_and(|speed_up| speed_up >= CLEAR_WIN);
            sizes.push(point);
            if n == data.len() || settled && sizes.len() >= MIN_SIZES {
                break;
            }
            n = data.len().min(2 * n);
        }
        Ok(Self { recall: settings.recall, crossover: Crossover::find(&sizes), sizes })
    }

    pub(crate) fn speed_ups(&self) -> impl Iterator<Item = (f64, f64)> {
        self.sizes.iter().filter_map(|point| Some((point.n as f64, point.speed_up?)))
    }

    /// An empty plot for [`Self::speed_ups`].
    pub(crate) fn plot(recall: f64) -> Plot {
        Plot::new(
            format!("The crossover at recall {recall}"),
            Axis::log("vectors"),
            Axis::log("speed-up over the scan"),
        )
        .level("exact scan", 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crossover(speed_ups: &[Option<f64>]) -> Option<Crossover> {
        let point = |(step, &speed_up): (usize, _)| SizePoint {
            n: 1000usize << step,
            build_seconds: 1.0,
            scan_seconds: 1.0,
            graph_seconds: None,
            speed_up,
        };
        Crossover::find(&speed_ups.iter().enumerate().map(point).collect::<Vec<_>>())
    }

    #[test]
    fn the_crossover_follows_the_last_loss() {
        assert_eq!(crossover(&[Some(0.5), Some(2.0)]), Some(Crossover::At(1414)));
        assert_eq!(crossover(&[Some(1.1), Some(0.5), Some(2.0)]), Some(Crossover::At(2828)));
        assert_eq!(crossover(&[None, Some(3.0)]), Some(Crossover::At(2000)));
        assert_eq!(crossover(&[Some(1.5), Some(3.0)]), Some(Crossover::Below(1000)));
        assert_eq!(crossover(&[Some(1.5), None]), Some(Crossover::Above(2000)));
        assert_eq!(crossover(&[]), None);
    }
}
