use std::path::{Path, PathBuf};
use std::{fmt, io};

/// What is wrong with a file, and where. It displays as one sentence.
#[derive(Debug)]
pub struct Error {
    pub path: Option<PathBuf>,
    pub place: Option<Place>,
    pub problem: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Where a vector stands in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In a binary file, counted from 0 as NumPy does.
    Row(u64),
    /// In a text file, counted from 1 as editors do.
    Line(u64),
}

/// Returns an error from a format string. Callers further up add the place and the path.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::new(format!($($message)*))) };
}
pub(crate) use refuse;

impl Error {
    pub(crate) fn new(problem: impl fmt::Display) -> Self {
        Self { path: None, place: None, problem: problem.to_string() }
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    /// Names the file, unless one is named already: a folder's part is more useful than the folder.
    pub(crate) fn in_file(mut self, path: &Path) -> Self {
        self.path.get_or_insert_with(|| path.to_owned());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.path, self.place) {
            (Some(path), Some(place)) => write!(f, "{}, {place}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(place)) => write!(f, "{place}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.problem)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Row(row) => write!(f, "row {row}"),
            Self::Line(line) => write!(f, "line {line}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::new("the file ends too early"),
            _ => Self::new(error),
        }
    }
}

impl From<nearhop::Error> for Error {
    fn from(error: nearhop::Error) -> Self {
        Self::new(error)
    }
}

/// A file's text in quotes, short and on one line, for use in a message.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 40;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Names in quotes with commas between, cut short where a file has hundreds.
pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MOST).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
