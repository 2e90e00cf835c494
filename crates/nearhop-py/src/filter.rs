//! The `allow` and `deny` arguments.

use std::sync::Arc;

use nearhop::internal::table_bytes;
use nearhop::{Key, KeySet, Search};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::error::require_memory;
use crate::interrupt::watched;
use crate::keys::{is_collection, key_list, one_key, read_keys};

/// A set of keys, prepared by `Index.filter` for use as `allow` or `deny` in many searches.
#[pyclass(frozen, module = "nearhop")]
pub struct Filter(Arc<KeySet>);

#[pymethods]
impl Filter {
    #[new]
    pub fn new(keys: &Bound<'_, PyAny>) -> PyResult<Self> {
        key_set(keys).map(Self)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> bool {
        one_key(key, 0).is_ok_and(|key| self.0.contains(&key))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>,)> {
        require_memory(self.0.len() * size_of::<Key>())?;
        Ok((key_list(py, &self.0.iter().cloned().collect::<Vec<_>>())?,))
    }

    fn __repr__(&self) -> String {
        format!("<nearhop.Filter of {} keys>", self.0.len())
    }
}

fn key_set(object: &Bound<'_, PyAny>) -> PyResult<Arc<KeySet>> {
    match object.cast::<Filter>() {
        Ok(filter) => Ok(filter.get().0.clone()),
        Err(_) => {
            let (keys, _) = read_keys(object)?;
            require_memory(size_of::<KeySet>() + table_bytes::<Key>(keys.len()))?;
            Ok(Arc::new(keys.into_iter().collect()))
        }
    }
}

/// One of the two arguments.
enum Sets {
    Absent,
    Shared(Arc<KeySet>),
    PerQuery(Vec<Arc<KeySet>>),
}

impl Sets {
    fn new(name: &str, argument: Option<&Bound<'_, PyAny>>, queries: usize) -> PyResult<Self> {
        let Some(argument) = argument else { return Ok(Self::Absent) };
        if !is_one_per_query(argument) {
            return key_set(argument).map(Self::Shared);
        }
        // Two lists that may double as they grow.
        require_memory(2 * queries * (size_of::<Arc<KeySet>>() + size_of::<nearhop::Filter>()))?;
        let sets = argument.try_iter()?.map(|keys| key_set(&keys?)).collect::<PyResult<Vec<_>>>()?;
        if sets.len() != queries {
            return Err(PyValueError::new_err(format!("{name} has {} sets of keys for {queries} queries", sets.len())));
        }
        Ok(Self::PerQuery(sets))
    }

    fn for_query(&self, row: usize) -> Option<&KeySet> {
        match self {
            Self::Absent => None,
            Self::Shared(set) => Some(set),
            Self::PerQuery(sets) => Some(&sets[row]),
        }
    }
}

/// The keys that a search may return.
pub struct Eligible {
    allow: Sets,
    deny: Sets,
    queries: usize,
}

impl Eligible {
    pub const ALL: Self = Self { allow: Sets::Absent, deny: Sets::Absent, queries: 0 };

    pub fn new(allow: Option<&Bound<'_, PyAny>>, deny: Option<&Bound<'_, PyAny>>, queries: usize) -> PyResult<Self> {
        Ok(Self { allow: Sets::new("allow", allow, queries)?, deny: Sets::new("deny", deny, queries)?, queries })
    }

    /// Runs `search` without the GIL, under this filter and with a watch for Ctrl-C.
    pub fn search<T: Send>(
        &self,
        py: Python<'_>,
        options: Search,
        search: impl FnOnce(&Search) -> nearhop::Result<T> + Send,
    ) -> PyResult<T> {
        watched(py, |watch| {
            let stop = || watch.should_stop();
            self.apply(|filter| search(&Search { filter, stop: Some(&stop), ..options }))
        })
    }

    /// Calls `search` with the index's borrowed form of the filter.
    pub fn apply<T>(&self, search: impl FnOnce(Option<nearhop::Filter<'_>>) -> T) -> T {
        let for_query = |row| match (self.allow.for_query(row), self.deny.for_query(row)) {
            (None, None) => None,
            (Some(allow), None) => Some(nearhop::Filter::Allow(allow)),
            (None, Some(deny)) => Some(nearhop::Filter::Deny(deny)),
            (Some(allow), Some(deny)) => Some(nearhop::Filter::AllowExcept(allow, deny)),
        };
        if matches!(self.allow, Sets::PerQuery(_)) || matches!(self.deny, Sets::PerQuery(_)) {
            let each: Vec<_> = (0..self.queries).filter_map(for_query).collect();
            return search(Some(nearhop::Filter::Each(&each)));
        }
        search(for_query(0))
    }
}

/// Whether an `allow` or a `deny` has a set of keys for each query.
#[pyfunction]
pub fn is_one_per_query(sets: &Bound<'_, PyAny>) -> bool {
    if let Ok(array) = sets.cast::<PyUntypedArray>()
        && array.ndim() != 1
    {
        return array.ndim() == 2;
    }
    let is_sequence =
        sets.is_instance_of::<PyList>() || sets.is_instance_of::<PyTuple>() || sets.is_instance_of::<PyUntypedArray>();
    is_sequence && sets.get_item(0).is_ok_and(|first| first.is_instance_of::<Filter>() || is_collection(&first))
}
