//! `nearhop.ShardedIndex`.

use std::path::{self, PathBuf};
use std::sync::Arc;

use nearhop::{Partition, Settings, ShardBuilder};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::add::{self, reporter};
use crate::arguments::{Count, thread_count};
use crate::attributes::read_attributes;
use crate::error::{exception, file_exception};
use crate::index::Index;
use crate::interrupt::watched;
use crate::keys::read_keys;
use crate::results::stats_dict;
use crate::searchable::Searchable;
use crate::vectors::Vectors;

/// A folder of shards, searched as one index. It cannot be changed.
///
/// A shard that is missing or damaged raises CorruptIndexError. With `mmap`, the vectors stay on disk until they are
/// read. A pickle holds only the folder's path. With regions, `ef` is the beam in each shard that the recall target
/// visits.
#[pyclass(frozen, extends = Searchable, module = "nearhop")]
pub struct ShardedIndex {
    core: Arc<nearhop::ShardedIndex>,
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
    fn new(py: Python<'_>, path: PathBuf, mmap: bool) -> PyResult<PyClassInitializer<Self>> {
        let load = if mmap { nearhop::ShardedIndex::load_mapped } else { nearhop::ShardedIndex::load };
        let core = Arc::new(py.detach(|| load(&path)).map_err(|error| file_exception(&path, error))?);
        let base = PyClassInitializer::from(Searchable { core: core.clone(), opened: None });
        Ok(base.add_subclass(Self { core, path: path::absolute(path)?, mmap }))
    }

    /// The same as the constructor, under the name that `Index` has for it.
    #[staticmethod]
    #[pyo3(signature = (path, *, mmap=false))]
    fn load(py: Python<'_>, path: PathBuf, mmap: bool) -> PyResult<Py<Self>> {
        Py::new(py, Self::new(py, path, mmap)?)
    }

    /// Build a folder of shards with one in memory at a time, and open it with `mmap`.
    ///
    /// `partition` is "hash" or "region". `settings` are those of `Index`, and the rest is as in `Index.add`.
    /// An index that is already in the folder is replaced only once the new one is whole.
    #[staticmethod]
    #[pyo3(signature = (path, vectors, keys=None, *, shards, attributes=None, partition="hash", metric="cosine", threads=None,
        progress=None, **settings))]
    fn build<'py>(
        path: PathBuf,
        vectors: &Bound<'py, PyAny>,
        keys: Option<&Bound<'py, PyAny>>,
        shards: Count,
        attributes: Option<&Bound<'py, PyAny>>,
        partition: &str,
        metric: &str,
        threads: Option<Count>,
        progress: Option<Bound<'py, PyAny>>,
        settings: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Py<Self>> {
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
        let attributes = attributes.map(|attributes| read_attributes(attributes, vectors.shape)).transpose()?;
        let built = watched(py, |watch| {
            Ok(ShardBuilder::new(&path, settings, shards, partition).and_then(|mut builder| {
                builder.add_with_attributes(values, keys.as_deref(), attributes.as_ref())?;
                builder.finish(threads, Some(&mut add::progress(watch, report.as_ref())))
            }))
        })?;
        built.map_err(|error| file_exception(&path, error))?;
        report.map(|report| report.call1(py, (rows, rows))).transpose()?;
        Self::load(py, path, true)
    }

    /// The size, memory and measured routing of the whole, and `Index.stats` of each shard, as a dict.
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        stats_dict(py, self.core.len(), || self.core.stats())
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

    fn __repr__(&self) -> String {
        let vectors = self.core.len();
        let shards = self.shards();
        let partition = self.partition();
        let Settings { dim, metric, .. } = self.core.settings();
        format!(
            "<nearhop.ShardedIndex of {vectors} vectors in {shards} shards by {partition}: dim={dim}, metric='{metric}'>"
        )
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<((&PathBuf,), Bound<'py, PyDict>)> {
        Ok(((&self.path,), pyo3::types::IntoPyDict::into_py_dict([("mmap", self.mmap)], py)?))
    }
}
