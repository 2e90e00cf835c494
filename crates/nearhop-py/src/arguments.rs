//! Settings from Python.

use nearhop::{Effort, Search};
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;

/// An integer argument, which is a `ValueError` out of range, where a plain `u64` would be an `OverflowError`.
#[derive(Clone, Copy)]
pub struct Count(pub Option<u64>);

impl FromPyObject<'_, '_> for Count {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.extract::<u64>() {
            Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => Ok(Self(None)),
            count => count.map(|count| Self(Some(count))),
        }
    }
}

impl Count {
    pub const fn of(count: u64) -> Self {
        Self(Some(count))
    }

    pub fn get<T: TryFrom<u64>>(self, name: &str) -> PyResult<T> {
        let count = self.0.and_then(|count| T::try_from(count).ok());
        count.ok_or_else(|| PyValueError::new_err(format!("{name} is negative or too large")))
    }
}

pub fn effort(ef: Option<Count>, recall: Option<f64>, exact: bool) -> PyResult<Effort> {
    match (ef, recall, exact) {
        (None, None, false) => Ok(Effort::Target),
        (Some(ef), None, false) => ef.get("ef").map(Effort::Ef),
        (None, Some(recall), false) => Ok(Effort::Recall(recall)),
        (None, None, true) => Ok(Effort::Exact),
        _ => Err(PyValueError::new_err("give at most one of ef, recall and exact")),
    }
}

pub fn thread_count(threads: Option<Count>) -> PyResult<Option<usize>> {
    match threads {
        Some(Count(None | Some(0))) => Err(PyValueError::new_err("threads must be at least 1, or None for all cores")),
        _ => threads.map(|threads| threads.get("threads")).transpose(),
    }
}

/// The options of a search that has no filter yet.
pub fn search_options(
    ef: Option<Count>,
    recall: Option<f64>,
    exact: bool,
    threads: Option<Count>,
) -> PyResult<Search<'static>> {
    Ok(Search { effort: effort(ef, recall, exact)?, threads: thread_count(threads)?, ..Search::default() })
}
