//! The temporary files that saves write, and clearing those of saves that were killed.

use std::fs::{self, File, Metadata, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::sync::unless_refused;

const PREFIX: &str = ".nearhop-";
const SUFFIX: &str = ".tmp";
/// A file that no lock vouches for is taken as abandoned once nothing has written to it for this long.
const IDLE: Duration = Duration::from_secs(3600);
/// A save looks at this many of a folder's entries, half of all saves at twice as many, and so on. So saves stay quick
/// in a huge folder, and still come to every entry.
const LISTED: usize = 4096;

/// A new file in `folder` that is locked while it is open, with the owner and permissions of an `old` one.
pub fn create_temporary(folder: &Path, old: Option<&Metadata>) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true);
    #[cfg(unix)]
    if let Some(old) = old {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
        options.mode(old.mode());
    }
    let temporary =
        tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).make_in(folder, |path| options.open(path))?;
    // Another save may hold the lock for a moment, to see whether it is held.
    unless_refused(temporary.as_file().lock())?;
    old.map_or(Ok(()), |old| unless_refused(copy_access(old, temporary.as_file())))?;
    Ok(temporary)
}

/// A second name in `folder` for the file at `path`.
pub fn link_temporary(folder: &Path, path: &Path) -> io::Result<NamedTempFile<()>> {
    tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).make_in(folder, |link| fs::hard_link(path, link))
}

#[cfg(unix)]
fn copy_access(old: &Metadata, file: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    const GROUP: u32 = 0o070;

    // Only root can give a file away, but any member of a group can give it that group.
    let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    // Another group gets no more than everyone had.
    let withheld = if file.metadata()?.gid() == old.gid() { 0 } else { GROUP & !(old.mode() << 3) };
    file.set_permissions(fs::Permissions::from_mode(old.mode() & !withheld))
}

#[cfg(not(unix))]
fn copy_access(old: &Metadata, file: &File) -> io::Result<()> {
    file.set_permissions(old.permissions())
}

/// What it cannot list or delete is left for a later save.
pub fn clear_abandoned(folder: &Path) {
    let doublings = RandomState::new().hash_one(()).trailing_zeros().min(u32::BITS);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(LISTED << doublings) {
        let is_ours = entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
        if is_ours && entry.file_type().is_ok_and(|kind| kind.is_file()) && is_abandoned(&entry.path()).unwrap_or(false)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_abandoned(path: &Path) -> io::Result<bool> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let is_idle = metadata.modified()?.elapsed().is_ok_and(|idle| idle > IDLE);
    Ok(match file.try_lock_shared() {
        // A save locks its file before it writes to it.
        Ok(()) => metadata.len() > 0 || is_idle,
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(_)) => is_idle,
    })
}
