//! The searches that an index and a sharded index share.

use nearhop::{Effort, Evaluation, Search, Searchable};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arguments::{Count, thread_count};
use crate::filter::{Eligible, is_one_per_query};
use crate::interrupt::{detached, watched};
use crate::results::{KeysAndDistances, as_dict};
use crate::vectors::Vectors;

pub fn search<'py>(
    index: &impl Searchable,
    queries: &Bound<'py, PyAny>,
    k: Count,
    effort: Effort,
    allow: Option<&Bound<'py, PyAny>>,
    deny: Option<&Bound<'py, PyAny>>,
    threads: Option<Count>,
) -> PyResult<KeysAndDistances<'py>> {
    let py = queries.py();
    let k = k.get("k")?;
    let threads = thread_count(threads)?;
    let queries = Vectors::new(queries, index.dim())?;
    let eligible = Eligible::new(allow, deny, queries.shape.rows())?;
    let values = queries.values()?;
    let found = watched(py, |watch| {
        let stop = || watch.should_stop();
        eligible.apply(|filter| index.search_with(values, k, &Search { effort, filter, threads, stop: Some(&stop) }))
    })?;
    queries.shape.keys_and_distances(py, found)
}

pub fn search_radius<'py>(
    index: &impl Searchable,
    query: &Bound<'py, PyAny>,
    radius: f32,
    effort: Effort,
    eligible: &Eligible,
) -> PyResult<KeysAndDistances<'py>> {
    let py = query.py();
    let query = Vectors::new(query, index.dim())?;
    if query.shape.rows() != 1 {
        return Err(PyValueError::new_err("search_radius takes one query, because answers differ in length"));
    }
    let values = query.values()?;
    let found = detached(py, || {
        eligible.apply(|filter| index.search_radius(values, radius, &Search { effort, filter, ..Search::default() }))
    })?;
    query.shape.keys_and_distances(py, found)
}

/// Runs `measure` on the queries, if there are any, and returns a `nearhop.Evaluation`.
pub fn evaluation<'py>(
    py: Python<'py>,
    queries: Option<&Bound<'py, PyAny>>,
    dim: usize,
    effort: Effort,
    allow: Option<&Bound<'py, PyAny>>,
    deny: Option<&Bound<'py, PyAny>>,
    measure: impl FnOnce(Option<&[f32]>, &Search) -> nearhop::Result<Evaluation> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let queries = queries.map(|queries| Vectors::new(queries, dim)).transpose()?;
    if queries.is_none() && [allow, deny].into_iter().flatten().any(is_one_per_query) {
        return Err(PyValueError::new_err("a filter for each query needs the queries"));
    }
    let eligible = Eligible::new(allow, deny, queries.as_ref().map_or(0, |queries| queries.shape.rows()))?;
    let values = queries.as_ref().map(Vectors::values).transpose()?;
    let measured = watched(py, |watch| {
        let stop = || watch.should_stop();
        eligible.apply(|filter| measure(values, &Search { effort, filter, threads: None, stop: Some(&stop) }))
    })?;
    py.import("nearhop._evaluation")?.getattr("Evaluation")?.call((), Some(as_dict(py, &measured)?.cast()?))
}
