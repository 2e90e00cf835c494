//! A point in the history of an index on disk: its file, and a place in the log that follows that.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use positioned_io::{ReadAt, WriteAt};

use super::attributes::read_long_records;
use super::container::{MARK, MARK_OFFSET, SectionReader};
use super::entries::Entries;
use super::faults::{self, Step};
use super::format::Description;
use super::load::{read_index, read_vectors};
use super::log::Log;
use super::replace::follow_links;
use super::replay::replay;
use super::stamp::{Stamp, has_other_names};
use super::sync::sync_data;
use crate::base::{Result, Settings};
use crate::state::{Change, State};

/// A revision names the contents of an index, down to the numbers of its nodes. It is the id of the last commit, or
/// the fingerprint of a file that was only saved.
#[derive(Clone)]
pub struct Position {
    path: Arc<Path>,
    file: Arc<File>,
    stamp: Stamp,
    /// The revision of the file alone.
    checkpoint: u64,
    log: Option<Log>,
    pub revision: u64,
    /// Whether that is the id of a commit.
    has_commits: bool,
}

/// Those of the index at `path`, without reading the rest of it.
pub fn saved_settings(path: &Path) -> Result<Settings> {
    SectionReader::open::<Description>(File::open(path)?).map(|(_, description)| description.settings)
}

impl Position {
    /// That of the file at `path` now, before any record of its log.
    pub fn open(path: &Path) -> Result<Self> {
        loop {
            let file = File::open(path)?;
            let stamp = file.metadata()?.into();
            let (SectionReader { is_marked, fingerprint, .. }, Description { commit, .. }) =
                SectionReader::open(&file)?;
            let checkpoint = commit.unwrap_or(fingerprint);
            let log = is_marked.then(|| Log::open(&follow_links(path)?, checkpoint)).transpose();
            // Otherwise a checkpoint may have come between the two, and the log is another's or gone.
            if !is_marked || Stamp::from(fs::metadata(path)?) == stamp {
                let (path, file) = (path.into(), file.into());
                return Ok(Self {
                    path,
                    file,
                    stamp,
                    checkpoint,
                    log: log?,
                    revision: checkpoint,
                    has_commits: commit.is_some(),
                });
            }
        }
    }

    /// From a position that was just opened, reads the file and all its log.
    pub fn load(&mut self, mmap: bool) -> Result<State> {
        let (file, description) = SectionReader::open(&*self.file)?;
        let mut state = read_index(file, description, mmap.then_some(&self.file))?;
        self.read_commits(true, |entries| replay(&mut state, entries).map(drop))?;
        Ok(state)
    }

    /// From a position that was just opened, maps the vectors and long attributes of an equal `state` from its file.
    pub fn remap(&self, state: &State) -> Result<Change<'static>> {
        let (mut file, _) = SectionReader::open::<Description>(&*self.file)?;
        let vectors = read_vectors(&mut file, state.vectors.format, state.graph.slots(), Some(&self.file))?;
        Ok(Change::Remap(vectors, read_long_records(&mut file, &state.keys, Some(&self.file))?))
    }

    /// Hands `apply` the entries of each later commit. See [`Log::read`] for `thorough`.
    pub fn read_commits(&mut self, thorough: bool, apply: impl FnMut(&mut Entries) -> Result<()>) -> Result<()> {
        if let Some(last_commit) = self.log.as_mut().map_or(Ok(None), |log| log.read(thorough, apply))? {
            self.revision = last_commit;
            self.has_commits = true;
        }
        Ok(())
    }

    /// Whether there is nothing new on disk. It takes two system calls.
    pub fn is_current(&self) -> Result<bool> {
        Ok(!self.has_file_changed()? && self.log.as_ref().map_or(Ok(true), Log::is_current)?)
    }

    /// Whether the file has been replaced, or has been given a log.
    pub fn has_file_changed(&self) -> Result<bool> {
        let found = fs::metadata(&self.path);
        let found = found.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path.display())))?;
        let mut mark = [0];
        if self.log.is_none() {
            self.file.read_at(MARK_OFFSET, &mut mark)?;
        }
        Ok(Stamp::from(found) != self.stamp || mark == [MARK])
    }

    /// See [`Log::has_diverged`].
    pub fn has_diverged(&self) -> io::Result<bool> {
        self.log.as_ref().map_or(Ok(false), Log::has_diverged)
    }

    /// Whether both are of one file, whatever their places in its log.
    pub fn has_file_of(&self, other: &Self) -> bool {
        (self.stamp.identity, self.checkpoint) == (other.stamp.identity, other.checkpoint)
    }

    /// This place in the log, if a `later` position shows that the file has only been touched.
    pub fn restamped(&self, later: &Self) -> Option<Self> {
        let has_same_log = self.log.as_ref().zip(later.log.as_ref()).is_some_and(|(own, other)| own.id == other.id);
        (self.has_file_of(later) && has_same_log).then(|| Self { stamp: later.stamp, ..self.clone() })
    }

    /// None for a file that was only saved.
    pub fn last_commit(&self) -> Option<u64> {
        self.has_commits.then_some(self.revision)
    }

    pub fn file_bytes(&self) -> u64 {
        self.stamp.bytes
    }

    /// 0 if there is no log.
    pub fn log_bytes(&self) -> u64 {
        self.log.as_ref().map_or(0, Log::bytes)
    }

    /// Logs a commit, at the latest position and under the lock. False if only a checkpoint can hold it.
    pub fn append(&mut self, entries: &[u8], sync: bool) -> Result<bool> {
        // An empty log may be that of a writer that died before its mark was on disk.
        if self.log.as_ref().is_none_or(Log::is_empty) && !self.start_log()? {
            return Ok(false);
        }
        let Some(log) = &mut self.log else { return Ok(false) };
        let Some(mut file) = log.open_for_writing()? else { return Ok(false) };
        self.revision = log.append(&mut file, entries, sync)?;
        self.has_commits = true;
        Ok(true)
    }

    /// Makes a log, and then marks the file as having one. False if the file must not be changed in place.
    fn start_log(&mut self) -> Result<bool> {
        let mut file = match File::options().write(true).open(&self.path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(false),
            file => file?,
        };
        if has_other_names(&file.metadata()?) {
            return Ok(false);
        }
        if self.log.is_none() {
            self.log = Some(Log::create(&self.path, self.checkpoint)?);
        }
        faults::before(Step::Change)?;
        file.write_all_at(MARK_OFFSET, &[MARK])?;
        sync_data(&file)?;
        self.stamp = file.metadata()?.into();
        Ok(true)
    }

    /// Ends the log with an empty record, so that damage to the last commit cannot pass for an unfinished one.
    pub fn seal(&mut self) -> Result<()> {
        let Some(log) = &mut self.log else { return Ok(()) };
        let Some(mut file) = log.open_for_writing()? else { return Ok(()) };
        log.trim(&file)?;
        log.append(&mut file, &[], true).map(drop)
    }
}
