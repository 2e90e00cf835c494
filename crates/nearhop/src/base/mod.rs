//! What every other part uses: errors, keys, metrics, settings and threads.

mod error;
mod form;
mod key;
mod limits;
mod mutex;
mod settings;
mod workers;

pub use error::{Error, Result};
pub(crate) use error::{require, verify};
pub use form::{Form, inversion, unit_scale};
pub use key::Key;
pub use limits::{MAX_DIM, MAX_EF, MAX_M, MAX_VALUE, MAX_VECTORS};
pub use mutex::lock;
pub use settings::{Design, Metric, Rule, Settings, Storage, validate_recall};
pub use workers::{Progress, Workers};
