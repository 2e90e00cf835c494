//! `nearhop.Index`. Every call that may take long releases the GIL.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use nearhop::internal::saved_settings;
use nearhop::{Metric, Open, Search, Settings};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::add::{add, reporter};
use crate::arguments::{Count, search_options, thread_count};
use crate::attributes::read_attributes;
use crate::context::detach;
use crate::eligible::{Argument, Eligible};
use crate::error::{exception, file_exception};
use crate::file_object;
use crate::filter::Filter;
use crate::interrupt::{check_signals, detached, watched};
use crate::keys::read_keys;
use crate::results::{KeysAndDistances, stats_dict};
use crate::searchable::Searchable;
use crate::settings::GivenSettings;
use crate::shape::Shape;
use crate::transaction::Transaction;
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
        let opened = core.path().map(|_| core.clone());
        PyClassInitializer::from(Searchable { core: core.clone(), opened }).add_subclass(Self { core })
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
        let given = GivenSettings {
            dim: None,
            metric: Some(metric),
            m,
            ef_construction: Some(ef_construction),
            recall: Some(recall),
            storage: Some(storage),
            seed: Some(seed),
        };
        let settings = given.applied_to(Settings::new(dim.get("dim")?, Metric::Cosine))?;
        nearhop::Index::with_settings(settings).map(Self::wrap).map_err(exception)
    }

    /// Open the index that lives at `path`, or create it if `dim` is given. Each change is on disk when its call returns.
    ///
    /// Any number of processes may have it open. With `mmap`, the vectors and long attributes stay on disk. Without
    /// `sync`, a change survives a killed process but not a power cut. A setting that is given must be the index's own.
    #[staticmethod]
    #[pyo3(signature = (path, dim=None, metric=None, *, readonly=false, mmap=false, sync=true, m=None,
        ef_construction=None, recall=None, storage=None, seed=None))]
    fn open(
        py: Python<'_>,
        path: PathBuf,
        dim: Option<Count>,
        metric: Option<&str>,
        readonly: bool,
        mmap: bool,
        sync: bool,
        m: Option<Count>,
        ef_construction: Option<Count>,
        recall: Option<f64>,
        storage: Option<&str>,
        seed: Option<Count>,
    ) -> PyResult<Py<Self>> {
        let given = GivenSettings { dim, metric, m, ef_construction, recall, storage, seed };
        let settings = given.over(py.detach(|| saved_settings(&path).ok()))?;
        let options = Open { settings, readonly, mmap, sync, before_waiting: check_signals };
        let opened = py.detach(|| nearhop::Index::open_with(&path, options));
        Py::new(py, Self::wrap(opened.map_err(|error| file_exception(&path, error))?))
    }

    /// Return a `with` block whose changes take effect together, or not at all if it raises. Other writers wait for it.
    fn transaction(&self) -> Transaction {
        Transaction::new(self.core.clone())
    }

    /// Fold the log of an index that was opened into its file. This also happens by itself.
    fn checkpoint(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.core.checkpoint())
    }

    /// Free the memory and files of an index that was opened.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.core.close())
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_details))]
    fn __exit__(&self, py: Python<'_>, _details: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.close(py)
    }

    /// Read a copy of a saved index, from a path or a binary file object. With `mmap`, the vectors and long attributes
    /// stay on disk until they are read.
    #[staticmethod]
    #[pyo3(signature = (path, *, mmap=false))]
    fn load(py: Python<'_>, path: &Bound<'_, PyAny>, mmap: bool) -> PyResult<Py<Self>> {
        if file_object::is_one(path, "read")? {
            if mmap {
                return Err(PyValueError::new_err("mmap needs a path, and not a file object"));
            }
            return index_from_bytes(py, &file_object::read(path)?);
        }
        let path: PathBuf = path.extract()?;
        let loaded = py.detach(|| if mmap { nearhop::Index::load_mapped(&path) } else { nearhop::Index::load(&path) });
        Py::new(py, Self::wrap(loaded.map_err(|error| file_exception(&path, error))?))
    }

    /// Write the index to a path or a binary file object. If that fails, the old file at a path is left whole.
    fn save(&self, py: Python<'_>, path: &Bound<'_, PyAny>) -> PyResult<()> {
        if file_object::is_one(path, "write")? {
            return file_object::write(path, |out| self.core.write_to(out));
        }
        let path: PathBuf = path.extract()?;
        detach(py, || self.core.save_with(&path, &mut || check_signals(&path)))?
            .map_err(|error| file_exception(&path, error))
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
        this: &Bound<'py, Self>,
        k: Count,
        r#where: Argument,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
        threads: Option<Count>,
    ) -> PyResult<KeysAndDistances<'py>> {
        let k = k.get("k")?;
        let options = search_options(ef, recall, exact, threads)?;
        let (py, index) = (this.py(), &this.get().core);
        let eligible = Eligible::shared([None, None, r#where])?;
        let found = this.as_super().get().find(py, &eligible, options, |options| match options.filter {
            Some(filter) => index.knn_graph_where(filter, k, &Search { filter: None, ..*options }),
            None => index.knn_graph(k, options),
        })?;
        Shape::Rows(found.0.lengths.len()).keys_and_distances(py, found)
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
    fn stats<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let index = &this.get().core;
        stats_dict(this.py(), this.as_super().get().__len__(this.py())?, || index.stats())
    }

    /// A small dict of strings that is saved with the index.
    #[getter]
    fn metadata<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let index = &this.get().core;
        let entries = detached(py, || index.refresh().map(|()| index.metadata()))?;
        py.import("nearhop._metadata")?.getattr("Metadata")?.call1((this, entries))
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
    fn m(this: &Bound<'_, Self>) -> PyResult<usize> {
        let index = &this.get().core;
        this.as_super().get().read(this.py(), || index.m())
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

    fn __repr__(this: &Bound<'_, Self>) -> String {
        let index = &this.get().core;
        let Settings { dim, metric, storage, recall, .. } = index.settings();
        let place = index.path().map(|path| format!(" at {}", path.display())).unwrap_or_default();
        let settings = format!("dim={dim}, metric='{metric}', recall={recall}, storage='{storage}'");
        match this.as_super().get().__len__(this.py()) {
            Ok(vectors) => format!("<nearhop.Index of {vectors} vectors{place}: {settings}>"),
            Err(error) => format!("<nearhop.Index{place}: {}>", error.value(this.py())),
        }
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
        let found = Eligible::shared([None; 3])?.search(py, options, |options| {
            Ok((self.core.search_isolated(values, k, options)?, self.core.key_type()))
        })?;
        queries.shape.keys_and_distances(py, found)
    }

    /// The bytes that `save` would write.
    fn _to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = detached(py, || self.core.to_bytes())?;
        PyBytes::new_with(py, bytes.len(), |mut copy| Ok(copy.write_all(&bytes)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        if self.core.path().is_some() {
            // A copy would take changes that never reach the file.
            return Err(PyTypeError::new_err(
                "an open index cannot be pickled; open its path where it is needed, or pickle Index.load(path)",
            ));
        }
        Ok((py.import("nearhop._native")?.getattr("index_from_bytes")?, (self._to_bytes(py)?,)))
    }
}
