use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Replaces the file at `path` with what `write` writes, in one step and durably.
///
/// Whatever happens, `path` holds the whole old file or the whole new one. The old file's permissions are kept, and a
/// symbolic link is followed.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    let path = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = path.parent().unwrap_or(&path);
    // Created as any new file is, where a temporary one would be private.
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
    let mut draft = tempfile::Builder::new().prefix(".nearhop-").suffix(".tmp").make_in(folder, create)?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    write(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    // The rename is durable only once the folder is. Other systems cannot open a folder as a file.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
