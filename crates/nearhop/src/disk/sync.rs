//! Making writes durable, as far as the file system can.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Takes a call that the mount does not offer as done. One that it tried and failed at is still an error.
pub fn unless_refused(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if is_refusal(&error) { Ok(()) } else { Err(error) })
}

fn is_refusal(error: &io::Error) -> bool {
    #[cfg(unix)]
    if [libc::ENOTSUP, libc::ENOTTY, libc::ENOLCK, libc::EBADF].map(Some).contains(&error.raw_os_error()) {
        return true;
    }
    matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput | ErrorKind::PermissionDenied)
}

pub fn sync_file(file: &File) -> io::Result<()> {
    let outcome = file.sync_all();
    // On macOS that is a full sync, which network mounts refuse where a plain one works.
    #[cfg(unix)]
    let outcome = outcome.or_else(|error| if is_refusal(&error) { Ok(rustix::fs::fsync(file)?) } else { Err(error) });
    unless_refused(outcome)
}

/// Makes the names in a folder durable. Only Unix can open a folder for that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { unless_refused(File::open(folder).and_then(|folder| sync_file(&folder))) } else { Ok(()) }
}
