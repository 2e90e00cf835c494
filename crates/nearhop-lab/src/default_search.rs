//! Searches with no options, on usual queries and on awkward ones.

use nearhop::{Evaluation, Key, Metric, Result};
use rand::{SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64;
use serde::Serialize;

use crate::{Report, report::format::*};

const BLENDED_QUERIES: usize = 1000;

/// What a default search achieves once its audit has settled.
#[derive(Default, Serialize)]
pub struct DefaultSearch {
    /// On the queries given, or else on stored vectors. `None` if there is nothing to search for.
    pub evaluation: Option<Evaluation>,
    /// On means of two stored vectors. Their neighbours lie in two places, as those of a user's profile do.
    pub blended: Option<Evaluation>,
}

/// Means of random pairs of the vectors of `keys`, which `get` fetches. Those that make no valid query are left out.
pub(crate) fn blends(
    keys: &[Key],
    get: impl Fn(&[Key]) -> Result<Vec<f32>>,
    metric: Metric,
    seed: u64,
) -> Result<Vec<f32>> {
    let mut random = Pcg64::seed_from_u64(seed);
    let mut blends = Vec::new();
    for _ in 0..if keys.len() < 2 { 0 } else { BLENDED_QUERIES } {
        let pair = get(&keys.sample(&mut random, 2).cloned().collect::<Vec<_>>())?;
        let (first, second) = pair.split_at(pair.len() / 2);
        let mean: Vec<f32> = first.iter().zip(second).map(|(a, b)| a.midpoint(*b)).collect();
        if metric.check_rows(&mean, mean.len()).is_ok() {
            blends.extend(mean);
        }
    }
    Ok(blends)
}

impl DefaultSearch {
    pub(crate) fn measure(
        queries: Option<&[f32]>,
        blends: &[f32],
        evaluate: impl Fn(Option<&[f32]>) -> Result<Evaluation>,
    ) -> Result<Self> {
        let blended = (!blends.is_empty()).then(|| evaluate(Some(blends))).transpose()?;
        Ok(Self { evaluation: Some(evaluate(queries)?), blended })
    }

    /// `stored` says that the usual queries were stored vectors.
    pub(crate) fn describe(&self, stored: bool, report: &mut Report) {
        let Some(usual) = &self.evaluation else { return };
        report.heading("Measured recall");
        let source =
            if stored { "stored vectors, each hidden with its near copies" } else { "those given or held out" };
        report.text(format!(
            "Default searches at k = {}, one at a time. Usual queries are {source}. Blended ones are means of two \
             stored vectors. The beam is that of a typical query.",
            usual.k
        ));
        let header = [
            "queries",
            "count",
            "recall",
            "95%\ninterval",
            "under\n0.5",
            "beam",
            "mean µs",
            "p50 µs",
            "p99 µs",
            "code\nscores",
            "exact\ndistances",
        ];
        let kinds = [("usual", usual)].into_iter().chain(self.blended.iter().map(|blended| ("blended", blended)));
        let rows = kinds.map(|(name, measured)| {
            [
                name.to_owned(),
                count(measured.queries),
                recall(measured.recall),
                format!("{} to {}", recall(measured.recall_low), recall(measured.recall_high)),
                format!("{:.1}%", 100.0 * measured.failed),
                measured.ef.map_or("scan".to_owned(), count),
                micros(measured.mean_seconds),
                micros(measured.p50_seconds),
                micros(measured.p99_seconds),
                whole(measured.code_scores),
                whole(measured.exact_distances),
            ]
        });
        report.table(header, rows);
    }
}
