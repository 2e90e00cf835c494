//! A long `add`: progress and Ctrl-C.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use nearhop::{Add, Error, Index, Key};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::error::exception;

/// Taking the GIL from a busy thread costs up to 5 ms, so this trades build speed against the wait for Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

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

pub fn add(
    py: Python<'_>,
    index: &Index,
    vectors: &[f32],
    keys: Option<&[Key]>,
    threads: Option<usize>,
    report: Option<&Py<PyAny>>,
) -> PyResult<Vec<Key>> {
    let rows = vectors.len() / index.dim();
    let mut raised = None;
    let result = py.detach(|| {
        let (mut polled, mut reported) = (Instant::now(), 0);
        let mut poll = |done: usize, total: usize| {
            if raised.is_none() && polled.elapsed() >= POLL_INTERVAL {
                // The report of the last row waits until the call has finished.
                let report = report.filter(|_| reported < done && done < total);
                raised = run_python(report, done, total).err();
                (polled, reported) = (Instant::now(), done);
            }
            if raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        index.add_with(vectors, Add { keys, threads, progress: Some(&mut poll) })
    });
    if let Some(raised) = raised {
        let added = if let Err(Error::Interrupted { added }) = result { added } else { rows };
        raised
            .add_note(py, format!("The index is valid, and holds {added} of {rows} rows of this call: see keys()."))?;
        return Err(raised);
    }
    let keys = result.map_err(exception)?;
    report.map(|report| report.call1(py, (rows, rows))).transpose()?;
    Ok(keys)
}

fn run_python(report: Option<&Py<PyAny>>, done: usize, total: usize) -> PyResult<()> {
    // A daemon thread may still be adding while the interpreter shuts down.
    let result = Python::try_attach(|py| {
        py.check_signals()?;
        report.map_or(Ok(()), |report| report.call1(py, (done, total)).map(drop))
    });
    result.unwrap_or(Ok(()))
}
