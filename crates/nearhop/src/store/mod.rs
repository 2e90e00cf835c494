//! What users put in: vectors and their keys, by node.

mod copies;
mod format;
mod key_rules;
mod keys;
mod vectors;

pub use copies::Copies;
pub use format::Format;
pub use key_rules::KeyRules;
pub use keys::{KeyTable, Keys};
pub use vectors::Vectors;
