//! What `Index` and `ShardedIndex` share, as their base class. Every call that may take long releases the GIL.

use std::sync::Arc;

use nearhop::internal::Searchable as Core;
use nearhop::{Key, Search};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::arguments::{Count, effort, thread_count};
use crate::error::require_memory;
use crate::filter::{Eligible, Filter, is_one_per_query};
use crate::interrupt::detached;
use crate::keys::{key_list, one_key, read_keys};
use crate::results::{KeysAndDistances, as_dict};
use crate::vectors::Vectors;

/// Keyed vectors that can be searched: an `Index` or a `ShardedIndex`.
#[pyclass(frozen, subclass, weakref, module = "nearhop._native", name = "_Searchable")]
pub struct Searchable {
    pub core: Arc<dyn Core>,
}

#[pymethods]
#[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
impl Searchable {
    /// The stored vector of one key, or the vectors of many. A missing key raises KeyError.
    fn get<'py>(&self, py: Python<'py>, keys: &Bound<'_, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (keys, shape) = read_keys(keys)?;
        shape.array(py, detached(py, || self.core.get(&keys))?, self.core.dim())
    }

    /// Every key, in ascending order.
    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        require_memory(2 * self.core.len() * size_of::<Key>())?;
        key_list(py, &py.detach(|| self.core.keys()))
    }

    /// Prepare a set of keys for use as `allow` or `deny` in many searches.
    fn filter(&self, keys: &Bound<'_, PyAny>) -> PyResult<Filter> {
        Filter::new(keys)
    }

    /// Return (keys, distances) of the `k` nearest vectors, nearest first: 1-D for one query, 2-D for many.
    ///
    /// The search meets the index's recall target, unless given another `recall`, a beam `ef`, or `exact`.
    /// `allow` and `deny` take keys or a prepared filter, or a list with one for each query. Rows that then differ in
    /// length come as masked arrays.
    #[pyo3(
        signature = (queries, k=Count::of(10), *, ef=None, recall=None, exact=false, allow=None, deny=None, threads=None),
        text_signature = "($self, queries, k=10, *, ef=None, recall=None, exact=False, allow=None, deny=None, threads=None)"
    )]
    fn search<'py>(
        &self,
        queries: &Bound<'py, PyAny>,
        k: Count,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        allow: Option<&Bound<'py, PyAny>>,
        deny: Option<&Bound<'py, PyAny>>,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let py = queries.py();
        let options =
            Search { effort: effort(ef, recall, exact)?, threads: thread_count(threads)?, ..Search::default() };
        let k = k.get("k")?;
        let queries = Vectors::new(queries, self.core.dim())?;
        let eligible = Eligible::new(allow, deny, queries.shape.rows())?;
        let values = queries.values()?;
        let found = eligible.search(py, options, |options| self.core.search_with(values, k, options))?;
        queries.shape.keys_and_distances(py, found)
    }

    /// Return (keys, distances) of the vectors within `radius` of one query, nearest first.
    #[pyo3(signature = (query, radius, *, ef=None, recall=None, exact=false, allow=None, deny=None))]
    fn search_radius<'py>(
        &self,
        query: &Bound<'py, PyAny>,
        radius: f32,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        allow: Option<&Bound<'py, PyAny>>,
        deny: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let py = query.py();
        let options = Search { effort: effort(ef, recall, exact)?, ..Search::default() };
        let eligible = Eligible::new(allow, deny, 1)?;
        let query = Vectors::new(query, self.core.dim())?;
        if query.shape.rows() != 1 {
            return Err(PyValueError::new_err("search_radius takes one query, because answers differ in length"));
        }
        let values = query.values()?;
        let found = eligible.search(py, options, |options| self.core.search_radius(values, radius, options))?;
        query.shape.keys_and_distances(py, found)
    }

    /// Measure recall, latency and work against exact search. Without `queries`, stored vectors stand in for them.
    #[pyo3(
        signature = (queries=None, k=Count::of(10), *, ef=None, recall=None, allow=None, deny=None),
        text_signature = "($self, queries=None, k=10, *, ef=None, recall=None, allow=None, deny=None)"
    )]
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        queries: Option<&Bound<'py, PyAny>>,
        k: Count,
        ef: Option<Count>,
        recall: Option<f64>,
        allow: Option<&Bound<'py, PyAny>>,
        deny: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let k = k.get("k")?;
        let options = Search { effort: effort(ef, recall, false)?, ..Search::default() };
        let queries = queries.map(|queries| Vectors::new(queries, self.core.dim())).transpose()?;
        if queries.is_none() && [allow, deny].into_iter().flatten().any(is_one_per_query) {
            return Err(PyValueError::new_err("a filter for each query needs the queries"));
        }
        let eligible = Eligible::new(allow, deny, queries.as_ref().map_or(0, |queries| queries.shape.rows()))?;
        let values = queries.as_ref().map(Vectors::values).transpose()?;
        let measured = eligible.search(py, options, |options| self.core.evaluate_with(values, k, options))?;
        py.import("nearhop._evaluation")?.getattr("Evaluation")?.call((), Some(as_dict(py, &measured)?.cast()?))
    }

    /// Raise CorruptIndexError if an invariant or a checksum is broken.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.core.check())
    }

    #[getter]
    fn dim(&self) -> usize {
        self.core.dim()
    }

    #[getter]
    fn metric(&self) -> String {
        self.core.settings().metric.to_string()
    }

    #[getter]
    fn recall(&self) -> f64 {
        self.core.settings().recall
    }

    fn __len__(&self) -> usize {
        self.core.len()
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> bool {
        one_key(key, 0).is_ok_and(|key| self.core.contains(&key))
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.keys(py)?.call_method0("tolist")?.try_iter()
    }
}
