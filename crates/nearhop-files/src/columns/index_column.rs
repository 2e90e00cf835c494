//! Whether a data frame's index holds keys. Only all of its rows can tell.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use nearhop::Key;

use crate::error::quoted;

#[derive(Default)]
pub struct IndexCheck {
    hashes: Vec<u64>,
    differs_from_row_numbers: bool,
    has_gaps: bool,
}

impl IndexCheck {
    /// Takes the next row's label, if it has one that could be a key.
    pub fn see(&mut self, label: Option<&Key>) {
        self.has_gaps |= label.is_none();
        self.differs_from_row_numbers |= label.and_then(Key::as_int) != Some(self.hashes.len() as u64);
        self.hashes.push(BuildHasherDefault::<DefaultHasher>::default().hash_one(label));
    }

    /// Row numbers are no keys, so that a second file follows the first. Repeats, as after a `concat`, would lose rows.
    pub fn holds_keys(mut self, name: &str, notes: &mut Vec<String>) -> bool {
        self.hashes.sort_unstable();
        if self.has_gaps || self.hashes.array_windows().any(|[left, right]| left == right) {
            let fault = if self.has_gaps { "lacks" } else { "repeats" };
            notes.push(format!("the rows are numbered, because the index {} {fault} a value", quoted(name)));
            return false;
        }
        self.differs_from_row_numbers
    }
}
