//! Ctrl-C during a call that has released the GIL.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::context::detach;
use crate::error::exception;

/// Taking the GIL from a busy thread costs up to 5 ms, so this trades a call's speed against the wait for Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Lets Python handle its signals now and then, and keeps the exception that one raises.
pub struct Watch {
    polled: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Watch {
    pub fn should_stop(&self) -> bool {
        self.poll(|_| Ok(())).is_break()
    }

    /// If it is time to, handles signals and runs `also`.
    pub fn poll(&self, also: impl FnOnce(Python<'_>) -> PyResult<()>) -> ControlFlow<()> {
        let mut polled = self.polled.lock().unwrap_or_else(PoisonError::into_inner);
        if self.raised.get().is_none() && polled.elapsed() >= POLL_INTERVAL {
            // A daemon thread may still be at work while the interpreter shuts down.
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals().and_then(|()| also(py))) {
                self.raised.get_or_init(|| raised);
            }
            *polled = Instant::now();
        }
        if self.raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Runs `work` without the GIL.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> nearhop::Result<T> + Send) -> PyResult<T> {
    detach(py, work)?.map_err(exception)
}

/// The same, with a watch. If the watch stopped it, the error is the exception that Python raised.
pub fn watched<T: Send>(py: Python<'_>, work: impl FnOnce(&Watch) -> nearhop::Result<T> + Send) -> PyResult<T> {
    let watch = Watch { polled: Mutex::new(Instant::now()), raised: OnceLock::new() };
    let result = detach(py, || work(&watch))?;
    watch.raised.into_inner().map_or_else(|| result.map_err(exception), Err)
}

/// Lets a signal end the wait for another process. The exception comes back out of the I/O error as it went in.
pub fn check_signals(_: &Path) -> nearhop::Result<()> {
    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(())).map_err(|raised| io::Error::from(raised).into())
}
