//! The `allow` and `deny` arguments.

use std::sync::Arc;

use nearhop::KeySet;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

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
        Ok((key_list(py, &self.0.iter().cloned().collect::<Vec<_>>())?,))
    }

    fn __repr__(&self) -> String {
        format!("<nearhop.Filter of {} keys>", self.0.len())
    }
}

fn key_set(object: &Bound<'_, PyAny>) -> PyResult<Arc<KeySet>> {
    match object.cast::<Filter>() {
        Ok(filter) => Ok(filter.get().0.clone()),
        Err(_) => Ok(Arc::new(read_keys(object)?.0.into_iter().collect())),
    }
}

/// The keys that a search may return.
pub enum Eligible {
    All,
    Allow(Arc<KeySet>),
    Deny(Arc<KeySet>),
    AllowEach(Vec<Arc<KeySet>>),
}

impl Eligible {
    pub fn new(allow: Option<&Bound<'_, PyAny>>, deny: Option<&Bound<'_, PyAny>>, queries: usize) -> PyResult<Self> {
        let deny = deny.map(key_set).transpose()?;
        let Some(allow) = allow else {
            return Ok(deny.map_or(Self::All, Self::Deny));
        };
        let allowed = |keys: &Bound<'_, PyAny>| {
            key_set(keys).map(|keys| match &deny {
                Some(deny) => Arc::new(keys.iter().filter(|key| !deny.contains(key)).cloned().collect()),
                None => keys,
            })
        };
        if !is_one_per_query(allow) {
            return allowed(allow).map(Self::Allow);
        }
        let sets = allow.try_iter()?.map(|keys| allowed(&keys?)).collect::<PyResult<Vec<_>>>()?;
        if sets.len() != queries {
            return Err(PyValueError::new_err(format!("allow has {} sets of keys for {queries} queries", sets.len())));
        }
        Ok(Self::AllowEach(sets))
    }

    /// Calls `search` with the index's borrowed form of the filter.
    pub fn apply<T>(&self, search: impl FnOnce(Option<nearhop::Filter<'_>>) -> T) -> T {
        match self {
            Self::All => search(None),
            Self::Allow(keys) => search(Some(nearhop::Filter::Allow(keys))),
            Self::Deny(keys) => search(Some(nearhop::Filter::Deny(keys))),
            Self::AllowEach(sets) => {
                let sets: Vec<&KeySet> = sets.iter().map(Arc::as_ref).collect();
                search(Some(nearhop::Filter::AllowEach(&sets)))
            }
        }
    }
}

fn is_one_per_query(allow: &Bound<'_, PyAny>) -> bool {
    if let Ok(array) = allow.cast::<PyUntypedArray>() {
        return array.ndim() == 2;
    }
    (allow.is_instance_of::<PyList>() || allow.is_instance_of::<PyTuple>())
        && allow.get_item(0).is_ok_and(|first| first.is_instance_of::<Filter>() || is_collection(&first))
}
