//! Replacing a file in one step.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::faults::{self, Step};
use super::sync::{sync_file, sync_folder};
use super::temporary::{clear_abandoned, create_temporary, link_temporary};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Replaces the file at `path` with what `write` writes, in one step and durably. An error means that nothing changed.
///
/// The old file's owner and permissions are kept, and a symbolic link is followed.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut replacement = Replacement::new(path)?;
    write(replacement.file())?;
    replacement.install()
}

/// The steps of [`replace_file`]: a temporary file that is deleted unless it is installed.
pub struct Replacement {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl Replacement {
    pub fn new(path: &Path) -> io::Result<Self> {
        Self::like(path, path)
    }

    /// With the owner and permissions of the file at `model`.
    pub fn like(model: &Path, path: &Path) -> io::Result<Self> {
        let old = regular_file(model)?;
        let path = follow_links(path)?;
        let folder = path.parent().unwrap_or(&path);
        clear_abandoned(folder);
        faults::before(Step::Change)?;
        Ok(Self { temporary: create_temporary(folder, old.as_ref())?, path })
    }

    pub fn file(&mut self) -> &mut File {
        self.temporary.as_file_mut()
    }

    pub fn install(mut self) -> io::Result<()> {
        let path = &self.path;
        let folder = path.parent().unwrap_or(path);
        sync_file(self.temporary.as_file())?;
        // A folder that fails to sync mostly does so here. This also puts earlier renames before this one.
        sync_folder(folder)?;
        let old = link_temporary(folder, path);
        faults::before(Step::Change)?;
        fs::rename(self.temporary.path(), path).map_err(explain)?;
        self.temporary.disable_cleanup(true);
        sync_folder(folder).inspect_err(|_| {
            // Where even this fails, the new file stays.
            let _ = match &old {
                Ok(old) => fs::rename(old.path(), path),
                Err(error) if error.kind() == ErrorKind::NotFound => fs::remove_file(path),
                Err(_) => Ok(()),
            };
        })
    }
}

/// None if there is nothing at `path`.
pub fn regular_file(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")),
        found => Ok(found.ok()),
    }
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

/// The same with every link among its folders followed too, so that one file has one such path.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let path = follow_links(path)?;
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => Ok(folder.canonicalize()?.join(name)),
        None => Ok(path),
    }
}

fn explain(error: io::Error) -> io::Error {
    if error.kind() != ErrorKind::ResourceBusy {
        return error;
    }
    let advice = "this file is itself a mount, so it cannot be replaced safely; mount the folder that holds it instead";
    io::Error::new(error.kind(), advice)
}
