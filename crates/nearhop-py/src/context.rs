//! Which transactions a Python call is part of.
//!
//! That follows Python's context and not the thread. So another asyncio task never strays into a transaction, and
//! `asyncio.to_thread` stays in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearhop::internal::Transaction;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

/// How many [`Membership`]s there are. While there is none, no call looks at the context.
static MEMBERSHIPS: AtomicUsize = AtomicUsize::new(0);

/// An entry of the context variable.
#[pyclass(frozen, module = "nearhop._native", name = "_Membership")]
struct Membership(std::sync::Weak<Transaction>);

impl Drop for Membership {
    fn drop(&mut self) {
        MEMBERSHIPS.fetch_sub(1, Relaxed);
    }
}

fn variable(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let create = || py.import("contextvars")?.call_method1("ContextVar", ("nearhop",)).map(Bound::unbind);
    Ok(VARIABLE.get_or_try_init(py, create)?.bind(py))
}

/// Those that have not ended, oldest first.
pub fn transactions(py: Python<'_>) -> PyResult<Vec<Arc<Transaction>>> {
    if MEMBERSHIPS.load(Relaxed) == 0 {
        return Ok(Vec::new());
    }
    let entries: Vec<Py<Membership>> =
        variable(py)?.call_method1(intern!(py, "get"), (PyTuple::empty(py),))?.extract()?;
    Ok(entries.iter().filter_map(|entry| entry.get().0.upgrade()).collect())
}

/// Makes later calls in this context part of these transactions, for as long as something else keeps each alive.
pub fn set_transactions(py: Python<'_>, transactions: &[Arc<Transaction>]) -> PyResult<()> {
    MEMBERSHIPS.fetch_add(transactions.len(), Relaxed);
    let entries: Vec<_> = transactions.iter().map(|one| Membership(Arc::downgrade(one))).collect();
    variable(py)?.call_method1(intern!(py, "set"), (entries,)).map(drop)
}

/// Runs `work` without the GIL, as a part of the context's transactions.
pub fn detach<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    let transactions = transactions(py)?;
    Ok(py.detach(|| if transactions.is_empty() { work() } else { Transaction::run(&transactions, work) }))
}
