//! Replacing a file in one step.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::sync::{sync_file, sync_folder};
use super::temporary::{clear_abandoned, create_temporary};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Replaces the file at `path` with what `write` writes, in one step and durably. An error means that nothing changed.
///
/// The old file's owner and permissions are kept, and a symbolic link is followed.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    let path = follow_links(path)?;
    let folder = path.parent().unwrap_or(&path);
    clear_abandoned(folder);
    let mut temporary = create_temporary(folder, old.as_ref())?;
    write(temporary.as_file_mut())?;
    sync_file(temporary.as_file())?;
    // A folder that fails to sync does so here, while that can still be an error.
    sync_folder(folder)?;
    temporary.persist(&path).map_err(|failure| explain(failure.error))?;
    let _ = sync_folder(folder);
    Ok(())
}

/// The absolute path that `path` leads to, whether or not a file is there.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::new(ErrorKind::InvalidInput, "its symbolic links go round in a circle"))
}

fn explain(error: io::Error) -> io::Error {
    if error.kind() != ErrorKind::ResourceBusy {
        return error;
    }
    let advice = "this file is itself a mount, so it cannot be replaced safely; mount the folder that holds it instead";
    io::Error::new(error.kind(), advice)
}
