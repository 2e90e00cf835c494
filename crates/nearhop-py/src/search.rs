//! A batch search in slices, between which Python can handle Ctrl-C.

use std::time::{Duration, Instant};

use nearhop::{Effort, Error, Index, Neighbours, Search};
use pyo3::prelude::*;

use crate::error::exception;
use crate::filter::Eligible;

/// Longer slices share more of a scan's reads, and make Ctrl-C wait longer.
const SLICE_TIME: Duration = Duration::from_millis(80);
/// Enough queries to time, and to keep a thread's pipeline full.
const SMALLEST_SLICE: usize = 16;

pub fn search(
    py: Python<'_>,
    index: &Index,
    queries: &[f32],
    k: usize,
    effort: Effort,
    eligible: &Eligible,
    threads: Option<usize>,
) -> PyResult<Neighbours> {
    let dim = index.dim();
    let rows = queries.len() / dim;
    let search_rows = |start: usize, end: usize| {
        let queries = &queries[start * dim..end * dim];
        let run =
            || eligible.apply(start..end, |filter| index.search_with(queries, k, &Search { effort, filter, threads }));
        py.detach(run).map_err(|error| match error {
            Error::Row { row, problem } => exception(Error::Row { row: start + row, problem }),
            error => exception(error),
        })
    };
    if rows <= SMALLEST_SLICE {
        return search_rows(0, rows);
    }
    let (mut slices, mut done, mut size) = (Vec::new(), 0, SMALLEST_SLICE);
    while done < rows {
        py.check_signals()?;
        let (began, end) = (Instant::now(), rows.min(done + size));
        slices.push(search_rows(done, end)?);
        let growth = SLICE_TIME.div_duration_f64(began.elapsed()).min(32.0);
        (done, size) = (end, SMALLEST_SLICE.max((size as f64 * growth) as usize));
    }
    Ok(join(slices))
}

/// Slices differ in width if their filters do, or if the index shrank meanwhile. The narrowest decides.
fn join(slices: Vec<Neighbours>) -> Neighbours {
    let k = slices.iter().map(|slice| slice.k).min().unwrap_or(0);
    let mut all = Neighbours { k, keys: Vec::new(), distances: Vec::new(), work: Default::default() };
    for slice in slices {
        for (keys, distances) in slice.rows() {
            all.keys.extend_from_slice(&keys[..k]);
            all.distances.extend_from_slice(&distances[..k]);
        }
    }
    all
}
