//! Vectors from Python, and arrays of results back.

use nearhop::Neighbours;
use numpy::ndarray::{Array2, ShapeError};
use numpy::{Element, IntoPyArray, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::keys::{key_array, key_list};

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
            // Copying a short row is quicker than making an object to own it.
            Shape::One => Ok(PyArray1::from_slice(py, &values).into_any()),
            Shape::Rows(rows) => Array2::from_shape_vec((rows, width), values)
                .map(|array| array.into_pyarray(py).into_any())
                .map_err(|error: ShapeError| PyValueError::new_err(error.to_string())),
        }
    }

    pub fn keys_and_distances(self, py: Python<'_>, found: Neighbours) -> PyResult<KeysAndDistances<'_>> {
        if found.lengths.iter().any(|&length| length != found.k) {
            let columns =
                (found.lengths.into_pyarray(py), key_list(py, &found.keys)?, found.distances.into_pyarray(py));
            return py.import("nearhop._masked")?.call_method1("masked_rows", columns)?.extract();
        }
        Ok((key_array(py, &found.keys, self, found.k)?, self.array(py, found.distances, found.k)?))
    }
}

pub type KeysAndDistances<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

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
