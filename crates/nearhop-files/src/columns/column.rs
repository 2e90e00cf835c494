//! What a table's first rows show of its columns.

use crate::cell::Look;

/// The rows that a table's columns are judged by.
pub const SAMPLE_ROWS: usize = 50;

/// What most of a column's cells hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Nothing,
    Numbers,
    Lists,
    Text,
    Other,
}

/// A column, or a member of one that holds objects.
pub struct Column {
    /// The names that lead to it.
    pub path: Vec<String>,
    /// Those with dots between.
    pub name: String,
    /// Whether the file gives that name.
    pub is_named: bool,
    pub holds: Holds,
    looks: Vec<Look>,
}

impl Column {
    pub fn new(path: Vec<String>, looks: Vec<Look>) -> Self {
        let count = |fits: fn(Look) -> bool| looks.iter().filter(|&&look| fits(look)).count();
        let holds = match count(|look| look != Look::Empty) {
            0 => Holds::Nothing,
            filled if 2 * count(Look::is_list) >= filled => Holds::Lists,
            filled if 2 * count(Look::is_number) >= filled => Holds::Numbers,
            filled if 2 * count(|look| look == Look::Other) >= filled => Holds::Other,
            _ => Holds::Text,
        };
        Self { name: path.join("."), path, is_named: true, holds, looks }
    }

    /// The length of its first list.
    pub fn list_length(&self) -> usize {
        self.looks.iter().find(|look| look.is_list()).map_or(0, |look| look.count())
    }

    pub fn has_fractions(&self) -> bool {
        self.looks.iter().any(|look| look.has_fractions())
    }

    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        self.looks.iter().filter_map(|look| look.number())
    }

    /// The size of the number that is farthest from zero.
    pub fn largest(&self) -> f64 {
        self.numbers().map(f64::abs).fold(0.0, f64::max)
    }

    /// However they are written.
    pub fn has_only_whole_numbers(&self) -> bool {
        self.numbers().filter(|number| number.fract() == 0.0).count() == self.looks.len()
    }

    /// Whether its cells are of a kind that keys are.
    pub fn could_be_keys(&self) -> bool {
        self.holds == Holds::Text || self.holds == Holds::Numbers && !self.has_fractions()
    }
}

impl AsRef<str> for Column {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

pub struct Columns {
    pub all: Vec<Column>,
    /// The one that labels the rows, as a data frame's index does.
    pub index: Option<usize>,
    pub has_header: bool,
    /// Whether the format has lists of its own, and so seldom a column per dimension.
    pub is_typed: bool,
}
