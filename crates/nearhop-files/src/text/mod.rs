//! The text formats.
//!
//! CSV, TSV, rows of numbers and word vectors are all one [`table`]. From a [`sample`] of its [`records`], it finds the
//! [`header`] and the [`layout`] of the columns; then it reads each row of the [`body`] strictly by that layout.

mod body;
mod buffer;
mod header;
pub mod json;
mod json_values;
mod keys;
mod layout;
mod lookahead;
mod records;
mod sample;
pub mod table;
mod totals;
mod typing;

pub use keys::{parse_key, read_lines};
