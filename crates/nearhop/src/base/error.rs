use super::key::Key;

/// The result of a call to this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Bad input is refused before anything changes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A bad vector, query or key.
    #[error("row {row} {problem}")]
    Row {
        /// Counted from 0 within the call.
        row: usize,
        /// What is wrong, worded to follow the row's name: "holds NaN at position 3".
        problem: String,
    },
    /// A bad setting, shape or argument.
    #[error("{0}")]
    Invalid(String),
    /// Integer keys were given to an index of strings, or the reverse.
    #[error("{0}")]
    KeyKind(String),
    /// The index does not hold this key.
    #[error("the key {0} is not in the index")]
    MissingKey(Key),
    /// A file is damaged or is not an index, or an invariant is broken.
    #[error("{0}")]
    Corrupt(String),
    /// The system has no more memory to give. The index is valid, and [`keys`](crate::Index::keys) says what it holds.
    #[error("there is not enough memory{}", if *.added > 0 { format!("; {added} vectors were added") } else { String::new() })]
    OutOfMemory {
        /// How many of the call's rows are in the index. It is 0 unless memory ran out in the middle of an `add`.
        added: usize,
    },
    /// The operating system refused a file.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A callback stopped the call. The index is valid, and [`keys`](crate::Index::keys) says what it holds.
    #[error("stopped by the caller, with {added} vectors added")]
    Interrupted {
        /// How many of the call's rows are in the index.
        added: usize,
    },
}

impl Error {
    pub(crate) fn corrupt(problem: impl std::fmt::Display) -> Self {
        Error::Corrupt(format!("the index is damaged: {problem}"))
    }

    /// Restates how many rows the call had added, if it is an error that says so.
    pub(crate) fn with_added(mut self, restate: impl FnOnce(usize) -> usize) -> Self {
        if let Error::Interrupted { added } | Error::OutOfMemory { added } = &mut self {
            *added = restate(*added);
        }
        self
    }

    /// For an operation that may have failed for lack of memory, or with one of these errors wrapped.
    pub(crate) fn from_io(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::OutOfMemory => Error::OutOfMemory { added: 0 },
            _ => error.downcast().unwrap_or_else(Error::Io),
        }
    }

    pub(crate) fn not_one_of(what: &str, names: &[&str], given: &str) -> Self {
        Error::Invalid(format!("{what} must be one of {}, not {given:?}", names.join(", ")))
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Error::OutOfMemory { added: 0 }
    }
}

/// Fails with [`Error::Invalid`] and the given message unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}

/// Fails with [`Error::Corrupt`] and the given message unless a condition holds.
macro_rules! verify {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::corrupt(format_args!($($message)+)));
        }
    };
}

pub(crate) use {require, verify};
