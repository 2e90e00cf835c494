//! Keys from Python and back. No key is ever wrapped, rounded or turned into another kind.

use nearhop::internal::{require_text_key, reserve};
use nearhop::{Key, KeyType};
use numpy::{Element, PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyList, PyString, PyTuple, PyType};

use crate::error::{exception, require_memory};
use crate::shape::Shape;
use crate::values::python_text;

pub fn one_key(object: &Bound<'_, PyAny>, row: usize) -> PyResult<Key> {
    static UUID: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if let Ok(text) = object.cast::<PyString>() {
        let text = text.to_str().map_err(|_| PyValueError::new_err(format!("row {row}: the key is not valid Unicode")));
        let text = text?;
        return require_text_key(text.len()).map(|()| Key::from(text)).map_err(exception);
    }
    // A mask of booleans would otherwise pass for the keys 0 and 1.
    let is_mask = object.is_instance_of::<PyBool>();
    if !is_mask && let Ok(key) = object.extract().map(Key::Int).or_else(|_| object.extract().map(Key::signed)) {
        return Ok(key);
    }
    let py = object.py();
    if object.is_instance(UUID.import(py, "uuid", "UUID")?)? {
        return one_key(object.str()?.as_any(), row);
    }
    if let Some(from_arrow) = object.getattr_opt(intern!(py, "as_py"))? {
        return one_key(&from_arrow.call0()?, row);
    }
    let rule = format!("row {row}: a key is a string, a UUID or an integer from -2**63 to 2**64 - 1");
    Err(if !is_mask && object.is_instance(&py.import("numbers")?.getattr("Real")?)? {
        PyValueError::new_err(format!("{rule}, not {}", object.repr()?))
    } else {
        PyTypeError::new_err(format!("{rule}, not a value of type {}", object.get_type().name()?))
    })
}

/// Whether `object` holds keys, as opposed to being one.
pub fn is_collection(object: &Bound<'_, PyAny>) -> bool {
    let is_text = object.is_instance_of::<PyString>()
        || object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyByteArray>();
    !is_text && object.try_iter().is_ok()
}

/// Whether `object` holds collections of keys.
pub fn has_rows(object: &Bound<'_, PyAny>) -> bool {
    match object.cast::<PyUntypedArray>() {
        Ok(array) if array.ndim() != 1 => array.ndim() == 2,
        _ => first_item(object).is_some_and(|first| is_collection(&first)),
    }
}

/// That of a list, a tuple or an array of objects.
pub fn first_item<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    let holds_objects = object.cast::<PyUntypedArray>().is_ok_and(|array| array.dtype().kind() == b'O');
    (holds_objects || object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>())
        .then(|| object.get_item(0).ok())?
}

/// Reads one key, or any iterable of keys.
pub fn read_keys(object: &Bound<'_, PyAny>) -> PyResult<(Vec<Key>, Shape)> {
    if !is_collection(object) {
        return Ok((vec![one_key(object, 0)?], Shape::One));
    }
    let keys = match integer_array(object).transpose()? {
        Some(keys) => keys,
        None => {
            let items = plain_values(object)?;
            let mut keys = Vec::new();
            for (row, item) in items.try_iter()?.enumerate() {
                reserve(&mut keys, 1).map_err(exception)?;
                keys.push(one_key(&item?, row)?);
            }
            keys
        }
    };
    let shape = Shape::Rows(keys.len());
    Ok((keys, shape))
}

/// The columns of NumPy, pandas, torch, Arrow and polars each have one of these methods.
fn plain_values<'py>(column: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = column.py();
    for name in [intern!(py, "tolist"), intern!(py, "to_pylist"), intern!(py, "to_list")] {
        if let Some(method) = column.getattr_opt(name)? {
            return method.call0();
        }
    }
    Ok(column.clone())
}

/// The quick way through an array of 64-bit keys.
fn integer_array(object: &Bound<'_, PyAny>) -> Option<PyResult<Vec<Key>>> {
    fn keys<T: Element + Copy>(object: &Bound<'_, PyAny>, key: fn(T) -> Key) -> Option<PyResult<Vec<Key>>> {
        let array = object.cast_exact::<PyArray1<T>>().ok()?.try_readonly().ok()?;
        let numbers = array.as_slice().ok()?;
        Some(require_memory(numbers.len() * size_of::<Key>()).map(|()| numbers.iter().copied().map(key).collect()))
    }
    keys(object, Key::Int).or_else(|| keys(object, Key::signed))
}

/// An array of uint64, of int64, or of `str` objects, by the `key_type` of the index that the keys are from.
pub fn key_array<'py>(
    py: Python<'py>,
    keys: &[Key],
    key_type: Option<KeyType>,
    shape: Shape,
    width: usize,
) -> PyResult<Bound<'py, PyAny>> {
    require_memory(keys.len() * size_of::<u64>())?;
    match key_type.unwrap_or_default() {
        KeyType::Unsigned => shape.array(py, keys.iter().map(|key| key.as_int().unwrap_or_default()).collect(), width),
        KeyType::Signed => shape.array(py, keys.iter().map(|key| key.as_signed().unwrap_or_default()).collect(), width),
        KeyType::Text => {
            let mut strings = Vec::with_capacity(keys.len());
            for key in keys {
                strings.push(python_text(py, key.as_text().unwrap_or_default())?.unbind());
            }
            shape.array(py, strings, width)
        }
    }
}

/// A 1-D array of keys.
pub fn key_list<'py>(py: Python<'py>, keys: &[Key], key_type: Option<KeyType>) -> PyResult<Bound<'py, PyAny>> {
    key_array(py, keys, key_type, Shape::One, keys.len())
}
