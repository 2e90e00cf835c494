//! The values of attributes and conditions, from Python and back.

use nearhop::Value;
use nearhop::chrono::{FixedOffset, NaiveDateTime, TimeDelta};
use nearhop::limits::MAX_DEPTH;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBool, PyDate, PyDateTime, PyDict, PyFloat, PyInt, PyList, PyString, PyTime};
use pyo3::{IntoPyObjectExt, intern};

use crate::error::require_memory;

/// Each level of a condition may take a dict and a list. The index has its own, exact limits.
const MOST_NESTING: usize = 2 * MAX_DEPTH + 8;

pub fn read_value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    read_nested(object, 0)
}

fn read_nested(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if depth > MOST_NESTING {
        return Err(PyValueError::new_err(format!("it nests more than {MAX_DEPTH} levels deep")));
    }
    Ok(if let Ok(text) = object.cast::<PyString>() {
        read_text(text)?.into()
    } else if let Ok(truth) = object.cast::<PyBool>() {
        truth.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        let number = object.extract::<i64>().map(Value::from).or_else(|_| object.extract::<u64>().map(Value::from));
        number.map_err(|_| PyValueError::new_err("an integer needs more than 64 bits"))?
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if object.is_none() {
        Value::Null
    } else if let Ok(items) = object.cast::<PyList>() {
        require_memory(2 * items.len() * size_of::<Value>())?;
        Value::List(items.iter().map(|item| read_nested(&item, depth + 1)).collect::<PyResult<_>>()?)
    } else if let Ok(members) = object.cast::<PyDict>() {
        let member =
            |(name, value): (Bound<PyAny>, Bound<PyAny>)| Ok((read_name(&name)?, read_nested(&value, depth + 1)?));
        // A copy, since reading a value may run code that changes the dict.
        Value::Object(members.copy()?.iter().map(member).collect::<PyResult<_>>()?)
    } else if object.is_instance_of::<PyDateTime>() {
        read_date_time(object)?
    } else if object.is_instance_of::<PyDate>() {
        Value::Date(object.extract()?)
    } else if object.is_instance_of::<PyTime>() && object.getattr(intern!(object.py(), "tzinfo"))?.is_none() {
        Value::Time(object.extract()?)
    } else {
        read_nested(&PLAIN.import(object.py(), "nearhop._attributes", "plain")?.call1((object,))?, depth + 1)?
    })
}

fn read_text(text: &Bound<'_, PyString>) -> PyResult<String> {
    let text = text.to_str().map_err(|_| PyValueError::new_err("a string is not valid Unicode"))?;
    require_memory(text.len()).map(|()| text.to_owned())
}

pub fn read_name(name: &Bound<'_, PyAny>) -> PyResult<String> {
    match name.cast::<PyString>() {
        Ok(name) => read_text(name),
        Err(_) => Err(PyTypeError::new_err(format!("a name must be a string, not {}", name.repr()?))),
    }
}

fn read_date_time(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    let py = object.py();
    // pandas' NaT is a datetime that equals nothing.
    if !object.is_exact_instance_of::<PyDateTime>() && object.ne(object)? {
        return Ok(Value::Null);
    }
    if object.getattr(intern!(py, "tzinfo"))?.is_none() {
        return object.extract().map(Value::DateTime);
    }
    let offset: Option<TimeDelta> = object.call_method0(intern!(py, "utcoffset"))?.extract()?;
    let no_zone = [(intern!(py, "tzinfo"), py.None())].into_py_dict(py)?;
    let local: NaiveDateTime = object.call_method(intern!(py, "replace"), (), Some(&no_zone))?.extract()?;
    let zone = offset.and_then(|offset| FixedOffset::east_opt(offset.num_seconds() as i32));
    Ok(zone.and_then(|zone| local.and_local_timezone(zone).single()).map_or(Value::DateTime(local), Value::Instant))
}

pub fn python_value<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Int(number) => match i64::try_from(*number) {
            Ok(number) => number.into_bound_py_any(py),
            Err(_) => (*number as u64).into_bound_py_any(py),
        },
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Text(text) => python_text(py, text),
        Value::Date(date) => date.into_bound_py_any(py),
        Value::DateTime(time) => time.into_bound_py_any(py),
        Value::Instant(time) => time.into_bound_py_any(py),
        Value::Time(time) => time.into_bound_py_any(py),
        Value::List(items) => {
            items.iter().map(|item| python_value(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Object(members) => python_dict(py, members.iter().map(|(name, value)| (name, value))),
        _ => Ok(py.None().into_bound(py)),
    }
}

pub fn python_dict<'a, 'py>(
    py: Python<'py>,
    members: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> PyResult<Bound<'py, PyAny>> {
    // Making a dict or a number panics where there is no memory for it.
    const MEMBER_BYTES: usize = 256;
    require_memory(MEMBER_BYTES)?;
    let dict = PyDict::new(py);
    for (name, value) in members {
        require_memory(MEMBER_BYTES)?;
        dict.set_item(python_text(py, name)?, python_value(py, value)?)?;
    }
    Ok(dict.into_any())
}

/// Where `PyString::new` would panic for lack of memory, this raises.
pub fn python_text<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    require_memory(text.len())?;
    PyString::from_bytes(py, text.as_bytes()).map(Bound::into_any)
}
