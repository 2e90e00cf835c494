//! Making writes durable, as far as the file system can.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::faults::{self, Step};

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
    faults::before(Step::Sync(file))?;
    unless_refused(or_plain_sync(file.sync_all(), file))
}

/// The same for its bytes and length alone, which is quicker.
pub fn sync_data(file: &File) -> io::Result<()> {
    faults::before(Step::Sync(file))?;
    unless_refused(or_plain_sync(file.sync_data(), file))
}

/// Makes the names in a folder durable. Only Unix can open a folder for that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    faults::before(Step::SyncFolder)?;
    let sync = |folder: File| or_plain_sync(folder.sync_all(), &folder);
    if cfg!(unix) { unless_refused(File::open(folder).and_then(sync)) } else { Ok(()) }
}

/// On macOS a sync is a full one, which network mounts refuse where a plain one works.
fn or_plain_sync(outcome: io::Result<()>, _file: &File) -> io::Result<()> {
    #[cfg(unix)]
    if outcome.as_ref().is_err_and(is_refusal) {
        return Ok(rustix::fs::fsync(_file)?);
    }
    outcome
}
