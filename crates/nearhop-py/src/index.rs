//! `nearhop.Index`. Every call that may take long releases the GIL.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use nearhop::{Search, Settings};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::add::{add, reporter};
use crate::arguments::{Count, search_options, thread_count};
use crate::attributes::read_attributes;
use crate::eligible::{Argument, Eligible};
use crate::error::{exception, file_exception};
use crate::filter::Filter;
use crate::interrupt::{detached, watched};
use crate::keys::read_keys;
use crate::results::{KeysAndDistances, stats_dict};
use crate::searchable::Searchable;
use crate::shape::Shape;
use crate::vectors::Vectors;

/// An approximate nearest-neighbour index over vectors of `dim` dimensions.
///
/// `metric` is "cosine" (1 - cosine), "l2" (Euclidean) or "ip" (the negative inner product). `recall` is the share of
/// the true neighbours that a search aims to find. `m` is the links per node, chosen from the data if None.
/// `storage` is "f32", "f16" or "i8". Any thread may search while another writes.
#[pyclass(frozen, extends = Searchable, module = "nearhop")]
pub struct Index {
    pub core: Arc<nearhop::Index>,
}

impl Index {
    pub fn wrap(core: nearhop::Index) -> PyClassInitializer<Self> {
        let core = Arc::new(core);
        PyClassInitializer::from(Searchable { core: core.clone() }).add_subclass(Self { core })
    }
}

/// The inverse of `Index._to_bytes`. Pickles name this function.
#[pyfunction]
pub fn index_from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Py<Index>> {
    Py::new(py, Index::wrap(detached(py, || nearhop::Index::from_bytes(data))?))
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
    ) -> PyResult<PyClassInitializer<Self>> {
        let settings = Settings {
            m: m.map(|m| m.get("m")).transpose()?,
            ef_construction: ef_construction.get("ef_construction")?,
            recall,
            storage: storage.parse().map_err(exception)?,
            seed: seed.get("seed")?,
            ..Settings::new(dim.get("dim")?, metric.parse().map_err(exception)?)
        };
        nearhop::Index::with_settings(settings).map(Self::wrap).map_err(exception)
    }

    /// Open a saved index. With `mmap`, the vectors and long attributes stay on disk until they are read.
    #[staticmethod]
    #[pyo3(signature = (path, *, mmap=false))]
    fn load(py: Python<'_>, path: PathBuf, mmap: bool) -> PyResult<Py<Self>> {
        let loaded = py.detach(|| if mmap { nearhop::Index::load_mapped(&path) } else { nearhop::Index::load(&path) });
        Py::new(py, Self::wrap(loaded.map_err(|error| file_exception(&path, error))?))
    }

    /// Write the index to one file. If that fails, the old file is left whole.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.core.save(&path)).map_err(|error| file_exception(&path, error))
    }

    /// Add one vector or many, and return their keys. An existing key is replaced.
    ///
    /// Without `keys`, they count on from the largest ever added. `attributes` is a dict of columns, a list of dicts, a
    /// data frame or an Arrow table. `progress` is True, or a function of (done, total). One bad row refuses the whole call.
    #[pyo3(signature = (vectors, keys=None, *, attributes=None, threads=None, progress=None))]
    fn add<'py>(
        &self,
        vectors: &Bound<'py, PyAny>,
        keys: Argument,
        attributes: Argument,
        threads: Option<Count>,
        progress: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = vectors.py();
        let threads = thread_count(threads)?;
        let report = reporter(progress)?;
        let keys = keys.map(read_keys).transpose()?.map(|(keys, _)| keys);
        let vectors = Vectors::new(vectors, self.core.dim())?;
        let attributes = attributes.map(|attributes| read_attributes(attributes, vectors.shape)).transpose()?;
        add(py, &self.core, vectors.values()?, keys.as_deref(), attributes.as_ref(), threads, report.as_ref())
    }

    /// Change the named attributes of one key or many, and leave the others. None unsets one.
    fn update(&self, py: Python<'_>, keys: &Bound<'_, PyAny>, attributes: &Bound<'_, PyAny>) -> PyResult<()> {
        let (keys, shape) = read_keys(keys)?;
        let attributes = read_attributes(attributes, shape)?;
        detached(py, || self.core.update(&keys, &attributes))
    }

    /// Remove keys, or those that meet a condition, or with both only keys that do. Return how many were there.
    #[pyo3(signature = (keys=None, *, r#where=None))]
    fn remove(&self, py: Python<'_>, keys: Argument, r#where: Argument) -> PyResult<usize> {
        match (keys, r#where) {
            (None, None) => Err(PyTypeError::new_err("remove needs keys, or where=")),
            (Some(keys), None) if !keys.is_instance_of::<Filter>() => {
                let (keys, _) = read_keys(keys)?;
                detached(py, || self.core.remove(&keys))
            }
            _ => Eligible::shared([keys, None, r#where])?.search(py, Search::default(), |options| {
                self.core.remove_where(options.filter.unwrap_or(nearhop::Filter::All(&[])))
            }),
        }
    }

    /// Add every vector of `other`, under its key.
    fn merge(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        watched(py, |watch| self.core.merge_with(&other.core, &mut |_, _| watch.poll(|_| Ok(()))))
    }

    /// Return (keys, distances) of each stored vector's `k` nearest others. Rows are in the order of `keys(where)`,
    /// and hold only such keys.
    #[pyo3(signature = (k, *, r#where=None, ef=None, recall=None, exact=false, threads=None))]
    fn knn_graph<'py>(
        &self,
        py: Python<'py>,
        k: Count,
        r#where: Argument,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let k = k.get("k")?;
        let options = search_options(ef, recall, exact, threads)?;
        let found = Eligible::shared([None, None, r#where])?.search(py, options, |options| match options.filter {
            Some(filter) => self.core.knn_graph_where(filter, k, &Search { filter: None, ..*options }),
            None => self.core.knn_graph(k, options),
        })?;
        Shape::Rows(found.lengths.len()).keys_and_distances(py, found)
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
        stats_dict(py, self.core.len(), || self.core.stats())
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
    fn storage(&self) -> String {
        self.core.settings().storage.to_string()
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.core.settings().seed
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
        let options = search_options(ef, None, exact, threads)?;
        let values = queries.values()?;
        let found = Eligible::shared([None; 3])?
            .search(py, options, |options| self.core.search_isolated(values, k, options))?;
        queries.shape.keys_and_distances(py, found)
    }

    /// The bytes that `save` would write.
    fn _to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = detached(py, || self.core.to_bytes())?;
        PyBytes::new_with(py, bytes.len(), |mut copy| Ok(copy.write_all(&bytes)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        Ok((py.import("nearhop._native")?.getattr("index_from_bytes")?, (self._to_bytes(py)?,)))
    }
}
