//! Bringing a commit to the disk, and folding the log into the file.

use std::sync::atomic::Ordering::Relaxed;

use super::backing::Backing;
use super::handle::Index;
use super::writer::Writer;
use crate::base::{Result, Workers};
use crate::disk::{Position, Spill, clear_abandoned, new_id, remove_log};
use crate::graph::{Extent, Numbering};

/// A checkpoint that failed, as on a nearly full disk, is tried again once the log has grown by one part in this many.
const RETRY_PARTS: u64 = 4;

impl Index {
    /// Folds the log of an index that was [opened](Self::open) into its file, and does nothing to any other.
    ///
    /// This also happens by itself as the log grows. Afterwards the file stands alone, and nothing that was removed is
    /// left on disk. Searches go on meanwhile.
    pub fn checkpoint(&self) -> Result<()> {
        self.refuse_in_transaction("checkpoint")?;
        let Some(backing) = &self.backing else { return Ok(()) };
        self.write(Workers::new(None)?, |writer| {
            // A writer that was killed may have left copies of rows in either.
            backing.path.parent().inspect(|folder| clear_abandoned(folder));
            if backing.position()?.log_bytes() > 0 {
                return writer.checkpoint(backing);
            }
            remove_log(&backing.path);
            Ok(())
        })
    }
}

impl Writer<'_, '_, '_> {
    /// Makes the changes so far durable.
    pub fn persist(&mut self) -> Result<()> {
        let Some(backing) = &self.commit.index.backing else { return Ok(()) };
        let has_changes = backing.is_ahead();
        if !self.commit.log(backing)? {
            return self.checkpoint(backing);
        }
        let log_bytes = backing.position()?.log_bytes();
        let is_due = has_changes && log_bytes > backing.most_log_bytes()?.max(backing.retry_bytes.load(Relaxed));
        // The commit is safe in the log, so its call has succeeded.
        if is_due && self.checkpoint(backing).is_err() {
            backing.retry_bytes.store(log_bytes + log_bytes / RETRY_PARTS, Relaxed);
        }
        Ok(())
    }

    /// Nodes keep their numbers, so a reader that has followed the log goes on without loading the new file.
    fn checkpoint(&mut self, backing: &Backing) -> Result<()> {
        self.sweep(Extent::Clean)?;
        let last_commit = if self.commit.log(backing)? { backing.position()?.last_commit() } else { Some(new_id()?) };
        let spill = self.commit.spill.take().unwrap_or_else(|| Spill::new(&backing.path));
        let state = self.state();
        spill.install(&state, &Numbering::unchanged(&state.graph)?, last_commit)?;
        drop(state);
        self.commit.start_afresh();
        remove_log(&backing.path);
        backing.retry_bytes.store(0, Relaxed);

        // It is durable now. If the rest fails, the next call loads it.
        backing.leave_position();
        if let Ok(position) = Position::open(&backing.path)
            && self.commit.index.remap(backing, &position, &self.commit.lock.permit).is_ok()
        {
            backing.arrive_at(position);
        }
        Ok(())
    }
}
