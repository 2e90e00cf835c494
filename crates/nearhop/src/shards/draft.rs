//! Replacing a folder's index in one step.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::manifest::{Manifest, Shard};
use super::plan::{BuiltShard, ShardPlan};
use crate::base::{Result, require};
use crate::disk::{FileLock, sync_folder};

const LOCK: &str = ".nearhop-lock";
const WORKSPACE: &str = ".nearhop-draft";

/// The sole right to build into a folder. Until [`commit`](Self::commit), readers see what was there before.
///
/// Dropping it removes the unfinished work. So does the next build, if this process is killed.
#[derive(Debug)]
pub struct ShardDraft {
    folder: PathBuf,
    created: bool,
    lock: Option<FileLock>,
}

impl ShardDraft {
    /// Takes a folder that is new, is empty or holds a sharded index.
    pub fn begin(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let created = !folder.exists();
        if created {
            fs::create_dir(&folder)?;
        }
        require!(folder.is_dir(), "shards need a folder, and this is a file");
        // Another program's folder may have a manifest too.
        let names = names(&folder)?;
        let ours = names.iter().any(|name| Shard::is_file_name(name))
            || names.iter().all(|name| name.starts_with('.'))
            || Manifest::read(&folder).is_ok();
        require!(ours, "this folder holds other files, and no sharded index");

        let busy = &mut || Err(io::Error::new(io::ErrorKind::ResourceBusy, "another build is writing here").into());
        let draft = Self { lock: Some(FileLock::acquire(&folder.join(LOCK), busy)?), folder, created };
        if draft.workspace().exists() {
            fs::remove_dir_all(draft.workspace())?;
        }
        fs::create_dir(draft.workspace())?;
        Ok(draft)
    }

    /// Where shards are built.
    pub fn workspace(&self) -> PathBuf {
        self.folder.join(WORKSPACE)
    }

    /// Moves the shards into the folder, writes the manifest, and then deletes the shards of any earlier build.
    pub fn commit(mut self, plan: &ShardPlan, built: &[BuiltShard]) -> Result<Manifest> {
        let manifest = plan.manifest(built)?;
        for shard in &manifest.shards {
            let name = shard.file_name();
            fs::rename(self.workspace().join(&name), self.folder.join(&name))
                .map_err(|error| shard.name_in(error.into()))?;
        }
        // The shards' names must be durable before the manifest that needs them is.
        sync_folder(&self.folder)?;
        manifest.write(&self.folder)?;
        self.created = false;

        let current: HashSet<String> = manifest.shards.iter().map(Shard::file_name).collect();
        for name in names(&self.folder).unwrap_or_default() {
            if Shard::is_file_name(&name) && !current.contains(&name) {
                // The build has succeeded, and the next one tries again.
                let _ = fs::remove_file(self.folder.join(name));
            }
        }
        Ok(manifest)
    }
}

impl Drop for ShardDraft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.workspace());
        // Its file must go before the folder can.
        self.lock = None;
        if self.created {
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

fn names(folder: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
