//! Searches whose queries are stored vectors, for an index and for shards alike.

mod joinable;
mod pairs;
mod similar;

pub use joinable::{Distinct, Joinable};
pub use pairs::{Pairs, duplicates, pairs};
pub use similar::similar;
