//! The steps of a sharded build and search, for `nearhop.ray` to run on other machines. What travels can be pickled.

use std::path::PathBuf;

use nearhop::internal::{Answer, BuiltShard, Found, Visit};
use nearhop::stats::Work;
use nearhop::{Error, KeyType, Search, Value};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Count, effort};
use crate::attributes::{borrowed, fetch, read_attributes, read_names};
use crate::eligible::{Argument, Eligible};
use crate::error::{exception, file_exception};
use crate::index::Index;
use crate::interrupt::detached;
use crate::keys::{key_list, read_keys};
use crate::results::{KeysAndDistances, as_dict};
use crate::shards::settings;
use crate::values::python_value;
use crate::vectors::Vectors;

/// Pieces are arrays of bytes, which Ray hands over without a copy.
type Pieces<'py> = Vec<Bound<'py, PyArray1<u8>>>;
type Group<'py> = Vec<PyReadonlyArray1<'py, u8>>;
/// An answer as it travels: the length of each row, the rows' keys and distances end to end, whether each row is exact,
/// each query's placement, the rows' groups as JSON, and the two counts of work.
type Columns<'py, Numbers, Floats, Flags> = (Numbers, Bound<'py, PyAny>, Floats, Flags, Floats, String, u64, u64);

/// `allow`, `deny` and `where`.
type Filters<'py> = [Option<Bound<'py, PyAny>>; 3];

fn arrays(py: Python<'_>, pieces: Vec<Vec<u8>>) -> Pieces<'_> {
    pieces.into_iter().map(|piece| piece.into_pyarray(py)).collect()
}

fn slices<'a>(group: &'a Group<'_>) -> PyResult<Vec<&'a [u8]>> {
    group.iter().map(|piece| Ok(piece.as_slice()?)).collect()
}

fn json<T>(result: serde_json::Result<T>) -> PyResult<T> {
    result.map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Carries a callback's exception past the core, which only sees that it must stop.
fn set_aside<T>(result: PyResult<T>, raised: &mut Option<PyErr>) -> nearhop::Result<T> {
    result.map_err(|error| {
        *raised = Some(error);
        Error::Interrupted { added: 0 }
    })
}

/// The crate's `ShardPlan`.
#[pyclass(frozen, module = "nearhop._native")]
pub struct ShardPlan(nearhop::internal::ShardPlan);

#[pymethods]
impl ShardPlan {
    #[new]
    fn unpickle(state: &str) -> PyResult<Self> {
        json(serde_json::from_str(state)).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((json(serde_json::to_string(&self.0))?,))
    }

    #[staticmethod]
    fn create(dim: usize, metric: &str, shards: Count, others: &Bound<'_, PyDict>) -> PyResult<Self> {
        let settings = settings(others.py(), dim, metric, Some(others))?;
        nearhop::internal::ShardPlan::new(settings, shards.get("shards")?).map(Self).map_err(exception)
    }

    fn split_by_key<'py>(
        &self,
        vectors: &Bound<'py, PyAny>,
        keys: &Bound<'py, PyAny>,
        attributes: Argument,
    ) -> PyResult<Pieces<'py>> {
        let py = vectors.py();
        let (keys, _) = read_keys(keys)?;
        let vectors = Vectors::new(vectors, self.0.settings().dim)?;
        let values = vectors.values()?;
        let attributes = attributes.map(|attributes| read_attributes(attributes, vectors.shape)).transpose()?;
        Ok(arrays(py, detached(py, || self.0.split_by_key(values, &keys, attributes.as_ref()))?))
    }

    fn fit_regions(&self, groups: &Bound<'_, PyAny>, threads: usize) -> PyResult<Self> {
        let mut raised = None;
        let joined =
            |group: PyResult<Bound<'_, PyAny>>| Ok([std::io::Cursor::new(slices(&group?.extract()?)?.concat())]);
        let groups = groups.try_iter()?.map(|group| set_aside(joined(group), &mut raised));
        let fitted = self.0.fit_regions(groups, Some(threads));
        fitted.map(Self).map_err(|error| raised.unwrap_or_else(|| exception(error)))
    }

    fn split_by_region<'py>(&self, py: Python<'py>, group: Group<'py>, threads: usize) -> PyResult<Pieces<'py>> {
        let group = slices(&group)?;
        Ok(arrays(py, detached(py, || self.0.split_by_region(group, Some(threads)))?))
    }

    fn build_shard(
        &self,
        py: Python<'_>,
        number: usize,
        group: Group<'_>,
        workspace: PathBuf,
        threads: usize,
    ) -> PyResult<String> {
        let group = slices(&group)?;
        json(serde_json::to_string(&detached(py, || {
            self.0.build_shard(number, group, &workspace, Some(threads), None)
        })?))
    }
}

/// The crate's `ShardDraft`, which ends at `commit` or `close`.
#[pyclass(module = "nearhop._native")]
pub struct ShardDraft {
    draft: Option<nearhop::internal::ShardDraft>,
    #[pyo3(get)]
    workspace: PathBuf,
}

#[pymethods]
impl ShardDraft {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        let draft = nearhop::internal::ShardDraft::begin(&path).map_err(|error| file_exception(&path, error))?;
        Ok(Self { workspace: draft.workspace(), draft: Some(draft) })
    }

    fn commit(&mut self, py: Python<'_>, plan: &ShardPlan, built: Vec<String>) -> PyResult<()> {
        let built: Vec<BuiltShard> = json(built.iter().map(|built| serde_json::from_str(built)).collect())?;
        let draft = self.draft.take().ok_or_else(|| PyValueError::new_err("the draft is closed"))?;
        detached(py, || draft.commit(&plan.0, &built).map(drop))
    }

    fn close(&mut self) {
        self.draft = None;
    }
}

/// The crate's `Manifest`.
#[pyclass(frozen, module = "nearhop._native")]
pub struct Manifest(nearhop::Manifest);

#[pymethods]
#[expect(clippy::too_many_arguments, reason = "they are those of a search")]
impl Manifest {
    #[new]
    fn unpickle(state: &str) -> PyResult<Self> {
        json(serde_json::from_str(state)).map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((json(serde_json::to_string(&self.0))?,))
    }

    #[staticmethod]
    fn read(path: PathBuf) -> PyResult<Self> {
        nearhop::Manifest::read(&path).map(Self).map_err(|error| file_exception(&path, error))
    }

    #[getter]
    fn shards(&self) -> usize {
        self.0.shards()
    }

    #[getter]
    fn vectors(&self) -> usize {
        self.0.vectors()
    }

    #[getter]
    fn dim(&self) -> usize {
        self.0.settings().dim
    }

    #[getter]
    fn key_dtype(&self) -> &'static str {
        match self.0.key_type().unwrap_or_default() {
            KeyType::Unsigned => "uint64",
            KeyType::Signed => "int64",
            KeyType::Text => "object",
        }
    }

    fn observed_recall<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        as_dict(py, &self.0.observed_recall())
    }

    /// Raises if the condition or one of the names does not fit the attributes.
    fn check(&self, r#where: Argument, names: Argument) -> PyResult<()> {
        self.0.check_names(borrowed(&read_names(names)?).as_deref()).map_err(exception)?;
        let check = |filter: Option<nearhop::Filter>| filter.map_or(Ok(()), |filter| self.0.check_filter(filter));
        Eligible::shared([None, None, r#where])?.apply(check).map_err(exception)
    }

    fn load_shard(&self, py: Python<'_>, path: PathBuf, number: usize, mmap: bool) -> PyResult<Py<Index>> {
        let loaded = py.detach(|| self.0.load_shard(&path, number, mmap));
        Py::new(py, Index::wrap(loaded.map_err(|error| file_exception(&path, error))?))
    }

    /// `ask` takes a list of (shard, effort, rows), and returns what `answer_visit` gives for each.
    #[pyo3(signature = (ask, queries, k, filters, group_by, *, ef=None, recall=None, exact=false))]
    fn scatter<'py>(
        &self,
        ask: &Bound<'py, PyAny>,
        queries: &Bound<'py, PyAny>,
        k: Count,
        filters: Filters<'py>,
        group_by: Option<&str>,
        ef: Option<Count>,
        recall: Option<f64>,
        exact: bool,
    ) -> PyResult<KeysAndDistances<'py>> {
        let k = k.get("k")?;
        let effort = effort(ef, recall, exact)?;
        let queries = Vectors::new(queries, self.dim())?;
        let values = queries.values()?;
        let rows = queries.shape.rows();
        let mut raised = None;
        let found = Eligible::new(filters.each_ref().map(Option::as_ref), rows)?.apply(|filter| {
            let options = Search { effort, filter, group_by, ..Search::default() };
            self.0.scatter(values, k, &options, |visits| set_aside(call(ask, visits), &mut raised))
        });
        let found = found.map_err(|error| raised.unwrap_or_else(|| exception(error)))?;
        queries.shape.keys_and_distances(ask.py(), (found, self.0.key_type()))
    }
}

fn call<'py>(ask: &Bound<'py, PyAny>, visits: &[Visit]) -> PyResult<Vec<Answer>> {
    let describe = |visit: &Visit| {
        Ok((visit.shard, json(serde_json::to_string(&visit.effort))?, PyArray1::from_slice(ask.py(), &visit.rows)))
    };
    let visits = visits.iter().map(describe).collect::<PyResult<Vec<_>>>()?;
    ask.call1((visits,))?.try_iter()?.map(|answer| read_answer(&answer?)).collect()
}

fn read_answer(columns: &Bound<'_, PyAny>) -> PyResult<Answer> {
    let (lengths, keys, distances, exact, placements, groups, code_scores, exact_distances): Columns<
        PyReadonlyArray1<usize>,
        PyReadonlyArray1<f32>,
        PyReadonlyArray1<bool>,
    > = columns.extract()?;
    let mut entries = distances.as_slice()?.iter().copied().zip(read_keys(&keys)?.0);
    let rows = lengths.as_slice()?.iter().zip(exact.as_slice()?).zip(placements.as_slice()?.as_chunks().0);
    let mut groups = json(serde_json::from_str::<Vec<_>>(&groups))?.into_iter();
    let found = rows.map(|((&length, &exact), &placement)| Found {
        row: entries.by_ref().take(length).collect(),
        groups: groups.by_ref().take(length).collect(),
        exact,
        placement,
    });
    Ok(Answer { found: found.collect(), work: Work { code_scores, exact_distances } })
}

/// One shard's part of a search, as [`Columns`].
#[pyfunction]
pub fn answer_visit<'py>(
    shard: &Index,
    queries: &Bound<'py, PyAny>,
    k: usize,
    effort: &str,
    filters: Filters<'py>,
    group_by: Option<&str>,
) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
    let py = queries.py();
    let queries = Vectors::new(queries, shard.core.dim())?;
    let effort = json(serde_json::from_str(effort))?;
    let values = queries.values()?;
    let eligible = Eligible::new(filters.each_ref().map(Option::as_ref), queries.shape.rows())?;
    let find = |filter: Option<nearhop::Filter>| {
        Answer::find(&shard.core, values, k, effort, &Search { filter, group_by, ..Search::default() })
    };
    let Answer { found, work } = detached(py, || eligible.apply(find))?;
    let (distances, keys): (Vec<f32>, Vec<_>) = found.iter().flat_map(|found| found.row.iter().cloned()).unzip();
    let columns: Columns<_, _, _> = (
        PyArray1::from_iter(py, found.iter().map(|found| found.row.len())),
        key_list(py, &keys, shard.core.key_type())?,
        distances.into_pyarray(py),
        PyArray1::from_iter(py, found.iter().map(|found| found.exact)),
        PyArray1::from_iter(py, found.iter().flat_map(|found| found.placement)),
        json(serde_json::to_string(&found.iter().flat_map(|found| &found.groups).collect::<Vec<_>>()))?,
        work.code_scores,
        work.exact_distances,
    );
    columns.into_pyobject(py)
}

/// The name of the column that holds the keys, by the command line's rule.
#[pyfunction]
pub fn default_key_column(mut names: Vec<String>) -> PyResult<Option<String>> {
    let found = nearhop_files::key_column(&names)
        .map_err(|error| PyValueError::new_err(error.to_string().replace("--key-column", "key_column=")))?;
    Ok(found.map(|at| names.swap_remove(at)))
}

/// Keys in any form, as a list of strings and integers.
#[pyfunction]
pub fn plain_keys<'py>(keys: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    python_value(keys.py(), &Value::List(read_keys(keys)?.0.iter().map(Value::from).collect()))
}

/// One shard's keys that meet a condition, which the manifest has checked.
#[pyfunction]
pub fn shard_keys<'py>(py: Python<'py>, shard: &Index, r#where: Argument) -> PyResult<Bound<'py, PyAny>> {
    let keys = Eligible::shared([None, None, r#where])?.search(py, Search::default(), |options| {
        Answer::keys(&shard.core, options.filter.unwrap_or(nearhop::Filter::All(&[])))
    });
    key_list(py, &keys?, shard.core.key_type())
}

/// The attributes of keys that one shard holds, under names that the manifest has checked.
#[pyfunction]
pub fn shard_attributes<'py>(shard: &Index, keys: &Bound<'py, PyAny>, names: Argument) -> PyResult<Bound<'py, PyAny>> {
    let py = keys.py();
    let names = read_names(names)?;
    fetch(keys, &|keys| detached(py, || Answer::attributes(&shard.core, keys, borrowed(&names).as_deref())))
}
