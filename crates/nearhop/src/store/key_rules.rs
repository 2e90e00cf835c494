use serde::{Deserialize, Serialize};

use crate::base::{Error, Key, KeyType, Result, require, require_memory};

/// What an index remembers of the keys that it has been given, even after they are removed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct KeyRules {
    /// Whether keys are strings; undecided before the first.
    pub text: Option<bool>,
    pub largest: Option<u64>,
    /// Whether any was negative.
    pub signed: bool,
}

impl KeyRules {
    pub fn key_type(&self) -> Option<KeyType> {
        let integers = if self.signed { KeyType::Signed } else { KeyType::Unsigned };
        self.text.map(|text| if text { KeyType::Text } else { integers })
    }

    /// Fails unless `keys` can be added: they are of the index's kind, and one integer type holds them and its own.
    pub fn check_new<'a>(mut self, keys: impl IntoIterator<Item = &'a Key>) -> Result<()> {
        for key in keys {
            self.check_kind([key])?;
            self.note(key);
            self.check_range()?;
        }
        Ok(())
    }

    fn check_range(&self) -> Result<()> {
        let largest = self.largest.unwrap_or(0);
        require!(
            !self.signed || i64::try_from(largest).is_ok(),
            "one index cannot have both negative keys and keys from 2^63, such as {largest}"
        );
        Ok(())
    }

    /// The rules of an index that has had the keys of both.
    pub fn joined(self, other: Self) -> Result<Self> {
        if self.text.zip(other.text).is_some_and(|(own, others)| own != others) {
            return Err(Error::KeyKind("the keys must be all integers or all strings".into()));
        }
        let both = Self {
            text: self.text.or(other.text),
            largest: self.largest.max(other.largest),
            signed: self.signed || other.signed,
        };
        both.check_range().map(|()| both)
    }

    /// Fails unless `keys` are all of the index's kind, or of one kind if it has none yet.
    pub fn check_kind<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Result<()> {
        let mut text = self.text;
        for key in keys {
            let is_text = key.as_text().is_some();
            if *text.get_or_insert(is_text) != is_text {
                let (given, held) = if is_text { ("a string", "integers") } else { ("an integer", "strings") };
                return Err(Error::KeyKind(format!("the key {key} is {given}, but this index's keys are {held}")));
            }
        }
        Ok(())
    }

    /// Integers that follow the largest key so far.
    pub fn automatic(&self, count: usize) -> Result<Vec<Key>> {
        if self.text == Some(true) && count > 0 {
            return Err(Error::KeyKind("this index's keys are strings, so each vector needs a key".into()));
        }
        require_memory(count * size_of::<Key>())?;
        let start = self.largest.map_or(0, |largest| u128::from(largest) + 1);
        let fits = start + count as u128 <= 1 << (u64::BITS - u32::from(self.signed));
        require!(fits, "no integer is left above the largest key, so each vector needs a key");
        Ok((0..count as u64).map(|step| Key::Int(start as u64 + step)).collect())
    }

    pub fn note(&mut self, key: &Key) {
        self.text = Some(key.as_text().is_some());
        self.largest = self.largest.max(key.as_int());
        self.signed |= matches!(key, Key::Negative(_));
    }
}
