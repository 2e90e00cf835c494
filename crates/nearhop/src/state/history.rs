use serde::{Deserialize, Serialize};

use crate::store::KeyRules;

/// The counts behind every automatic choice. They are saved, so a loaded index goes on as the original would.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct History {
    pub key_rules: KeyRules,
    /// Rows ever added, and nodes ever removed.
    pub added: u64,
    pub removed: u64,
    /// The size that the codes were fitted for, and what `added` was to be once that size was reached.
    pub fitted_size: u64,
    pub fitted_at: u64,
    /// The rows added since then that the codes fit badly, beyond the share that they did from the start.
    #[serde(rename = "strangers")]
    pub misfits: u64,
    #[serde(rename = "stranger_share")]
    pub misfit_share: f32,
    /// Summed over all rows added: the squared norm of what storage lost, as a share of the row's, and in itself.
    pub relative_loss: f64,
    pub absolute_loss: f64,
}
