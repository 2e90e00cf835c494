//! Memory laid out for the cache: aligned rows on huge pages, mapped files, and prefetching.
#![allow(unsafe_code)]

mod line;
mod mapped;
mod node_set;
mod prefetch;
mod rows;

pub use line::Line;
pub use mapped::{BLOCK, Mapped};
pub use node_set::NodeSet;
pub use prefetch::{Fetcher, prefetch};
pub use rows::Rows;
