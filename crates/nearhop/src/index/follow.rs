//! Taking in what other processes have committed.

use super::backing::{Backing, drop_aside};
use super::callers::{NestedWrite, is_inside};
use super::handle::Index;
use super::permit::Permit;
use crate::base::{Result, Settings, require};
use crate::disk::{Position, replay};
use crate::state::Change;

impl Index {
    /// Takes in all that has been committed to an index that was [opened](Self::open), and does nothing to any other.
    ///
    /// Every call does this by itself. Those that return no `Result`, such as [`len`](Self::len), leave an error
    /// unreported and answer from what they had.
    #[inline]
    pub fn refresh(&self) -> Result<()> {
        self.backing.as_ref().map_or(Ok(()), |backing| self.refresh_from(backing))
    }

    fn refresh_from(&self, backing: &Backing) -> Result<()> {
        // A callback sees what its own call sees, since a change would wait for that call.
        if is_inside(self.shared.id) || backing.is_current()? {
            return Ok(());
        }
        let Ok(_nested) = NestedWrite::begin(self.shared.id) else { return Ok(()) };
        self.shared.permits().for_follower().map_or(Ok(()), |permit| self.catch_up(backing, &permit))
    }

    pub(super) fn catch_up(&self, backing: &Backing, permit: &Permit) -> Result<()> {
        if backing.is_current()? {
            return Ok(());
        }
        let may_follow = !backing.is_ahead();
        backing.leave_position();
        // Whatever keeps it from following, loading either overcomes or reports.
        let followed = may_follow.then(|| self.follow(backing, permit).ok()).flatten().flatten();
        backing.arrive_at(followed.map_or_else(|| self.reload(backing, permit), Ok)?);
        Ok(())
    }

    /// Applies the later commits. None if they are no longer all in a log.
    fn follow(&self, backing: &Backing, permit: &Permit) -> Result<Option<Position>> {
        let mut position = backing.position()?;
        if position.has_diverged()? {
            return Ok(None);
        }
        // In this order, the old log is known to be complete when it is read.
        let later = position.has_file_changed()?.then(|| Position::open(&backing.path)).transpose()?;
        self.apply_commits(&mut position, permit)?;
        let Some(later) = later else { return Ok(Some(position)) };
        let mut position = match position.restamped(&later) {
            Some(touched) => touched,
            None if later.revision != position.revision => return Ok(None),
            None if later.has_file_of(&position) => later,
            None => self.remap(backing, &later, permit).map(|()| later)?,
        };
        self.apply_commits(&mut position, permit).map(|()| Some(position))
    }

    fn apply_commits(&self, position: &mut Position, permit: &Permit) -> Result<()> {
        position.read_commits(false, |entries| {
            let is_calibrated = self.shared.write(permit, |state| replay(state, entries))?;
            if is_calibrated {
                self.auditor.forget();
            }
            Ok(())
        })
    }

    /// Moves a mapped index to a `checkpoint` of its very state, which frees its recent rows and the old file.
    pub(super) fn remap(&self, backing: &Backing, checkpoint: &Position, permit: &Permit) -> Result<()> {
        if !backing.options.mmap {
            return Ok(());
        }
        let change = checkpoint.remap(&self.shared.read())?;
        self.swap_in(change, checkpoint, permit)
    }

    fn reload(&self, backing: &Backing, permit: &Permit) -> Result<Position> {
        let mut position = Position::open(&backing.path)?;
        let state = position.load(backing.options.mmap)?;
        let Settings { dim, metric, recall, .. } = state.settings;
        require!(
            (dim, metric, recall) == (self.dim, self.metric, self.recall),
            "{} has been replaced by an index of another dimension, metric or recall; open it again",
            backing.path.display()
        );
        self.swap_in(Change::Replace(Box::new(state)), &position, permit)?;
        self.auditor.forget();
        Ok(position)
    }

    fn swap_in(&self, mut change: Change<'static>, source: &Position, permit: &Permit) -> Result<()> {
        self.shared.write(permit, |state| state.apply(&mut change))?;
        drop_aside(source.file_bytes(), change);
        Ok(())
    }
}
