//! What `Index.transaction` returns.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::context::{set_transactions, transactions};
use crate::interrupt::{detached, watched};

type Core = nearhop::internal::Transaction;

/// A `with` block whose changes to an index take effect together, or not at all if it raises.
#[pyclass(frozen, module = "nearhop._native", name = "_Transaction")]
pub struct Transaction {
    index: Arc<nearhop::Index>,
    /// One for each `with` block that it is in.
    entered: Mutex<Vec<Arc<Core>>>,
}

impl Transaction {
    pub fn new(index: Arc<nearhop::Index>) -> Self {
        Self { index, entered: Mutex::default() }
    }
}

#[pymethods]
impl Transaction {
    fn __enter__(&self, py: Python<'_>) -> PyResult<()> {
        let core = Arc::new(detached(py, || Core::begin(&self.index))?);
        set_transactions(py, &[transactions(py)?, vec![core.clone()]].concat())?;
        self.entered.lock().unwrap_or_else(PoisonError::into_inner).push(core);
        Ok(())
    }

    #[pyo3(signature = (kind, *_details))]
    fn __exit__(&self, py: Python<'_>, kind: &Bound<'_, PyAny>, _details: &Bound<'_, PyTuple>) -> PyResult<()> {
        let core = self.entered.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let core = core.ok_or_else(|| PyValueError::new_err("the transaction has not begun"))?;
        let outcome = if kind.is_none() {
            watched(py, |watch| core.commit(&self.index, Some(&mut |_, _| watch.poll(|_| Ok(())))))
        } else {
            py.detach(|| core.roll_back());
            Ok(())
        };
        drop(core);
        set_transactions(py, &transactions(py)?).and(outcome)
    }
}
