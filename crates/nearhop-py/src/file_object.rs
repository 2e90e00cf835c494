//! Python's binary file objects, as places to save an index and to load it from.

use std::io::{self, BufWriter, Write};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::interrupt::detached;

/// Each write takes the GIL and copies its bytes.
const CHUNK: usize = 1 << 20;

/// Some libraries' paths have `read` and `write` too.
pub fn is_one(object: &Bound<'_, PyAny>, method: &str) -> PyResult<bool> {
    if object.is_instance(&object.py().import("io")?.getattr("TextIOBase")?)? {
        return Err(PyTypeError::new_err("the file is open as text; open it with 'rb' or 'wb'"));
    }
    Ok(object.hasattr(method)? && !object.hasattr("__fspath__")?)
}

/// From its position to its end.
pub fn read(file: &Bound<'_, PyAny>) -> PyResult<PyBackedBytes> {
    Ok(file.call_method0("read")?.extract()?)
}

/// Runs `fill` without the GIL.
pub fn write(file: &Bound<'_, PyAny>, fill: impl FnOnce(&mut dyn Write) -> nearhop::Result<()> + Send) -> PyResult<()> {
    let mut out = BufWriter::with_capacity(CHUNK, Writer(file.as_unbound()));
    detached(file.py(), || fill(&mut out).and_then(|()| Ok(out.flush()?)))
}

struct Writer<'a>(&'a Py<PyAny>);

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK)];
        let write = |py: Python<'_>| -> PyResult<Option<usize>> {
            py.check_signals()?;
            self.0.call_method1(py, "write", (PyBytes::new(py, chunk),))?.extract(py)
        };
        // A raw file may take only some of the bytes, and many other objects return nothing.
        let taken = Python::try_attach(write).ok_or(io::ErrorKind::BrokenPipe)?.map_err(io::Error::other)?;
        Ok(taken.map_or(chunk.len(), |taken| taken.min(chunk.len())))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
