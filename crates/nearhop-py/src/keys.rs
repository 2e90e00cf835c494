//! Keys from Python and back. No key is ever wrapped, rounded or turned into another kind.

use nearhop::Key;
use nearhop::internal::{require_text_key, reserve};
use numpy::{PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyList, PyString, PyTuple};

use crate::error::{exception, require_memory};
use crate::shape::Shape;
use crate::values::python_text;

pub fn one_key(object: &Bound<'_, PyAny>, row: usize) -> PyResult<Key> {
    if let Ok(text) = object.cast::<PyString>() {
        let text = text.to_str().map_err(|_| PyValueError::new_err(format!("row {row}: the key is not valid Unicode")));
        let text = text?;
        return require_text_key(text.len()).map(|()| Key::from(text)).map_err(exception);
    }
    let is_number = match object.extract::<u64>() {
        // A mask of booleans would otherwise pass for the keys 0 and 1.
        Ok(_) if object.is_instance_of::<PyBool>() => false,
        Ok(key) => return Ok(Key::Int(key)),
        Err(_) => object.is_instance(&object.py().import("numbers")?.getattr("Real")?)?,
    };
    let rule = format!("row {row}: a key is a string or an integer from 0 to 2**64 - 1");
    Err(if is_number {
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
            // NumPy, pandas, Arrow and torch all have `tolist`, which gives plain Python values.
            let items = match object.getattr_opt(intern!(object.py(), "tolist"))? {
                Some(to_list) => to_list.call0()?,
                None => object.clone(),
            };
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

/// The quick way through an array of valid 64-bit keys.
fn integer_array(object: &Bound<'_, PyAny>) -> Option<PyResult<Vec<Key>>> {
    fn keys(numbers: impl ExactSizeIterator<Item = u64>) -> PyResult<Vec<Key>> {
        require_memory(numbers.len() * size_of::<Key>()).map(|()| numbers.map(Key::Int).collect())
    }
    if let Ok(array) = object.cast_exact::<PyArray1<u64>>() {
        return Some(keys(array.try_readonly().ok()?.as_slice().ok()?.iter().copied()));
    }
    let array = object.cast_exact::<PyArray1<i64>>().ok()?.try_readonly().ok()?;
    let numbers = array.as_slice().ok()?;
    numbers.iter().all(|&key| key >= 0).then(|| keys(numbers.iter().map(|&key| key as u64)))
}

/// An array of uint64, or of `str` objects.
pub fn key_array<'py>(py: Python<'py>, keys: &[Key], shape: Shape, width: usize) -> PyResult<Bound<'py, PyAny>> {
    require_memory(keys.len() * size_of::<u64>())?;
    if keys.first().and_then(Key::as_text).is_none() {
        return shape.array(py, keys.iter().map(|key| key.as_int().unwrap_or_default()).collect(), width);
    }
    let mut strings = Vec::with_capacity(keys.len());
    for key in keys {
        strings.push(python_text(py, key.as_text().unwrap_or_default())?.unbind());
    }
    shape.array(py, strings, width)
}

/// A 1-D array of keys.
pub fn key_list<'py>(py: Python<'py>, keys: &[Key]) -> PyResult<Bound<'py, PyAny>> {
    key_array(py, keys, Shape::One, keys.len())
}
