//! The file handling that `nearhop.hnswlib` needs.

use std::io::Write;
use std::path::PathBuf;

use nearhop_files::hnswlib;
use numpy::IntoPyArray;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::context::detach;
use crate::error::file_exception;
use crate::index::Index;
use crate::shape::Shape;

fn runtime_error(error: nearhop_files::Error) -> PyErr {
    PyRuntimeError::new_err(error.to_string())
}

/// Everything in an hnswlib file but its links.
#[pyfunction]
pub fn read_hnswlib(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyDict>> {
    let saved = py.detach(|| hnswlib::read(path)).map_err(runtime_error)?;
    let contents = PyDict::new(py);
    contents.set_item("vectors", Shape::Rows(saved.labels.len()).array(py, saved.vectors, saved.dim)?)?;
    contents.set_item("labels", saved.labels.into_pyarray(py))?;
    contents.set_item("deleted", saved.deleted.into_pyarray(py))?;
    contents.set_item("capacity", saved.capacity)?;
    contents.set_item("m", saved.m)?;
    contents.set_item("ef_construction", saved.ef_construction)?;
    Ok(contents)
}

/// Saves the index's graph as a file that hnswlib loads.
#[pyfunction]
pub fn write_hnswlib(py: Python<'_>, index: &Index, path: PathBuf, capacity: u64) -> PyResult<()> {
    let write = || {
        let mut export = hnswlib::Export::new(&index.core)?;
        export.capacity = capacity;
        export.save(path)
    };
    detach(py, write)?.map_err(runtime_error)
}

/// Replaces a file atomically.
#[pyfunction]
pub fn replace_file(py: Python<'_>, path: PathBuf, data: &[u8]) -> PyResult<()> {
    let written = py.detach(|| nearhop::internal::replace_file(&path, |file| file.write_all(data)));
    written.map_err(|error| file_exception(&path, nearhop::Error::Io(error)))
}
