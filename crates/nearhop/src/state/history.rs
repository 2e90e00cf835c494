use crate::store::KeyRules;

/// The counts behind every automatic choice. They are saved, so a loaded index goes on as the original would.
#[derive(Clone, Copy, Default)]
pub struct History {
    pub key_rules: KeyRules,
    /// Rows ever added, and nodes ever removed.
    pub added: u64,
    pub removed: u64,
    pub fit: Fit,
    /// Summed over all rows added: the squared norm of what storage lost, as a share of the row's, and in itself.
    pub relative_loss: f64,
    pub absolute_loss: f64,
}

/// When the codes were last fitted, and how well they have served since.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    /// The size that they were fitted for, and what [`History::added`] was to be once that size was reached.
    pub size: u64,
    pub added: u64,
    /// The share of that data which they fit badly, and how many of the rows added since then they do.
    pub misfit_share: f32,
    pub misfits: u64,
}
