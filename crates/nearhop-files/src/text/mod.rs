//! The text formats.
//!
//! CSV, TSV, rows of numbers and word vectors are all one [`table`]. From a sample of its [`records`], it finds the
//! [`header`] and the [`layout`] of the columns; then it reads each [`cell`] strictly by that layout.

mod cell;
mod file;
mod header;
pub mod jsonl;
mod layout;
mod records;
pub mod table;
mod typing;

pub use file::{parse_key, read_lines};
