//! `nearhop.ShardedIndex`.

use std::path::{self, PathBuf};

use nearhop::{Partition, Searchable, Settings, ShardBuilder};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};

use crate::add::{self, reporter};
use crate::arguments::{Count, effort, thread_count};
use crate::error::{exception, file_exception};
use crate::filter::{Eligible, Filter};
use crate::index::Index;
use crate::interrupt::{detached, watched};
use crate::keys::{key_list, one_key, read_keys};
use crate::results::{KeysAndDistances, as_dict};
use crate::search::{evaluation, search, search_radius};
use crate::vectors::Vectors;

/// A folder of shards, searched as one index. It cannot be changed.
///
/// A shard that is missing or damaged raises CorruptIndexError. With `mmap`, the vectors stay on disk until they are
/// read. A pickle holds only the folder's path.
#[pyclass(frozen, weakref, module = "nearhop")]
pub struct ShardedIndex {
    core: nearhop::ShardedIndex,
    path: PathBuf,
    mmap: bool,
}

/// The settings of `Index(dim, metric, **others)`.
pub fn settings(py: Python<'_>, dim: usize, metric: &str, others: Option<&Bound<'_, PyDict>>) -> PyResult<Settings> {
    Ok(py.get_type::<Index>().call((dim, metric), others)?.cast::<Index>()?.get().core.settings())
}

#[pymethods]
#[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
impl ShardedIndex {
    #[new]
    #[pyo3(signature = (path, *, mmap=false))]
    fn new(py: Python<'_>, path: PathBuf, mmap: bool) -> PyResult<Self> {
        let load = if mmap { nearhop::ShardedIndex::load_mapped } else { nearhop::ShardedIndex::load };
        let core = py.detach(|| load(&path)).map_err(|error| file_exception(&path, error))?;
        Ok(Self { core, path: path::absolute(path)?, mmap })
    }

    /// The same as the constructor, under the name that `Index` has for it.
    #[staticmethod]
    #[pyo3(signature = (path, *, mmap=false))]
    fn load(py: Python<'_>, path: PathBuf, mmap: bool) -> PyResult<Self> {
        Self::new(py, path, mmap)
    }

    /// Build a folder of shards with one in memory at a time, and open it with `mmap`.
    ///
    /// `partition` is "hash" or "region". `settings` are those of `Index`, and the rest is as in `Index.add`.
    /// An index that is already in the folder is replaced only once the new one is whole.
    #[staticmethod]
    #[pyo3(signature = (path, vectors, keys=None, *, shards, partition="hash", metric="cosine", threads=None,
        progress=None, **settings))]
    fn build<'py>(
        path: PathBuf,
        vectors: &Bound<'py, PyAny>,
        keys: Option<&Bound<'py, PyAny>>,
        shards: Count,
        partition: &str,
        metric: &str,
        threads: Option<Count>,
        progress: Option<Bound<'py, PyAny>>,
        settings: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Self> {
        let py = vectors.py();
        let vectors = py.import("nearhop._arrays")?.call_method1("as_float32", (vectors,))?;
        let [rows, dim] = *vectors.getattr("shape")?.extract::<Vec<usize>>()? else {
            return Err(PyValueError::new_err("vectors must be a 2-D array"));
        };
        let settings = self::settings(py, dim, metric, settings)?;
        let vectors = Vectors::new(&vectors, dim)?;
        let shards = shards.get("shards")?;
        let partition = partition.parse::<Partition>().map_err(exception)?;
        let threads = thread_count(threads)?;
        let report = reporter(progress)?;
        let values = vectors.values()?;
        let keys = keys.map(read_keys).transpose()?.map(|(keys, _)| keys);
        let built = watched(py, |watch| {
            Ok(ShardBuilder::new(&path, settings, shards, partition).and_then(|mut builder| {
                builder.add(values, keys.as_deref())?;
                builder.finish(threads, Some(&mut add::progress(watch, report.as_ref())))
            }))
        })?;
        built.map_err(|error| file_exception(&path, error))?;
        report.map(|report| report.call1(py, (rows, rows))).transpose()?;
        Self::new(py, path, true)
    }

    /// As `Index.search`. With regions, `ef` is the beam in each shard that the recall target visits.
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

    /// As `Index.search_radius`.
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

    /// As `Index.evaluate`.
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

    /// The size, memory and measured routing of the whole, and `Index.stats` of each shard, as a dict.
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        as_dict(py, &py.detach(|| self.core.stats()))
    }

    /// Raise CorruptIndexError if an invariant or a checksum is broken in any shard.
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.core.check())
    }

    #[getter]
    fn dim(&self) -> usize {
        self.core.dim()
    }

    #[getter]
    fn metric(&self) -> String {
        self.core.manifest().settings().metric.to_string()
    }

    #[getter]
    fn recall(&self) -> f64 {
        self.core.manifest().settings().recall
    }

    /// The number of shards.
    #[getter]
    fn shards(&self) -> usize {
        self.core.manifest().shards()
    }

    #[getter]
    fn partition(&self) -> String {
        self.core.manifest().partition().to_string()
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
        let vectors = self.core.len();
        let shards = self.shards();
        let partition = self.partition();
        let dim = self.dim();
        let metric = self.metric();
        format!(
            "<nearhop.ShardedIndex of {vectors} vectors in {shards} shards by {partition}: dim={dim}, metric='{metric}'>"
        )
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<((&PathBuf,), Bound<'py, PyDict>)> {
        Ok(((&self.path,), pyo3::types::IntoPyDict::into_py_dict([("mmap", self.mmap)], py)?))
    }
}
