//! What every other part uses: errors, keys, metrics, settings and threads.

mod allocate;
mod buckets;
mod error;
mod form;
mod key;
mod limits;
mod mutex;
mod settings;
#[cfg(test)]
mod testing;
mod timeline;
mod workers;

pub use allocate::{affordable, is_in_trial, require_memory, require_text_key, reserve, reserve_map, table_bytes};
pub use buckets::Buckets;
pub use error::{Error, Result};
pub(crate) use error::{require, verify};
pub use form::{Form, inversion, unit_scale};
pub use key::{Key, KeyType};
pub use limits::*;
pub use mutex::lock;
pub use settings::{Design, Metric, Rule, Settings, Storage, validate_recall};
#[cfg(test)]
pub use testing::seeded;
pub use timeline::{Phase, record_phases};
pub use workers::{Progress, Workers};
