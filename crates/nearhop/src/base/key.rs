use std::fmt;
use std::sync::Arc;

use serde::de::{Error as _, Unexpected};
use serde::{Deserialize, Deserializer, Serialize};

/// The name of a vector. An index holds either integers or strings, as its first `add` decides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Key {
    /// An integer below zero, from [`Key::signed`]. One index cannot have both these and keys from 2⁶³.
    #[non_exhaustive]
    Negative(#[serde(deserialize_with = "negative")] i64),
    /// Any unsigned 64-bit integer; no value is reserved.
    Int(u64),
    /// Any string.
    Text(Arc<str>),
}

fn negative<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    let number = i64::deserialize(deserializer)?;
    if number < 0 { Ok(number) } else { Err(D::Error::invalid_value(Unexpected::Signed(number), &"a negative key")) }
}

/// The type that holds every key of an index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyType {
    /// `u64`.
    #[default]
    Unsigned,
    /// `i64`, once any key has been negative.
    Signed,
    /// Strings.
    Text,
}

impl Key {
    /// The key for an integer that may be negative, such as a hash.
    pub fn signed(number: i64) -> Self {
        u64::try_from(number).map_or(Key::Negative(number), Key::Int)
    }

    /// The integer, if this is an integer key from 0 up.
    pub fn as_int(&self) -> Option<u64> {
        if let Key::Int(key) = self { Some(*key) } else { None }
    }

    /// The integer, if this is an integer key below 2⁶³.
    pub fn as_signed(&self) -> Option<i64> {
        if let Key::Negative(key) = self { Some(*key) } else { self.as_int()?.try_into().ok() }
    }

    /// The string, if this is a string key.
    pub fn as_text(&self) -> Option<&str> {
        if let Key::Text(key) = self { Some(key) } else { None }
    }

    /// An integer key's 64 bits, in two's complement if it is negative.
    pub(crate) fn bits(&self) -> Option<u64> {
        self.as_int().or_else(|| self.as_signed().map(i64::cast_unsigned))
    }

    /// The inverse of [`Self::bits`].
    pub(crate) fn from_bits(bits: u64, is_signed: bool) -> Self {
        if is_signed { Key::signed(bits.cast_signed()) } else { Key::Int(bits) }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Key::Negative(key) => key.fmt(formatter),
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
