//! Answers and figures as Python objects.

use nearhop::{KeyType, Neighbours};
use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::require_memory;
use crate::keys::{key_array, key_list};
use crate::shape::Shape;

/// Something with keys in it, and the type of its index's keys just after it was found.
pub type Typed<T> = (T, Option<KeyType>);

impl Shape {
    pub fn keys_and_distances(
        self,
        py: Python<'_>,
        (found, key_type): Typed<Neighbours>,
    ) -> PyResult<KeysAndDistances<'_>> {
        if found.lengths.iter().any(|&length| length != found.k) {
            let columns = (
                found.lengths.into_pyarray(py),
                key_list(py, &found.keys, key_type)?,
                found.distances.into_pyarray(py),
            );
            return py.import("nearhop._masked")?.call_method1("masked_rows", columns)?.extract();
        }
        Ok((key_array(py, &found.keys, key_type, self, found.k)?, self.array(py, found.distances, found.k)?))
    }

    /// Arrays for one query, and lists of them for many.
    pub fn ragged(self, py: Python<'_>, (found, key_type): Typed<Neighbours>) -> PyResult<KeysAndDistances<'_>> {
        const ARRAY_BYTES: usize = 256;
        if matches!(self, Shape::One) {
            return self.keys_and_distances(py, (found, key_type));
        }
        let lists = [PyList::empty(py), PyList::empty(py)];
        for (keys, distances) in found.rows() {
            require_memory(2 * (ARRAY_BYTES + size_of_val(distances)))?;
            lists[0].append(key_list(py, keys, key_type)?)?;
            lists[1].append(Shape::One.array(py, distances.to_vec(), distances.len())?)?;
        }
        Ok(lists.map(Bound::into_any).into())
    }
}

pub type KeysAndDistances<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

pub fn as_dict<'py>(py: Python<'py>, figures: &impl serde::Serialize) -> PyResult<Bound<'py, PyAny>> {
    let json = serde_json::to_string(figures).map_err(|error| PyValueError::new_err(error.to_string()))?;
    py.import("json")?.call_method1("loads", (json,))
}

/// The `stats` of an index of `len` keys, which takes a few lists of nodes to work out.
pub fn stats_dict<T: serde::Serialize + Send>(
    py: Python<'_>,
    len: usize,
    stats: impl FnOnce() -> T + Send,
) -> PyResult<Bound<'_, PyAny>> {
    require_memory(4 * len * size_of::<u32>())?;
    as_dict(py, &py.detach(stats))
}
