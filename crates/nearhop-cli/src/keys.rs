//! Keys as users write them, in the kind that an index holds.

use std::path::Path;

use anyhow::{Context, Result};
use nearhop::internal::Searchable;
use nearhop::{Key, KeyType};
use nearhop_files::{parse_key, read_lines};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyKind {
    Integer,
    Text,
    /// Nothing was ever added.
    Undecided,
}

impl KeyKind {
    pub(crate) fn of(index: &dyn Searchable) -> Self {
        match index.key_type() {
            Some(KeyType::Unsigned | KeyType::Signed) => Self::Integer,
            Some(KeyType::Text) => Self::Text,
            None => Self::Undecided,
        }
    }

    pub(crate) fn parse(self, text: &str) -> Result<Key> {
        match self {
            Self::Integer => {
                parse_key(text.trim()).with_context(|| format!("the index has integer keys, and {text:?} is not one"))
            }
            Self::Text | Self::Undecided => Ok(text.into()),
        }
    }

    /// Reads a file with a key on each line.
    pub(crate) fn read(self, path: &Path) -> Result<Vec<Key>> {
        let lines = read_lines(path)?;
        let filled = (1u64..).zip(&lines).filter(|(_, text)| !text.trim().is_empty());
        filled
            .map(|(line, text)| self.parse(text).with_context(|| format!("{}, line {line}", path.display())))
            .collect()
    }

    /// A file whose keys all happen to be numerals can still be added to an index of text keys.
    pub(crate) fn adapt(self, keys: &mut [Key]) {
        for key in keys.iter_mut().filter(|key| self == Self::Text && key.as_text().is_none()) {
            *key = key.to_string().into();
        }
    }
}
