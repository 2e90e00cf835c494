//! What users put in: vectors and their keys, by node.

mod address;
mod copies;
mod format;
mod key_column;
mod key_rules;
mod keys;
mod row_set;
mod vectors;

pub use address::{Address, TIERS, Tier};
pub use copies::Copies;
pub use format::Format;
pub use key_rules::KeyRules;
pub use keys::{KeyEdit, KeyTable, Keys};
pub use row_set::RowSet;
pub use vectors::Vectors;
