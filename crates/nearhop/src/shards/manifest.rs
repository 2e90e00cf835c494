//! Which shards make up a folder's index.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::hash::stable_hash;
use super::partition::Partition;
use super::reach::ReachCurve;
use super::regions::Regions;
use crate::attributes::Schema;
use crate::base::{Error, KeyType, Result, Settings, verify};
use crate::filter::Filter;
use crate::index::{Index, check_names};
use crate::recall::{Auditor, ObservedRecall};
use crate::state::Calibration;
use crate::store::KeyRules;

/// The name of the file in a folder that says what its shards are.
pub const MANIFEST: &str = "manifest.json";
/// An index file ends with a checksum of its checksums, so this much of its end stands for all of it.
const TAIL: u64 = 256;

/// The description of a sharded index: all that it takes to route a query, and no vectors.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) settings: Settings,
    pub(super) key_rules: KeyRules,
    /// The attributes of all shards together.
    pub(super) schema: Schema,
    pub(super) shards: Vec<Shard>,
    pub(super) reach: Vec<ReachCurve>,
    pub(super) regions: Option<Regions>,
    /// That of the largest shard.
    pub(super) calibration: Calibration,
    #[serde(skip)]
    pub(super) auditor: Arc<Auditor>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shard {
    pub number: usize,
    pub vectors: usize,
    pub fingerprint: u64,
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

impl std::fmt::Debug for Manifest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("Manifest")
            .field("settings", &self.settings)
            .field("partition", &self.partition())
            .field("shards", &self.shards)
            .finish_non_exhaustive()
    }
}

impl Manifest {
    /// Opens one shard, and verifies that it is the file that was committed. See [`Index::load_mapped`] for `mapped`.
    #[doc(hidden)]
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

    /// What conditions are checked against. An index with no keys takes any.
    pub(super) fn schema(&self) -> Option<&Schema> {
        (self.vectors() > 0).then_some(&self.schema)
    }

    /// Fails if a condition in the filter does not fit the attributes.
    #[doc(hidden)]
    pub fn check_filter(&self, filter: Filter) -> Result<()> {
        filter.check(self.schema())
    }

    /// Fails if no shard has an attribute of one of these names.
    #[doc(hidden)]
    pub fn check_names(&self, names: Option<&[&str]>) -> Result<()> {
        check_names(self.schema(), names)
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
        self.key_rules.text
    }

    /// The type that holds all the keys; `None` if there are none.
    pub fn key_type(&self) -> Option<KeyType> {
        self.key_rules.key_type()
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
