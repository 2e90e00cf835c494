//! The `attributes` argument, and attributes as results.

use nearhop::{AttributeTable, Attributes, Key, Value};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::error::exception;
use crate::keys::{has_rows, read_keys};
use crate::shape::Shape;
use crate::values::{python_dict, read_name, read_value};

/// For one key a dict is its attributes, and for many it holds columns.
pub fn read_attributes(object: &Bound<'_, PyAny>, shape: Shape) -> PyResult<AttributeTable> {
    let mut table = AttributeTable::default();
    if matches!(shape, Shape::One) && object.is_instance_of::<PyDict>() {
        push_dict(&mut table, object)?;
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        object.try_iter()?.try_for_each(|row| push_dict(&mut table, &row?))?;
    } else {
        let blocks = object.py().import("nearhop._attributes")?.call_method1("blocks", (object, shape.rows()))?;
        for block in blocks.try_iter()? {
            let (rows, names, columns): (usize, Vec<Bound<PyAny>>, Vec<Bound<PyList>>) = block?.extract()?;
            let names = names.iter().map(read_name).collect::<PyResult<Vec<_>>>()?;
            let mut values = Vec::new();
            for row in 0..rows {
                for (name, column) in names.iter().zip(&columns) {
                    values.push(read_cell(&column.get_item(row)?, table.len(), name)?);
                }
                table.push(names.iter().zip(values.drain(..))).map_err(exception)?;
            }
            object.py().check_signals()?;
        }
    }
    Ok(table)
}

fn push_dict(table: &mut AttributeTable, row: &Bound<'_, PyAny>) -> PyResult<()> {
    let number = table.len();
    let mut values = Vec::new();
    if !row.is_none() {
        let not_a_dict = || PyTypeError::new_err(format!("row {number}: its attributes must be a dict, or None"));
        for item in row.call_method0(pyo3::intern!(row.py(), "items")).map_err(|_| not_a_dict())?.try_iter()? {
            let (name, value): (Bound<PyAny>, Bound<PyAny>) = item?.extract()?;
            let name = read_name(&name).map_err(|error| placed(row.py(), error, format!("row {number}")))?;
            let value = read_cell(&value, number, &name)?;
            values.push((name, value));
        }
    }
    table.push(values).map_err(exception)
}

fn read_cell(cell: &Bound<'_, PyAny>, row: usize, name: &str) -> PyResult<Value> {
    read_value(cell).map_err(|error| placed(cell.py(), error, format!("row {row}, attribute {name:?}")))
}

/// Puts a place before a complaint about a value.
fn placed(py: Python<'_>, error: PyErr, place: String) -> PyErr {
    let message = format!("{place}: {}", error.value(py));
    if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(message)
    } else if error.is_instance_of::<PyValueError>(py) {
        PyValueError::new_err(message)
    } else {
        error
    }
}

/// The `names` argument: one name, or any iterable of them.
pub fn read_names(names: Option<&Bound<'_, PyAny>>) -> PyResult<Option<Vec<String>>> {
    let read = |names: &Bound<'_, PyAny>| match names.is_instance_of::<PyString>() {
        true => Ok(vec![read_name(names)?]),
        false => names.try_iter()?.map(|name| read_name(&name?)).collect(),
    };
    names.map(read).transpose()
}

pub fn borrowed(names: &Option<Vec<String>>) -> Option<Vec<&str>> {
    names.as_ref().map(|names| names.iter().map(String::as_str).collect())
}

/// A dict for one key, a list of them for many, and a list of such lists for the rows of a batch's answer.
pub fn fetch<'py>(
    keys: &Bound<'py, PyAny>,
    read: &impl Fn(&[Key]) -> PyResult<Vec<Attributes>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = keys.py();
    if !has_rows(keys) {
        return fetch_row(keys, read);
    }
    let rows = keys.try_iter()?.map(|row| fetch_row(&row?, read));
    PyList::new(py, rows.collect::<PyResult<Vec<_>>>()?).map(Bound::into_any)
}

fn fetch_row<'py>(
    keys: &Bound<'py, PyAny>,
    read: &impl Fn(&[Key]) -> PyResult<Vec<Attributes>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = keys.py();
    let is_plain = keys.is_exact_instance_of::<numpy::PyUntypedArray>() || keys.is_instance_of::<PyList>();
    // A row of a masked array has no keys under its mask.
    let unmasked =
        if is_plain { None } else { keys.getattr_opt("compressed")?.map(|call| call.call0()).transpose()? };
    let (keys, shape) = read_keys(unmasked.as_ref().unwrap_or(keys))?;
    let dicts = PyList::empty(py);
    read(&keys)?.into_iter().try_for_each(|attributes| dicts.append(python_dict(py, &attributes)?))?;
    if matches!(shape, Shape::One) { dicts.get_item(0) } else { Ok(dicts.into_any()) }
}
