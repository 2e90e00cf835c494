use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::term::{Kind, Kinds};
use crate::base::{Error, MAX_NAMES, Result, require};

/// The names that an error lists.
const LISTED_NAMES: usize = 30;

/// The names that attributes have ever had, each with the kinds of its values. Records refer to them by position.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schema(IndexMap<String, Kinds, hashbrown::DefaultHashBuilder>);

impl Schema {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The attribute's number and kinds.
    pub fn find(&self, name: &str) -> Option<(u32, Kinds)> {
        self.0.get_full(name).map(|(number, _, &kinds)| (number as u32, kinds))
    }

    /// The same, or an error that lists the names.
    pub fn require(&self, name: &str) -> Result<(u32, Kinds)> {
        self.find(name).ok_or_else(|| {
            let mut names: Vec<String> = self.0.keys().take(LISTED_NAMES).map(|name| format!("{name:?}")).collect();
            names.extend((self.len() > LISTED_NAMES).then(|| format!("and {} more", self.len() - LISTED_NAMES)));
            let choices = if self.is_empty() {
                "the index has none".into()
            } else {
                format!("the names are {}", names.join(", "))
            };
            Error::Invalid(format!("no row has had an attribute {name:?}; {choices}"))
        })
    }

    pub fn name(&self, number: u32) -> Option<&str> {
        self.0.get_index(number as usize).map(|(name, _)| name.as_str())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Kinds)> {
        self.0.iter().map(|(name, &kinds)| (name.as_str(), kinds))
    }

    /// Notes that an attribute has values of these kinds. Returns its number.
    pub fn note(&mut self, name: &str, kinds: Kinds) -> Result<u32> {
        if let Some((number, _, known)) = self.0.get_full_mut(name) {
            *known |= kinds;
            return Ok(number as u32);
        }
        require!(self.len() < MAX_NAMES, "an index takes at most {MAX_NAMES} attribute names");
        Ok(self.0.insert_full(name.to_owned(), kinds).0 as u32)
    }

    /// Whether [`Self::extend`] would change nothing.
    pub fn covers(&self, other: &Self) -> bool {
        other.iter().all(|(name, kinds)| kinds.is_subset(self.find(name).unwrap_or_default().1))
    }

    /// Notes the attributes that have had a value in `other`.
    pub fn extend(&mut self, other: &Self) -> Result<()> {
        other
            .iter()
            .filter(|(_, kinds)| !kinds.is_empty())
            .try_for_each(|(name, kinds)| self.note(name, kinds).map(drop))
    }

    /// Each name, with what its values have been.
    pub fn describe(&self) -> BTreeMap<String, Vec<&'static str>> {
        self.iter().map(|(name, kinds)| (name.to_owned(), Kind::describe(kinds))).collect()
    }
}
