//! Which keys a search may return.

mod key_set;
mod kinds;
mod selection;

pub use key_set::KeySet;
pub use kinds::Filter;
pub use selection::Selection;
