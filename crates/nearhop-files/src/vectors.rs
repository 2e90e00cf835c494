use std::path::{Path, PathBuf};

use nearhop::{AttributeTable, Key, Value};

use crate::error::quoted;
use crate::{Error, Place, Result};

/// Consecutive rows of a file: one batch, or all of them.
#[derive(Clone, Debug)]
pub struct Vectors {
    pub dim: usize,
    /// Row after row.
    pub values: Vec<f32>,
    /// One per row, if the file has keys.
    pub keys: Option<Vec<Key>>,
    /// A row for each, if any attribute was asked for.
    pub attributes: Option<AttributeTable>,
    /// How many of the file's vectors come before these.
    pub first_row: u64,
    /// What was passed over among these rows, in sentences for the user.
    pub notes: Vec<String>,
    /// Each row's line, in a text file.
    pub(crate) lines: Vec<u64>,
    path: PathBuf,
}

impl Vectors {
    pub(crate) fn new(path: &Path, dim: usize, first_row: u64) -> Self {
        let path = path.to_owned();
        Self {
            dim,
            values: Vec::new(),
            keys: None,
            attributes: None,
            first_row,
            notes: Vec::new(),
            lines: Vec::new(),
            path,
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Where in the file the given one of these rows stands.
    pub fn place(&self, row: usize) -> Place {
        self.lines.get(row).map_or(Place::Row(self.first_row + row as u64), |&line| Place::Line(line))
    }

    /// Restates an index's complaint about these rows in the file's terms.
    pub fn explain(&self, error: nearhop::Error) -> Error {
        let error = match error {
            nearhop::Error::Row { row, problem } => {
                let key = self.keys.as_ref().and_then(|keys| keys.get(row));
                let key = key.map(|key| format!(" with the key {}", quoted(&key.to_string()))).unwrap_or_default();
                Error::new(format!("the vector{key} {problem}")).at(self.place(row))
            }
            other => other.into(),
        };
        error.in_file(&self.path)
    }

    /// Gives the next row the values that were read for these names.
    pub(crate) fn push_attributes<'a>(&mut self, cells: impl Iterator<Item = (&'a str, Result<Value>)>) -> Result<()> {
        let Some(table) = &mut self.attributes else { return Ok(()) };
        let named = |(name, value): (&'a str, Result<Value>)| match value {
            Ok(value) => Ok((name, value)),
            Err(error) => Err(Error::new(format!("in {}, {error}", quoted(name)))),
        };
        table.push(cells.map(named).collect::<Result<Vec<_>>>()?).map_err(|error| match error {
            nearhop::Error::Row { problem, .. } => Error::new(format!("the row {problem}")),
            other => other.into(),
        })
    }

    pub(crate) fn keys_mut(&mut self) -> &mut Vec<Key> {
        self.keys.get_or_insert_default()
    }
}
