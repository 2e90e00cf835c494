use numpy::ndarray::{Array2, ShapeError};
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Copying a row this short is quicker than making an object to own it.
const SHORT_ROW: usize = 1024;

/// Whether the caller gave one item or many rows. Results take the same form.
#[derive(Clone, Copy)]
pub enum Shape {
    One,
    Rows(usize),
}

impl Shape {
    pub fn rows(self) -> usize {
        match self {
            Shape::One => 1,
            Shape::Rows(rows) => rows,
        }
    }

    pub fn array<T: Element>(self, py: Python<'_>, values: Vec<T>, width: usize) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Shape::One if values.len() <= SHORT_ROW => Ok(PyArray1::from_slice(py, &values).into_any()),
            Shape::One => Ok(values.into_pyarray(py).into_any()),
            Shape::Rows(rows) => Array2::from_shape_vec((rows, width), values)
                .map(|array| array.into_pyarray(py).into_any())
                .map_err(|error: ShapeError| PyValueError::new_err(error.to_string())),
        }
    }
}
