//! Keys from Python and back. No key is ever wrapped, rounded or turned into another kind.

use nearhop::Key;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyString};

use crate::shape::Shape;

pub fn one_key(object: &Bound<'_, PyAny>, row: usize) -> PyResult<Key> {
    if let Ok(text) = object.cast::<PyString>() {
        let text = text.to_str().map_err(|_| PyValueError::new_err(format!("row {row}: the key is not valid Unicode")));
        return text.map(Key::from);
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

/// Reads one key, or any iterable of keys.
pub fn read_keys(object: &Bound<'_, PyAny>) -> PyResult<(Vec<Key>, Shape)> {
    if !is_collection(object) {
        return Ok((vec![one_key(object, 0)?], Shape::One));
    }
    let keys = match integer_array(object) {
        Some(keys) => keys,
        None => {
            // NumPy, pandas, Arrow and torch all have `tolist`, which gives plain Python values.
            let items = match object.getattr_opt(intern!(object.py(), "tolist"))? {
                Some(to_list) => to_list.call0()?,
                None => object.clone(),
            };
            items.try_iter()?.enumerate().map(|(row, item)| one_key(&item?, row)).collect::<PyResult<_>>()?
        }
    };
    let shape = Shape::Rows(keys.len());
    Ok((keys, shape))
}

/// The quick way through an array of valid 64-bit keys.
fn integer_array(object: &Bound<'_, PyAny>) -> Option<Vec<Key>> {
    if let Ok(array) = object.cast_exact::<PyArray1<u64>>() {
        return Some(array.try_readonly().ok()?.as_slice().ok()?.iter().copied().map(Key::Int).collect());
    }
    let array = object.cast_exact::<PyArray1<i64>>().ok()?.try_readonly().ok()?;
    array.as_slice().ok()?.iter().map(|&key| u64::try_from(key).ok().map(Key::Int)).collect()
}

/// An array of uint64, or of `str` objects.
pub fn key_array<'py>(py: Python<'py>, keys: &[Key], shape: Shape, width: usize) -> PyResult<Bound<'py, PyAny>> {
    if let Some(Key::Text(_)) = keys.first() {
        let strings = keys.iter().map(|key| PyString::new(py, key.as_text().unwrap_or_default()).into_any().unbind());
        return shape.array(py, strings.collect(), width);
    }
    shape.array(py, keys.iter().map(|key| key.as_int().unwrap_or_default()).collect(), width)
}

/// A 1-D array of keys.
pub fn key_list<'py>(py: Python<'py>, keys: &[Key]) -> PyResult<Bound<'py, PyAny>> {
    key_array(py, keys, Shape::One, keys.len())
}
