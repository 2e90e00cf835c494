//! Where tables live: aligned rows on huge pages, mapped files, prefetching, and what survives a fork.
#![allow(unsafe_code)]

mod allocator;
mod fork;
mod heap;
mod line;
mod lock;
mod mapped;
mod node_set;
mod prefetch;
mod rows;

pub use allocator::CommandAllocator;
pub use fork::{PerProcess, Uninherited, delay_forks, generation};
pub use heap::return_free_pages;
pub use line::Line;
pub use lock::{ForkSafeLock, ReadGuard};
pub use mapped::{BLOCK, Mapped};
pub use node_set::NodeSet;
pub use prefetch::{Fetcher, prefetch};
pub use rows::Rows;
