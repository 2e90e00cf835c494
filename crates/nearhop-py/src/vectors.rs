//! Vectors from Python.

use numpy::{PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::shape::Shape;

/// Rows of float32 in C order: the caller's own memory if it has that form, otherwise a converted copy.
pub struct Vectors<'py> {
    array: PyReadonlyArrayDyn<'py, f32>,
    pub shape: Shape,
}

impl<'py> Vectors<'py> {
    pub fn new(object: &Bound<'py, PyAny>, dim: usize) -> PyResult<Self> {
        static AS_FLOAT32: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        // Subclasses take the slow path: a masked array's buffer holds values that are not data.
        let array = match object.cast_exact::<PyArrayDyn<f32>>() {
            Ok(array) if array.is_c_contiguous() && array.is_aligned() => array.try_readonly()?,
            _ => AS_FLOAT32.import(object.py(), "nearhop._arrays", "as_float32")?.call1((object,))?.extract()?,
        };
        let shape = match *array.shape() {
            [0] => Shape::Rows(0),
            [width] if width == dim => Shape::One,
            [rows, width] if width == dim => Shape::Rows(rows),
            [width] | [_, width] => {
                return Err(PyValueError::new_err(format!("row 0 has {width} dimensions, but the index has {dim}")));
            }
            ref shape => {
                let problem = format!("expected one vector or a 2-D array of them, not an array of shape {shape:?}");
                return Err(PyValueError::new_err(problem));
            }
        };
        Ok(Self { array, shape })
    }

    pub fn values(&self) -> PyResult<&[f32]> {
        Ok(self.array.as_slice()?)
    }
}
