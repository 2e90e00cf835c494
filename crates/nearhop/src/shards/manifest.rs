//! The file that says which shards make up a folder's index.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::hash::stable_hash;
use super::partition::{MAX_SHARDS, Partition};
use super::reach::ReachCurve;
use super::regions::Regions;
use crate::base::{Error, MAX_VECTORS, Result, Settings, require, verify};
use crate::disk::replace_file;
use crate::index::Index;
use crate::recall::{Auditor, ObservedRecall};
use crate::state::Calibration;

pub const MANIFEST: &str = "manifest.json";
const VERSION: u32 = 1;
/// An index file ends with a checksum of its checksums, so this much of its end stands for all of it.
const TAIL: u64 = 256;

/// The description of a sharded index: all that it takes to route a query, and no vectors.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) settings: Settings,
    pub(super) text_keys: Option<bool>,
    pub(super) shards: Vec<Shard>,
    pub(super) reach: Vec<ReachCurve>,
    pub(super) regions: Option<Regions>,
    /// That of the largest shard.
    #[serde(default)]
    pub(super) calibration: Calibration,
    #[serde(skip)]
    pub(super) auditor: Arc<Auditor>,
}

/// The file's first line has these, and the checksum covers the lines after it.
#[derive(Deserialize)]
struct Envelope {
    nearhop_shards: u32,
    crc32: u32,
}

#[derive(Deserialize)]
struct Contents {
    index: Manifest,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shard {
    pub number: usize,
    pub vectors: usize,
    fingerprint: u64,
}

impl Shard {
    /// The name depends on the contents, so a new build never overwrites a file that the old manifest needs.
    pub fn file_name(&self) -> String {
        format!("shard-{:04}-{:016x}.nearhop", self.number, self.fingerprint)
    }

    pub fn is_file_name(name: &str) -> bool {
        let parts = name.strip_prefix("shard-").and_then(|name| name.strip_suffix(".nearhop")?.split_once('-'));
        parts.is_some_and(|(number, print)| {
            number.parse::<u16>().is_ok() && print.len() == 16 && u64::from_str_radix(print, 16).is_ok()
        })
    }

    pub fn save(index: &Index, number: usize, folder: &Path) -> Result<Self> {
        let scratch = tempfile::tempdir_in(folder)?;
        let unnamed = scratch.path().join("shard");
        index.save(&unnamed)?;
        let shard = Self { number, vectors: index.len(), fingerprint: fingerprint(&unnamed)? };
        fs::rename(unnamed, folder.join(shard.file_name()))?;
        Ok(shard)
    }

    /// Names this shard in an error about its file.
    pub fn name_in(&self, error: Error) -> Error {
        let name = self.file_name();
        match error {
            Error::Io(error) if error.kind() == io::ErrorKind::NotFound => Error::corrupt(format!("{name} is missing")),
            Error::Io(error) => io::Error::new(error.kind(), format!("{name}: {error}")).into(),
            Error::Corrupt(problem) => Error::Corrupt(format!("{name}: {problem}")),
            other => other,
        }
    }
}

fn fingerprint(path: &Path) -> io::Result<u64> {
    let mut file = File::open(path)?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    file.read_to_end(&mut tail).map(|_| stable_hash(&tail))
}

impl Manifest {
    /// Reads and verifies the manifest of a folder.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        require!(fs::metadata(folder)?.is_dir(), "a sharded index is a folder, and this is a file");
        let text = fs::read(folder.join(MANIFEST)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::Corrupt(format!(
                "this is not a sharded index, or its build did not finish: it has no {MANIFEST}"
            )),
            _ => error.into(),
        })?;
        let unreadable = |error| Error::corrupt(format!("{MANIFEST} is wrong: {error}"));
        let Envelope { nearhop_shards: version, crc32 } = serde_json::from_slice(&text).map_err(unreadable)?;
        if version != VERSION {
            return Err(Error::Corrupt(format!("{MANIFEST} has version {version}, and this release reads {VERSION}")));
        }
        let body = text.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default();
        verify!(crc32fast::hash(body) == crc32, "{MANIFEST} does not match its checksum");
        let Contents { index } = serde_json::from_slice(&text).map_err(unreadable)?;
        index.settings.validate().map_err(Error::corrupt)?;
        let count = index.shards.len();
        let sound = (1..=MAX_SHARDS).contains(&count)
            && index.shards.iter().enumerate().all(|(at, shard)| shard.number == at && shard.vectors <= MAX_VECTORS)
            && index.regions.as_ref().is_none_or(|regions| regions.has_shape(count, index.settings.dim));
        verify!(sound, "{MANIFEST} contradicts itself");
        Ok(index)
    }

    pub(super) fn write(&self, folder: &Path) -> io::Result<()> {
        let body = format!("{}}}\n", serde_json::to_string(self)?);
        let crc32 = crc32fast::hash(body.as_bytes());
        let text = format!("{{\"nearhop_shards\": {VERSION}, \"crc32\": {crc32}, \"index\":\n{body}");
        replace_file(&folder.join(MANIFEST), |file| file.write_all(text.as_bytes()))
    }

    /// Opens one shard, and verifies that it is the file that was committed. See [`Index::load_mapped`] for `mapped`.
    pub fn load_shard(&self, folder: impl AsRef<Path>, number: usize, mapped: bool) -> Result<Index> {
        let shard = self.shards.get(number).ok_or_else(|| Error::Invalid(format!("there is no shard {number}")))?;
        let path = folder.as_ref().join(shard.file_name());
        let load = || {
            let index = if mapped { Index::load_mapped(&path) } else { Index::load(&path) }?;
            let same = fingerprint(&path)? == shard.fingerprint
                && (index.len(), index.dim(), index.metric())
                    == (shard.vectors, self.settings.dim, self.settings.metric);
            verify!(same, "this is not the file that {MANIFEST} was written for");
            Ok(index)
        };
        load().map_err(|error| shard.name_in(error))
    }

    /// The settings of each shard.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of shards.
    pub fn shards(&self) -> usize {
        self.shards.len()
    }

    /// The number of keys in all of them.
    pub fn vectors(&self) -> usize {
        self.shards.iter().map(|shard| shard.vectors).sum()
    }

    /// Whether the keys are strings; `None` if there are none.
    pub fn has_text_keys(&self) -> Option<bool> {
        self.text_keys
    }

    /// What decided the shard of each vector.
    pub fn partition(&self) -> Partition {
        if self.regions.is_some() { Partition::Region } else { Partition::Hash }
    }

    /// What the audit has seen of the searches through this manifest. `None` before any audit.
    pub fn observed_recall(&self) -> Option<ObservedRecall> {
        self.auditor.observed()
    }

    /// With regions, how recall grows with the shards visited.
    pub fn reach(&self) -> &[ReachCurve] {
        &self.reach
    }
}
