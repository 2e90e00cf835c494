//! Working out changes. Each function reads a `State` beside the searches and returns a `Change`, and none alters it.

mod attributes;
mod candidates;
mod incoming;
mod order;
mod refit;
mod remove;
mod request;
mod room;
mod round;
mod wave;

pub use attributes::{addresses, collect_garbage, declare, records, updated};
pub use incoming::Incoming;
pub use refit::{refit, widen_codes};
pub use remove::{compact, is_sparse, remove, repair};
pub use request::{check_attributes, check_keys, check_rows, latest_rows};
pub use room::{convert_vectors, format_for, hash_stored, make_room};
pub use round::{link, stage};
pub use wave::{Round, Wave, wave_size};
