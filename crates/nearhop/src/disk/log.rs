//! The log beside an index file: a head that names the checkpoint, and then a record for each commit.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use positioned_io::{ReadAt, WriteAt};

use super::entries::Entries;
use super::faults::{self, Step};
use super::record::{Header, WORD, new_id};
use super::replace::Replacement;
use super::sync::sync_data;
use crate::base::{Error, Result, require_memory};

const MAGIC: [u8; 8] = *b"NEARLOG\n";
const VERSION: u32 = 1;
/// Zeros are written this far ahead of small records, since a sync that leaves the file's length alone is quicker.
const MOST_AHEAD: u64 = 128 << 10;
const PAGE: usize = 4096;
/// The words that are searched at a time for a record that follows damage.
const SCANNED_WORDS: usize = 1 << 13;

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Head {
    magic: [u8; 8],
    version: u32,
    /// Of the head with zeros here.
    crc: u32,
    /// The revision of the file that it follows.
    checkpoint: u64,
    /// It is last, so that every record follows an id.
    id: u64,
}

impl Head {
    const BYTES: u64 = size_of::<Self>() as u64;

    fn new(checkpoint: u64, id: u64) -> Self {
        let head = Self { magic: MAGIC, version: VERSION, crc: 0, checkpoint, id };
        Self { crc: crc32fast::hash(bytes_of(&head)), ..head }
    }
}

/// What stands where the next record would start.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Tail {
    last_id: u64,
    header: Header,
    /// The last word of that record, if its header is valid.
    closing_id: u64,
}

/// A place in a log, after a whole record.
#[derive(Clone)]
pub struct Log {
    file: Arc<File>,
    path: Arc<Path>,
    pub id: u64,
    end: u64,
    last_id: u64,
    /// The unfinished record that was last found here.
    unfinished: Option<Tail>,
    /// Whether this process knows that all before it is on disk.
    is_synced: bool,
}

pub fn log_path(index: &Path) -> PathBuf {
    let mut path = index.as_os_str().to_owned();
    path.push("-log");
    path.into()
}

/// Deletes the log of an index file that has none any more. One that is left is never read.
pub fn remove_log(index: &Path) {
    let path = log_path(index);
    if is_log(&path) && faults::before(Step::Change).is_ok() {
        let _ = fs::remove_file(path);
    }
}

fn is_log(path: &Path) -> bool {
    path.is_file() && File::open(path).and_then(|file| read_at(&file, 0)).is_ok_and(|start: [u8; 8]| start == MAGIC)
}

/// What lies past the end of the file reads as zeros.
fn read_at<T: Pod>(file: &File, offset: u64) -> io::Result<T> {
    let mut item = T::zeroed();
    file.read_at(offset, bytes_of_mut(&mut item)).map(|_| item)
}

impl Log {
    /// Opens the log that follows this `checkpoint`, before its first record.
    pub fn open(index: &Path, checkpoint: u64) -> Result<Self> {
        let path = log_path(index);
        let refusal = |problem: &str| Error::Corrupt(format!("the index's log, {}, {problem}", path.display()));
        let file = File::open(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => refusal("is missing, and holds its latest changes"),
            kind => io::Error::new(kind, format!("{}: {error}", path.display())).into(),
        })?;
        let head: Head = read_at(&file, 0)?;
        if head.magic == MAGIC && head.version > VERSION {
            return Err(refusal(&format!("has format version {}, and this release reads {VERSION}", head.version)));
        } else if head != Head::new(head.checkpoint, head.id) {
            return Err(refusal("is damaged at its start"));
        } else if head.checkpoint != checkpoint {
            return Err(refusal("belongs to another index, or to another checkpoint of this one"));
        }
        let (file, path, id) = (file.into(), path.into(), head.id);
        Ok(Self { file, path, id, end: Head::BYTES, last_id: id, unfinished: None, is_synced: false })
    }

    /// Starts a log, in place of any that an earlier checkpoint left.
    pub fn create(index: &Path, checkpoint: u64) -> Result<Self> {
        let path = log_path(index);
        if path.exists() && !is_log(&path) {
            let problem = format!("{} is in the way of the index's log", path.display());
            return Err(io::Error::new(ErrorKind::AlreadyExists, problem).into());
        }
        let mut replacement = Replacement::like(index, &path)?;
        replacement.file().write_all(bytes_of(&Head::new(checkpoint, new_id()?)))?;
        replacement.install()?;
        Ok(Self { is_synced: true, ..Self::open(index, checkpoint)? })
    }

    pub fn bytes(&self) -> u64 {
        self.end
    }

    pub fn is_empty(&self) -> bool {
        self.end == Head::BYTES
    }

    fn tail(&self) -> io::Result<Tail> {
        let [last_id, header @ ..]: [u64; 5] = read_at(&self.file, self.end - WORD)?;
        let header: Header = bytemuck::cast(header);
        let closing_id = if header.is_valid(self.id, self.end) { read_at(&self.file, header.end() - WORD)? } else { 0 };
        Ok(Tail { last_id, header, closing_id })
    }

    fn is_end(&self, tail: Tail) -> bool {
        tail == Tail { last_id: self.last_id, ..Tail::zeroed() } || Some(tail) == self.unfinished
    }

    /// Whether nothing new stands here. It takes one system call.
    pub fn is_current(&self) -> io::Result<bool> {
        self.tail().map(|tail| self.is_end(tail))
    }

    /// Whether the last record that was read has been taken back, because its writer could not sync it.
    pub fn has_diverged(&self) -> io::Result<bool> {
        self.tail().map(|tail| tail.last_id != self.last_id)
    }

    /// Hands `take` the entries of each later commit, and returns the id of the last. Unless `thorough`, zeros are taken
    /// for the end.
    pub fn read(&mut self, thorough: bool, mut take: impl FnMut(&mut Entries) -> Result<()>) -> Result<Option<u64>> {
        let mut last_commit = None;
        while let Some(header) = self.next_header(thorough)? {
            if header.bytes > 0 {
                let mut entries = Entries::new(&self.file, header);
                take(&mut entries)
                    .map_err(|error| if let Error::Corrupt(_) = error { self.damage(error) } else { error })?;
                if !entries.are_whole()? {
                    return Err(self.damage("a record changed while it was read"));
                }
                last_commit = Some(header.id);
            }
            self.pass(header, false);
        }
        Ok(last_commit)
    }

    /// That of the next record, if it is whole.
    fn next_header(&mut self, thorough: bool) -> Result<Option<Header>> {
        let tail = self.tail()?;
        if tail.last_id != self.last_id || !thorough && self.is_end(tail) {
            return Ok(None);
        } else if self.is_whole(tail)? {
            return Ok(Some(tail.header));
        } else if !self.has_later_record()? {
            self.unfinished = Some(tail);
            return Ok(None);
        }
        // Its writer may have finished it, and gone on.
        let tail = self.tail()?;
        if self.is_whole(tail)? {
            Ok(Some(tail.header))
        } else {
            Err(self.damage("a record does not match its checksum"))
        }
    }

    fn pass(&mut self, header: Header, is_synced: bool) {
        self.end = header.end();
        self.last_id = header.id;
        self.unfinished = None;
        self.is_synced = is_synced;
    }

    fn damage(&self, problem: impl std::fmt::Display) -> Error {
        Error::Corrupt(format!(
            "the index's log, {}, is damaged after byte {}: {problem}",
            self.path.display(),
            self.end
        ))
    }

    fn is_whole(&self, Tail { header, closing_id, .. }: Tail) -> io::Result<bool> {
        Ok(header.is_valid(self.id, self.end)
            && closing_id == header.id
            && Entries::new(&self.file, header).are_whole()?)
    }

    fn has_later_record(&self) -> io::Result<bool> {
        let mut words = vec![0u64; SCANNED_WORDS];
        for start in (self.end + WORD..self.file.metadata()?.len()).step_by(size_of_val(&words[..])) {
            let read = self.file.read_at(start, bytemuck::cast_slice_mut(&mut words))?;
            let offsets = (start..start + read as u64).step_by(WORD as usize);
            for (_, offset) in words.iter().zip(offsets).filter(|&(&word, offset)| word == offset) {
                if read_at::<Header>(&self.file, offset)?.is_valid(self.id, offset) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// None if it is gone from its place, or if this process may not write to it.
    pub fn open_for_writing(&self) -> io::Result<Option<File>> {
        match File::options().read(true).write(true).open(&self.path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(None),
            Err(error) => Err(error),
            Ok(file) => Ok((read_at::<u64>(&file, self.end - WORD)? == self.last_id).then_some(file)),
        }
    }

    /// Appends a record through `file`, and returns its id. After an error the log is as it was.
    pub fn append(&mut self, file: &mut File, entries: &[u8], sync: bool) -> Result<u64> {
        require_memory(entries.len())?;
        let header = Header::new(self.id, self.end, entries)?;
        if let Err(error) = self.write(file, header, entries, sync) {
            let _ = self.trim(file).and_then(|()| sync_data(file));
            return Err(error.into());
        }
        self.pass(header, sync);
        Ok(header.id)
    }

    fn write(&self, file: &mut File, header: Header, entries: &[u8], sync: bool) -> io::Result<()> {
        if self.unfinished.is_some_and(|tail| tail.header != Header::zeroed()) {
            self.trim(file)?;
        }
        // A power cut must not keep this record and lose one before it, which would look like damage.
        if sync && !self.is_synced {
            sync_data(file)?;
        }
        faults::before(Step::Change)?;
        file.write_all_at(self.end, &header.frame(entries))?;
        let ahead = header.end().min(MOST_AHEAD);
        // Asking for its metadata would make Linux give each write a new time, which each sync would then write too.
        if sync && (1..ahead / 2).contains(&header.bytes) && header.end() == file.seek(SeekFrom::End(0))? {
            // A longer write would get one large unit of the system's cache, all of which each later record would dirty.
            for offset in (header.end()..header.end() + ahead).step_by(PAGE) {
                file.write_all_at(offset, &[0; PAGE])?;
            }
        }
        if sync { sync_data(file) } else { Ok(()) }
    }

    /// Cuts off all that follows this place.
    pub fn trim(&self, file: &File) -> io::Result<()> {
        faults::before(Step::Change)?;
        file.set_len(self.end)
    }
}
