use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The name of a vector. An index holds keys of one kind, decided by its first `add`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Key {
    /// Any unsigned 64-bit integer; no value is reserved.
    Int(u64),
    /// Any string.
    Text(Arc<str>),
}

impl Key {
    /// The integer, if this is an integer key.
    pub fn as_int(&self) -> Option<u64> {
        match self {
            Key::Int(key) => Some(*key),
            Key::Text(_) => None,
        }
    }

    /// The string, if this is a string key.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Key::Int(_) => None,
            Key::Text(key) => Some(key),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Key::Int(key) => key.fmt(formatter),
            Key::Text(key) => key.fmt(formatter),
        }
    }
}

impl From<u64> for Key {
    fn from(key: u64) -> Self {
        Key::Int(key)
    }
}

impl From<&str> for Key {
    fn from(key: &str) -> Self {
        Key::Text(key.into())
    }
}

impl From<String> for Key {
    fn from(key: String) -> Self {
        Key::Text(key.into())
    }
}
