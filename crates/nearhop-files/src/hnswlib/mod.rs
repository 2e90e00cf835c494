//! hnswlib's saved index, in both directions.
//!
//! The file is a header, a record per slot (layer 0's links, the vector and the label), then each slot's upper layers.
//! A list of links is a 16-bit count, a byte of flags, a spare byte, and a fixed number of 32-bit places.

mod header;
mod read;
mod write;

pub(crate) use self::header::recognises;
pub(crate) use self::read::open;
pub use self::read::{Saved, read};
pub use self::write::Export;
