//! A long `add`: its progress, and what it says when it is stopped.

use std::ops::ControlFlow;

use nearhop::{Add, AttributeTable, Error, Index, Key};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::interrupt::{Watch, watched};
use crate::keys::key_list;

/// The function that the `progress` argument stands for.
pub fn reporter(progress: Option<Bound<'_, PyAny>>) -> PyResult<Option<Py<PyAny>>> {
    let Some(progress) = progress else { return Ok(None) };
    match progress.cast::<PyBool>() {
        Ok(shown) if shown.is_true() => Ok(Some(progress.py().import("nearhop._progress")?.getattr("show")?.unbind())),
        Ok(_) => Ok(None),
        Err(_) if progress.is_callable() => Ok(Some(progress.unbind())),
        Err(_) => Err(PyTypeError::new_err("progress must be True, or a function of (done, total)")),
    }
}

/// Calls `report` now and then. The report of the last row is left until the call has finished.
pub fn progress(watch: &Watch, report: Option<&Py<PyAny>>) -> impl FnMut(usize, usize) -> ControlFlow<()> {
    let mut reported = 0;
    move |done, total| {
        watch.poll(|py| match report {
            Some(report) if reported < done && done < total => {
                reported = done;
                report.call1(py, (done, total)).map(drop)
            }
            _ => Ok(()),
        })
    }
}

/// Returns the array of keys.
pub fn add<'py>(
    py: Python<'py>,
    index: &Index,
    vectors: &[f32],
    keys: Option<&[Key]>,
    attributes: Option<&AttributeTable>,
    threads: Option<usize>,
    report: Option<&Py<PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let rows = vectors.len() / index.dim();
    let mut added = None;
    let result = watched(py, |watch| {
        let result =
            index.add_with(vectors, Add { keys, attributes, threads, progress: Some(&mut progress(watch, report)) });
        added = match result {
            Ok(_) => Some(rows),
            Err(Error::Interrupted { added } | Error::OutOfMemory { added }) => Some(added),
            Err(_) => None,
        };
        result.map(|keys| (keys, index.key_type()))
    });
    let result = result.and_then(|(keys, key_type)| key_list(py, &keys, key_type));
    if let (Err(raised), Some(added)) = (&result, added) {
        raised
            .add_note(py, format!("The index is valid, and holds {added} of {rows} rows of this call: see keys()."))?;
    }
    let keys = result?;
    report.map(|report| report.call1(py, (rows, rows))).transpose()?;
    Ok(keys)
}
