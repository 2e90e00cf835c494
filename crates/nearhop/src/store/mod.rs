//! What users put in: vectors and their keys, by node.

mod copies;
mod format;
mod keys;
mod vectors;

pub use copies::Copies;
pub use format::Format;
pub use keys::{KeyRules, Keys};
pub use vectors::Vectors;
