//! The index's errors as Python exceptions.

use std::io;
use std::path::Path;

use nearhop::{Error, Value};
use pyo3::create_exception;
use pyo3::exceptions::{PyKeyError, PyKeyboardInterrupt, PyMemoryError, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;

create_exception!(nearhop, CorruptIndexError, PyValueError, "An index is damaged, or a file is not an index.");

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::KeyKind(_) => PyTypeError::new_err(error.to_string()),
        Error::MissingKey(key) => match Value::from(&key) {
            Value::Int(number) => PyKeyError::new_err(number),
            text => PyKeyError::new_err(text.to_string()),
        },
        Error::Corrupt(_) => CorruptIndexError::new_err(error.to_string()),
        Error::Io(error) => match errno(&error) {
            Some(errno) => PyOSError::new_err((errno, error.to_string())),
            None => error.into(),
        },
        Error::Interrupted { .. } => PyKeyboardInterrupt::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Raises `MemoryError` unless the process can have `bytes` more. Rust would abort if it could not.
pub fn require_memory(bytes: usize) -> PyResult<()> {
    nearhop::internal::require_memory(bytes).map_err(exception)
}

/// Like [`exception`], naming the file.
pub fn file_exception(path: &Path, error: Error) -> PyErr {
    match error {
        Error::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<PyErr>()) => error.into(),
        Error::Io(error) => match errno(&error) {
            Some(errno) => PyOSError::new_err((errno, error.to_string(), path.as_os_str().to_owned())),
            None => io::Error::new(error.kind(), format!("{}: {error}", path.display())).into(),
        },
        Error::Corrupt(_) => CorruptIndexError::new_err(format!("{}: {error}", path.display())),
        error => exception(error),
    }
}

/// OSError picks its subclass from this. Windows' codes are not errno values.
fn errno(error: &io::Error) -> Option<i32> {
    error.raw_os_error().filter(|_| cfg!(unix))
}
