//! What keeps a `save` from wiping out the commits that others have made since the index was loaded.

use std::path::{Path, PathBuf};

use arc_swap::ArcSwap;

use crate::base::{Result, require};
use crate::disk::{Position, real_path};

const MOST_FILES: usize = 64;

/// The files that an index was loaded from or saved to, each with its last commit at that time.
#[derive(Default)]
pub struct Origins(ArcSwap<Vec<(PathBuf, Option<u64>)>>);

impl Origins {
    pub fn note(&self, path: &Path, commit: Option<u64>) {
        let Ok(path) = real_path(path) else { return };
        self.0.rcu(|files| {
            let mut files = Vec::clone(files);
            match files.iter().position(|(known, _)| *known == path) {
                Some(at) => files[at].1 = commit,
                None => files.push((path.clone(), commit)),
            }
            // The first stays, since the later ones are likelier to be backups.
            if files.len() > MOST_FILES {
                files.remove(1);
            }
            files
        });
    }

    /// Fails if the file is one of them, and has had a commit since. The caller holds its lock.
    pub fn check(&self, path: &Path) -> Result<()> {
        let path = real_path(path)?;
        let Some(&(_, known)) = self.0.load().iter().find(|(known, _)| *known == path) else { return Ok(()) };
        // A file that cannot be read has no commit left to lose.
        let Ok(mut position) = Position::open(&path) else { return Ok(()) };
        let is_unchanged = position.read_commits(false, |_| Ok(())).is_err()
            || position.last_commit().is_none_or(|last| Some(last) == known);
        require!(
            is_unchanged,
            "{} has been changed since this index was loaded or saved, and saving would lose those changes; \
            open it to share it with other writers, or save to another path",
            path.display()
        );
        Ok(())
    }
}
