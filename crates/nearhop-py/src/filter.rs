//! `nearhop.Filter`: keys or a condition, prepared for many searches.

use std::sync::{Arc, Weak};

use nearhop::internal::{Searchable, table_bytes};
use nearhop::{Condition, Key, KeySet, Value};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::error::{exception, require_memory};
use crate::interrupt::detached;
use crate::keys::{one_key, read_keys};
use crate::values::{python_value, read_value};

/// What one of the arguments `allow`, `deny` and `where` asks of one query. With neither part, it asks nothing.
#[derive(Clone, Default)]
pub struct Criteria {
    pub keys: Option<Arc<KeySet>>,
    pub condition: Option<Arc<Condition>>,
}

impl Criteria {
    /// From keys, or a prepared filter.
    pub fn of_keys(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(filter) = object.cast::<Filter>() {
            return Ok(filter.get().kept.clone());
        }
        let (keys, _) = read_keys(object)?;
        require_memory(size_of::<KeySet>() + table_bytes::<Key>(keys.len()))?;
        Ok(Self { keys: Some(Arc::new(keys.into_iter().collect())), condition: None })
    }

    /// The same for `deny`. Its keys are those to leave out, and its condition is the one that must hold.
    pub fn of_denied(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let Ok(filter) = object.cast::<Filter>() else { return Self::of_keys(object) };
        filter
            .get()
            .denied
            .clone()
            .ok_or_else(|| PyValueError::new_err("deny takes a filter of keys or of a condition, not of both"))
    }

    /// From a dict, its JSON, or a prepared filter.
    pub fn of_condition(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        match object.cast::<Filter>() {
            Ok(filter) => Ok(filter.get().kept.clone()),
            Err(_) if object.is_none() => Ok(Self::default()),
            Err(_) => Ok(Self { keys: None, condition: condition(read_condition(object)?)?.map(Arc::new) }),
        }
    }

    /// `of_keys` says what its keys mean.
    pub fn parts<'a>(
        &'a self,
        of_keys: fn(&'a KeySet) -> nearhop::Filter<'a>,
    ) -> impl Iterator<Item = nearhop::Filter<'a>> {
        self.keys.as_deref().map(of_keys).into_iter().chain(self.condition.as_deref().map(nearhop::Filter::Where))
    }
}

fn read_condition(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    let Ok(json) = object.cast::<PyString>() else { return read_value(object) };
    serde_json::from_str(json.to_str()?)
        .map_err(|error| PyValueError::new_err(format!("the condition is not a dict or JSON: {error}")))
}

/// None for an empty one.
fn condition(source: Value) -> PyResult<Option<Condition>> {
    (source != Value::Object(Vec::new())).then(|| source.try_into()).transpose().map_err(exception)
}

/// Keys, a condition or both, prepared by `Index.filter` for use as `where`, `allow` or `deny` in many searches.
#[pyclass(frozen, module = "nearhop")]
pub struct Filter {
    kept: Criteria,
    /// None if it has both parts.
    denied: Option<Criteria>,
    /// The condition as it was given, for pickling.
    source: Option<Value>,
    /// The index that prepared it, which says what keys meet a condition.
    index: Option<Weak<dyn Searchable>>,
}

impl Filter {
    pub fn for_index(mut self, py: Python<'_>, index: &Arc<dyn Searchable>) -> PyResult<Self> {
        self.index = Some(Arc::downgrade(index));
        // A mistake should show here, and not at the first search.
        self.count(py, None).map(|_| self)
    }

    /// How many keys it has, of all or of those `among`.
    fn count(&self, py: Python<'_>, among: Option<&KeySet>) -> PyResult<usize> {
        if let Criteria { keys: Some(keys), condition: None } = &self.kept {
            return Ok(among.map_or(keys.len(), |among| among.iter().filter(|key| keys.contains(key)).count()));
        }
        let index = self.index.as_ref().and_then(Weak::upgrade);
        let index = index.ok_or_else(|| {
            PyTypeError::new_err("this filter has a condition and no index; use index.count(where=...)")
        })?;
        let parts: Vec<_> = self.kept.parts(nearhop::Filter::Allow).chain(among.map(nearhop::Filter::Allow)).collect();
        detached(py, || index.count_where(nearhop::Filter::All(&parts)))
    }
}

#[pymethods]
impl Filter {
    #[new]
    #[pyo3(signature = (keys=None, r#where=None))]
    pub fn new(keys: Option<&Bound<'_, PyAny>>, r#where: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let prepared = |object: Option<&Bound<'_, PyAny>>| Some(object?.cast::<Filter>().ok()?.get().source.clone());
        let source = match (prepared(keys).flatten(), r#where) {
            (Some(_), Some(_)) => return Err(PyValueError::new_err("keys is a filter that has a condition already")),
            (source, None) => source,
            (None, Some(given)) => Some(read_condition(given)?),
        };
        let keys = keys.map(Criteria::of_keys).transpose()?.and_then(|criteria| criteria.keys);
        if keys.is_none() && source.is_none() {
            return Err(PyTypeError::new_err("a filter needs keys, or where="));
        }
        let condition = source.clone().map(Condition::try_from).transpose().map_err(exception)?;
        let opposite = condition.clone().map(|condition| Arc::new(!condition));
        let denied =
            (keys.is_none() || opposite.is_none()).then(|| Criteria { keys: keys.clone(), condition: opposite });
        Ok(Self { kept: Criteria { keys, condition: condition.map(Arc::new) }, denied, source, index: None })
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.count(py, None)
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        let Ok(one) = one_key(key, 0) else { return Ok(false) };
        self.count(key.py(), Some(&[one].into_iter().collect())).map(|count| count > 0)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let list = |keys: &KeySet| {
            require_memory(keys.len() * size_of::<Value>())?;
            python_value(py, &Value::List(keys.iter().map(Value::from).collect()))
        };
        let source = self.source.as_ref().map(|source| python_value(py, source)).transpose()?;
        PyTuple::new(py, [self.kept.keys.as_deref().map(list).transpose()?, source])
    }

    fn __repr__(&self) -> String {
        let keys = self.kept.keys.as_ref().map(|keys| format!(" of {} keys", keys.len()));
        let condition = self.source.as_ref().map(|source| format!(" where {source}"));
        format!("<nearhop.Filter{}{}>", keys.unwrap_or_default(), condition.unwrap_or_default())
    }
}
