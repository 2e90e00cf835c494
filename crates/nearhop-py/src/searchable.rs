//! What `Index` and `ShardedIndex` share, as their base class. Every call that may take long releases the GIL.

use std::sync::Arc;

use nearhop::internal::{Searchable as Core, require_memory};
use nearhop::{Key, Search};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyTuple};

use crate::arguments::{Count, search_options};
use crate::attributes::{borrowed, fetch, read_names};
use crate::context::transactions;
use crate::eligible::{Argument, Eligible};
use crate::filter::Filter;
use crate::interrupt::detached;
use crate::keys::{key_list, one_key, read_keys};
use crate::results::{KeysAndDistances, Typed, as_dict};
use crate::vectors::Vectors;

/// Keyed vectors that can be searched: an `Index` or a `ShardedIndex`.
#[pyclass(frozen, subclass, weakref, module = "nearhop._native", name = "_Searchable")]
pub struct Searchable {
    pub core: Arc<dyn Core>,
    /// The same index, if it follows a file.
    pub opened: Option<Arc<nearhop::Index>>,
}

impl Searchable {
    /// Reports what a read with no error of its own would pass over.
    fn refresh(&self) -> nearhop::Result<()> {
        self.opened.as_deref().map_or(Ok(()), nearhop::Index::refresh)
    }

    /// Runs a search whose result has keys in it.
    pub fn find<T: Send>(
        &self,
        py: Python<'_>,
        eligible: &Eligible,
        options: Search,
        search: impl FnOnce(&Search) -> nearhop::Result<T> + Send,
    ) -> PyResult<Typed<T>> {
        eligible.search(py, options, |options| Ok((search(options)?, self.core.key_type())))
    }

    /// For such a read that is short. It keeps the GIL unless it may have to wait for a change.
    pub fn read<T: Send>(&self, py: Python<'_>, read: impl FnOnce() -> T + Send) -> PyResult<T> {
        if self.opened.is_none() && transactions(py)?.is_empty() {
            return Ok(read());
        }
        detached(py, || self.refresh().map(|()| read()))
    }
}

#[pymethods]
#[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
impl Searchable {
    /// The stored vector of one key, or the vectors of many. A missing key raises KeyError.
    fn get<'py>(&self, py: Python<'py>, keys: &Bound<'_, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (keys, shape) = read_keys(keys)?;
        shape.array(py, detached(py, || self.core.get(&keys))?, self.core.dim())
    }

    /// The attributes of one key as a dict, or of many as a list. `names` asks for only some of them.
    #[pyo3(signature = (keys, names=None))]
    fn attributes<'py>(&self, keys: &Bound<'py, PyAny>, names: Argument) -> PyResult<Bound<'py, PyAny>> {
        let py = keys.py();
        let names = read_names(names)?;
        let names = borrowed(&names);
        fetch(keys, &|keys| detached(py, || self.core.attributes(keys, names.as_deref())))
    }

    /// Every key, or those that meet a condition, in ascending order.
    #[pyo3(signature = (r#where=None))]
    fn keys<'py>(&self, py: Python<'py>, r#where: Argument) -> PyResult<Bound<'py, PyAny>> {
        let eligible = Eligible::shared([None, None, r#where])?;
        let (keys, key_type) = self.find(py, &eligible, Search::default(), |options| match options.filter {
            Some(filter) => self.core.keys_where(filter),
            None => {
                self.refresh()?;
                require_memory(2 * self.core.len() * size_of::<Key>()).map(|()| self.core.keys())
            }
        })?;
        key_list(py, &keys, key_type)
    }

    /// How many keys there are, or how many meet a condition.
    #[pyo3(signature = (r#where=None))]
    fn count(&self, py: Python<'_>, r#where: Argument) -> PyResult<usize> {
        Eligible::shared([None, None, r#where])?.search(py, Search::default(), |options| {
            options
                .filter
                .map_or_else(|| self.refresh().map(|()| self.core.len()), |filter| self.core.count_where(filter))
        })
    }

    /// Prepare keys, a condition or both, for use as `where`, `allow` or `deny` in many searches.
    #[pyo3(signature = (keys=None, *, r#where=None))]
    fn filter(&self, py: Python<'_>, keys: Argument, r#where: Argument) -> PyResult<Filter> {
        Filter::new(keys, r#where)?.for_index(py, &self.core)
    }

    /// Return (keys, distances) of the `k` nearest vectors, nearest first: 1-D for one query, 2-D for many.
    ///
    /// The search meets the index's recall target, unless given another `recall`, a beam `ef`, or `exact`.
    /// `where` takes a condition on attributes, and `allow` and `deny` take keys. Each may be a prepared filter, or a
    /// list with one for each query; rows that then differ in length come as masked arrays. With `group_by`, only the
    /// nearest key with each value of that attribute is returned.
    #[pyo3(
        signature = (queries, k=Count::of(10), *, r#where=None, allow=None, deny=None, group_by=None, ef=None, recall=None,
            exact=false, threads=None),
        text_signature = "($self, queries, k=10, *, where=None, allow=None, deny=None, group_by=None, ef=None, recall=None, \
            exact=False, threads=None)"
    )]
    fn search<'py>(
        &self,
        queries: &Bound<'py, PyAny>,
        k: Count,
        r#where: Argument,
        allow: Argument,
        deny: Argument,
        group_by: Option<&str>,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let py = queries.py();
        let options = Search { group_by, ..search_options(ef, recall, exact, threads)? };
        let k = k.get("k")?;
        let queries = Vectors::new(queries, self.core.dim())?;
        let eligible = Eligible::new([allow, deny, r#where], queries.shape.rows())?;
        let values = queries.values()?;
        let found = self.find(py, &eligible, options, |options| self.core.search_with(values, k, options))?;
        queries.shape.keys_and_distances(py, found)
    }

    /// `search` for the vectors of stored keys, each of which is left out of its own answer.
    #[pyo3(
        signature = (keys, k=Count::of(10), *, r#where=None, allow=None, deny=None, group_by=None, ef=None, recall=None,
            exact=false, threads=None),
        text_signature = "($self, keys, k=10, *, where=None, allow=None, deny=None, group_by=None, ef=None, recall=None, \
            exact=False, threads=None)"
    )]
    fn similar<'py>(
        &self,
        keys: &Bound<'py, PyAny>,
        k: Count,
        r#where: Argument,
        allow: Argument,
        deny: Argument,
        group_by: Option<&str>,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let py = keys.py();
        let options = Search { group_by, ..search_options(ef, recall, exact, threads)? };
        let k = k.get("k")?;
        let (keys, shape) = read_keys(keys)?;
        let eligible = Eligible::new([allow, deny, r#where], keys.len())?;
        shape.keys_and_distances(py, self.find(py, &eligible, options, |options| self.core.similar(&keys, k, options))?)
    }

    /// Return (keys, distances) of the vectors within `radius`, nearest first: arrays for one query, and lists of them
    /// for many. The options are those of `search`.
    #[pyo3(signature = (query, radius, *, r#where=None, allow=None, deny=None, group_by=None, ef=None, recall=None,
        exact=false, threads=None))]
    fn search_radius<'py>(
        &self,
        query: &Bound<'py, PyAny>,
        radius: f32,
        r#where: Argument,
        allow: Argument,
        deny: Argument,
        group_by: Option<&str>,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let py = query.py();
        let options = Search { group_by, ..search_options(ef, recall, exact, threads)? };
        let queries = Vectors::new(query, self.core.dim())?;
        let eligible = Eligible::new([allow, deny, r#where], queries.shape.rows())?;
        let values = queries.values()?;
        let found = self.find(py, &eligible, options, |options| self.core.search_radius(values, radius, options))?;
        queries.shape.ragged(py, found)
    }

    /// Return (first, second, distances) of every pair of keys within `radius`, once. The options are those of `search`.
    #[pyo3(signature = (radius, *, r#where=None, allow=None, deny=None, ef=None, recall=None, exact=false, threads=None))]
    fn pairs<'py>(
        &self,
        py: Python<'py>,
        radius: f32,
        r#where: Argument,
        allow: Argument,
        deny: Argument,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let options = search_options(ef, recall, exact, threads)?;
        let eligible = Eligible::shared([allow, deny, r#where])?;
        let (pairs, key_type) = self.find(py, &eligible, options, |options| self.core.pairs(radius, options))?;
        let first = key_list(py, &pairs.first, key_type)?;
        let second = key_list(py, &pairs.second, key_type)?;
        PyTuple::new(py, [first, second, pairs.distances.into_pyarray(py).into_any()])
    }

    /// Return the groups of keys that chains of such `pairs` join, as a list of arrays.
    #[pyo3(signature = (radius, *, r#where=None, allow=None, deny=None, ef=None, recall=None, exact=false, threads=None))]
    fn duplicates<'py>(
        &self,
        py: Python<'py>,
        radius: f32,
        r#where: Argument,
        allow: Argument,
        deny: Argument,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let options = search_options(ef, recall, exact, threads)?;
        let eligible = Eligible::shared([allow, deny, r#where])?;
        let (groups, key_type) = self.find(py, &eligible, options, |options| self.core.duplicates(radius, options))?;
        groups.iter().map(|keys| key_list(py, keys, key_type)).collect()
    }

    /// Measure recall, latency and work against exact search. Without `queries`, stored vectors stand in for them.
    #[pyo3(
        signature = (queries=None, k=Count::of(10), *, ef=None, recall=None, allow=None, deny=None, r#where=None),
        text_signature = "($self, queries=None, k=10, *, ef=None, recall=None, allow=None, deny=None, where=None)"
    )]
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        queries: Option<&Bound<'py, PyAny>>,
        k: Count,
        ef: Option<Count>,
        recall: Option<f64>,
        allow: Argument,
        deny: Argument,
        r#where: Argument,
    ) -> PyResult<Bound<'py, PyAny>> {
        let k = k.get("k")?;
        let options = search_options(ef, recall, false, None)?;
        let queries = queries.map(|queries| Vectors::new(queries, self.core.dim())).transpose()?;
        let eligible = match &queries {
            Some(queries) => Eligible::new([allow, deny, r#where], queries.shape.rows())?,
            None => Eligible::shared([allow, deny, r#where])?,
        };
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

    pub fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.read(py, || self.core.len())
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        one_key(key, 0).map_or(Ok(false), |one| self.read(key.py(), || self.core.contains(&one)))
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.keys(py, None)?.call_method0("tolist")?.try_iter()
    }
}
