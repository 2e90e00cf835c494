//! `nearhop.Index`. Every call that may take long releases the GIL.

use std::collections::BTreeMap;
use std::path::PathBuf;

use nearhop::{Search, Settings};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator};

use crate::add::{add, reporter};
use crate::arguments::{Count, effort, thread_count};
use crate::error::{exception, file_exception};
use crate::filter::{Eligible, Filter};
use crate::interrupt::{detached, watched};
use crate::keys::{key_list, one_key, read_keys};
use crate::results::{KeysAndDistances, as_dict};
use crate::search::{evaluation, search, search_radius};
use crate::shape::Shape;
use crate::vectors::Vectors;

/// An approximate nearest-neighbour index over vectors of `dim` dimensions.
///
/// `metric` is "cosine" (1 - cosine), "l2" (Euclidean) or "ip" (the negative inner product). `recall` is the share of
/// the true neighbours that a search aims to find. `m` is the links per node, chosen from the data if None.
/// `storage` is "f32", "f16" or "i8". Any thread may search while another writes.
#[pyclass(frozen, weakref, module = "nearhop")]
pub struct Index {
    pub core: nearhop::Index,
}

/// The inverse of `Index._to_bytes`. Pickles name this function.
#[pyfunction]
pub fn index_from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Index> {
    detached(py, || nearhop::Index::from_bytes(data)).map(|core| Index { core })
}

#[pymethods]
#[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
impl Index {
    #[new]
    #[pyo3(
        signature = (dim, metric="cosine", *, m=None, ef_construction=Count::of(200), recall=0.99, storage="f32",
            seed=Count::of(0)),
        text_signature = "(dim, metric='cosine', *, m=None, ef_construction=200, recall=0.99, storage='f32', seed=0)"
    )]
    fn new(
        dim: Count,
        metric: &str,
        m: Option<Count>,
        ef_construction: Count,
        recall: f64,
        storage: &str,
        seed: Count,
    ) -> PyResult<Self> {
        let settings = Settings {
            m: m.map(|m| m.get("m")).transpose()?,
            ef_construction: ef_construction.get("ef_construction")?,
            recall,
            storage: storage.parse().map_err(exception)?,
            seed: seed.get("seed")?,
            ..Settings::new(dim.get("dim")?, metric.parse().map_err(exception)?)
        };
        nearhop::Index::with_settings(settings).map(|core| Self { core }).map_err(exception)
    }

    /// Open a saved index. With `mmap`, the vectors stay on disk until they are read.
    #[staticmethod]
    #[pyo3(signature = (path, *, mmap=false))]
    fn load(py: Python<'_>, path: PathBuf, mmap: bool) -> PyResult<Self> {
        let loaded = py.detach(|| if mmap { nearhop::Index::load_mapped(&path) } else { nearhop::Index::load(&path) });
        loaded.map(|core| Self { core }).map_err(|error| file_exception(&path, error))
    }

    /// Write the index to one file. If that fails, the old file is left whole.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.core.save(&path)).map_err(|error| file_exception(&path, error))
    }

    /// Add one vector or many, and return their keys. An existing key is replaced.
    ///
    /// Without `keys`, they count on from the largest ever added. `progress` is True, or a function of (done, total).
    /// One bad row refuses the whole call.
    #[pyo3(signature = (vectors, keys=None, *, threads=None, progress=None))]
    fn add<'py>(
        &self,
        vectors: &Bound<'py, PyAny>,
        keys: Option<&Bound<'py, PyAny>>,
        threads: Option<Count>,
        progress: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = vectors.py();
        let threads = thread_count(threads)?;
        let report = reporter(progress)?;
        let keys = keys.map(read_keys).transpose()?.map(|(keys, _)| keys);
        let vectors = Vectors::new(vectors, self.core.dim())?;
        key_list(py, &add(py, &self.core, vectors.values()?, keys.as_deref(), threads, report.as_ref())?)
    }

    /// Remove one key or many, and return how many were there.
    fn remove(&self, py: Python<'_>, keys: &Bound<'_, PyAny>) -> PyResult<usize> {
        let (keys, _) = read_keys(keys)?;
        detached(py, || self.core.remove(&keys))
    }

    /// Add every vector of `other`, under its key.
    fn merge(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        watched(py, |watch| self.core.merge_with(&other.core, &mut |_, _| watch.poll(|_| Ok(()))))
    }

    /// The stored vector of one key, or the vectors of many. A missing key raises KeyError.
    fn get<'py>(&self, py: Python<'py>, keys: &Bound<'_, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (keys, shape) = read_keys(keys)?;
        shape.array(py, detached(py, || self.core.get(&keys))?, self.core.dim())
    }

    /// Every key, in ascending order.
    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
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
        search(&self.core, queries, k, effort(ef, recall, exact)?, allow, deny, threads)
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
        search_radius(&self.core, query, radius, effort(ef, recall, exact)?, &Eligible::new(allow, deny, 1)?)
    }

    /// Return (keys, distances) of each stored vector's `k` nearest others. Rows are in the order of `keys()`.
    #[pyo3(signature = (k, *, ef=None, recall=None, exact=false, threads=None))]
    fn knn_graph<'py>(
        &self,
        py: Python<'py>,
        k: Count,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let k = k.get("k")?;
        let effort = effort(ef, recall, exact)?;
        let threads = thread_count(threads)?;
        let found = watched(py, |watch| {
            self.core.knn_graph(k, &Search { effort, filter: None, threads, stop: Some(&|| watch.should_stop()) })
        })?;
        Shape::Rows(found.lengths.len()).keys_and_distances(py, found)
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
        let effort = effort(ef, recall, false)?;
        evaluation(py, queries, self.core.dim(), effort, allow, deny, |queries, options| {
            self.core.evaluate_with(queries, k, options)
        })
    }

    /// Calibrate on real queries, which gives every later process's audit a head start.
    #[pyo3(signature = (queries, k=Count::of(10)), text_signature = "($self, queries, k=10)")]
    fn tune(&self, py: Python<'_>, queries: &Bound<'_, PyAny>, k: Count) -> PyResult<()> {
        let k = k.get("k")?;
        let queries = Vectors::new(queries, self.core.dim())?;
        let values = queries.values()?;
        detached(py, || self.core.tune(values, k))
    }

    /// The graph's shape and health, the codes, memory by part, the recall curve and the observed recall, as a dict.
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        as_dict(py, &py.detach(|| self.core.stats()))
    }

    /// Raise CorruptIndexError if an invariant or a checksum is broken.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.core.check())
    }

    /// A small dict of strings that is saved with the index.
    #[getter]
    fn metadata<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let index = &this.get().core;
        py.import("nearhop._metadata")?.getattr("Metadata")?.call1((this, py.detach(|| index.metadata())))
    }

    #[setter]
    fn set_metadata(&self, py: Python<'_>, entries: &Bound<'_, PyAny>) -> PyResult<()> {
        let entries: BTreeMap<String, String> = entries
            .extract()
            .map_err(|_| PyTypeError::new_err("metadata is a dict whose keys and values are strings"))?;
        detached(py, || self.core.set_metadata(entries))
    }

    #[getter]
    fn dim(&self) -> usize {
        self.core.dim()
    }

    #[getter]
    fn metric(&self) -> String {
        self.core.metric().to_string()
    }

    /// The links per node now in force. Layer 0 holds up to twice as many.
    #[getter]
    fn m(&self) -> usize {
        self.core.m()
    }

    #[getter]
    fn ef_construction(&self) -> usize {
        self.core.settings().ef_construction
    }

    #[getter]
    fn recall(&self) -> f64 {
        self.core.settings().recall
    }

    #[getter]
    fn storage(&self) -> String {
        self.core.settings().storage.to_string()
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.core.settings().seed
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

    fn __repr__(&self) -> String {
        let Settings { dim, metric, storage, recall, .. } = self.core.settings();
        let vectors = self.core.len();
        format!(
            "<nearhop.Index of {vectors} vectors: dim={dim}, metric='{metric}', recall={recall}, storage='{storage}'>"
        )
    }

    /// `search` under an audit of its own, so that no other search affects it.
    #[pyo3(signature = (queries, k, *, ef, exact, threads))]
    fn _search_isolated<'py>(
        &self,
        queries: &Bound<'py, PyAny>,
        k: usize,
        ef: Option<Count>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let py = queries.py();
        let queries = Vectors::new(queries, self.core.dim())?;
        let options = Search { effort: effort(ef, None, exact)?, threads: thread_count(threads)?, ..Search::default() };
        let values = queries.values()?;
        let found = watched(py, |watch| {
            self.core.search_isolated(values, k, &Search { stop: Some(&|| watch.should_stop()), ..options })
        })?;
        queries.shape.keys_and_distances(py, found)
    }

    /// The bytes that `save` would write.
    fn _to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &detached(py, || self.core.to_bytes())?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        Ok((py.import("nearhop._native")?.getattr("index_from_bytes")?, (self._to_bytes(py)?,)))
    }
}
