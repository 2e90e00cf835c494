use std::fs::Metadata;
use std::time::SystemTime;

/// What shows, without reading a file, that it has been replaced or written to.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    /// The device and the inode, where the system tells them.
    pub identity: [u64; 2],
    pub bytes: u64,
    modified: Option<SystemTime>,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            [metadata.dev(), metadata.ino()]
        };
        #[cfg(not(unix))]
        let identity = [0; 2];
        Self { identity, bytes: metadata.len(), modified: metadata.modified().ok() }
    }
}

/// Whether the file also has another name, as in a backup made of hard links.
pub fn has_other_names(_metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::nlink(_metadata) > 1;
    #[cfg(not(unix))]
    false
}
