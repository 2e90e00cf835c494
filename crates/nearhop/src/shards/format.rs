//! Version 1 of a folder's manifest file. These names are the format, and never change.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::manifest::{MANIFEST, Manifest, Shard};
use super::partition::MAX_SHARDS;
use super::reach::{Reach, ReachCurve};
use super::regions::{Regions, Spans};
use crate::attributes::Schema;
use crate::base::{Error, MAX_VECTORS, Result, Settings, require, require_memory, verify};
use crate::disk::{SavedCalibration, SavedSettings, replace_file};
use crate::store::KeyRules;

const VERSION: u32 = 1;

/// The file's first line has these, and the checksum covers the lines after it.
#[derive(Deserialize)]
struct Envelope {
    nearhop_shards: u32,
    crc32: u32,
}

#[derive(Deserialize)]
struct Body {
    index: SavedManifest,
}

#[derive(Serialize, Deserialize)]
struct SavedManifest {
    #[serde(with = "SavedSettings")]
    settings: Settings,
    text_keys: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    signed_keys: bool,
    #[serde(default, skip_serializing_if = "Schema::is_empty")]
    attributes: Schema,
    shards: Vec<SavedShard>,
    reach: Vec<SavedReachCurve>,
    regions: Option<SavedRegions>,
    #[serde(default)]
    calibration: SavedCalibration,
}

#[derive(Serialize, Deserialize)]
struct SavedShard(#[serde(with = "ShardFields")] Shard);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Shard")]
struct ShardFields {
    number: usize,
    vectors: usize,
    fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
struct SavedReachCurve {
    k: usize,
    points: Vec<SavedReach>,
}

#[derive(Serialize, Deserialize)]
struct SavedReach(#[serde(with = "ReachFields")] Reach);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reach")]
struct ReachFields {
    reach: f32,
    recall: f64,
    error: f64,
    shards: f64,
}

#[derive(Serialize, Deserialize)]
struct SavedRegions(#[serde(with = "RegionsFields")] Regions);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Regions")]
struct RegionsFields {
    by_direction: bool,
    centres: Vec<Vec<f32>>,
    prices: Vec<f32>,
    #[serde(skip)]
    spans: Spans,
}

impl From<Manifest> for SavedManifest {
    fn from(
        Manifest { settings, key_rules, schema, shards, reach, regions, calibration, auditor: _ }: Manifest,
    ) -> Self {
        let curve =
            |ReachCurve { k, points }| SavedReachCurve { k, points: points.into_iter().map(SavedReach).collect() };
        Self {
            settings,
            text_keys: key_rules.text,
            signed_keys: key_rules.signed,
            attributes: schema,
            shards: shards.into_iter().map(SavedShard).collect(),
            reach: reach.into_iter().map(curve).collect(),
            regions: regions.map(SavedRegions),
            calibration: calibration.into(),
        }
    }
}

impl From<SavedManifest> for Manifest {
    fn from(
        SavedManifest { settings, text_keys, signed_keys, attributes, shards, reach, regions, calibration }: SavedManifest,
    ) -> Self {
        let curve =
            |SavedReachCurve { k, points }| ReachCurve { k, points: points.iter().map(|point| point.0).collect() };
        Self {
            settings,
            key_rules: KeyRules { text: text_keys, largest: None, signed: signed_keys },
            schema: attributes,
            shards: shards.iter().map(|shard| shard.0).collect(),
            reach: reach.into_iter().map(curve).collect(),
            regions: regions.map(|regions| regions.0),
            calibration: calibration.into(),
            auditor: Default::default(),
        }
    }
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
            _ => Error::from_io(error),
        })?;
        require_memory(text.len())?;
        let unreadable = |error| Error::corrupt(format!("{MANIFEST} is wrong: {error}"));
        let Envelope { nearhop_shards: version, crc32 } = serde_json::from_slice(&text).map_err(unreadable)?;
        if version != VERSION {
            return Err(Error::Corrupt(format!("{MANIFEST} has version {version}, and this release reads {VERSION}")));
        }
        let body = text.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default();
        verify!(crc32fast::hash(body) == crc32, "{MANIFEST} does not match its checksum");
        let Body { index } = serde_json::from_slice(&text).map_err(unreadable)?;
        let index = Self::from(index);
        index.settings.validate().map_err(Error::corrupt)?;
        let count = index.shards.len();
        let sound = (1..=MAX_SHARDS).contains(&count)
            && index.shards.iter().enumerate().all(|(at, shard)| shard.number == at && shard.vectors <= MAX_VECTORS)
            && index.regions.as_ref().is_none_or(|regions| regions.has_shape(count, index.settings.dim));
        verify!(sound, "{MANIFEST} contradicts itself");
        Ok(index)
    }

    pub(super) fn write(&self, folder: &Path) -> io::Result<()> {
        let body = format!("{}}}\n", serde_json::to_string(&SavedManifest::from(self.clone()))?);
        let crc32 = crc32fast::hash(body.as_bytes());
        let text = format!("{{\"nearhop_shards\": {VERSION}, \"crc32\": {crc32}, \"index\":\n{body}");
        replace_file(&folder.join(MANIFEST), |file| file.write_all(text.as_bytes()))
    }
}
