//! Which keys a search may return.

mod clause;
mod comparison;
mod condition;
mod key_set;
mod kinds;
mod matches;
mod parse;
mod selection;

pub use condition::Condition;
pub use key_set::KeySet;
pub use kinds::{Filter, Outlook};
pub use selection::Selection;
