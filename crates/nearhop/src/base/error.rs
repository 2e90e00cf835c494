use super::key::Key;

/// The result of a call to this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Bad input is refused before anything changes.
#[derive(Debug, thiserror::Error)]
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
    /// The operating system refused a file or memory.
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
