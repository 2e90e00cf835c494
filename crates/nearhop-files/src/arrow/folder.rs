//! The files of a folder that is one table.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::batches::Encoding;
use super::part::PartFile;
use crate::error::{listed, refuse};
use crate::{Error, Result};

/// These keep the files of deleted and overwritten rows, and say elsewhere which files count. Each has such a marker.
const VERSIONED: [(&str, &str); 2] = [("_delta_log", "a Delta Lake"), (".hoodie", "a Hudi")];
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// In order. `encoding` tells which files are parts.
pub fn find_parts(folder: &Path, encoding: fn(&Path) -> Result<Option<Encoding>>) -> Result<Vec<PartFile>> {
    folder.canonicalize()?.ancestors().skip(1).try_for_each(refuse_versioned)?;
    if let Some(parts) = saved_dataset(folder)? {
        return Ok(parts);
    }
    let mut files = Vec::new();
    list_files(folder, &mut HashSet::new(), &mut files)?;
    files.sort();
    let mut parts = Vec::new();
    for path in files {
        if let Some(encoding) = encoding(&path).map_err(|error| error.in_file(&path))? {
            parts.push(PartFile { partitions: partitions(folder, &path), path, encoding });
        }
    }
    // Beside Parquet, Arrow files are a cache of it.
    if parts.iter().any(|part| part.encoding == Encoding::Parquet) {
        parts.retain(|part| part.encoding == Encoding::Parquet);
    }
    if parts.is_empty() {
        refuse!("the folder has no Parquet or Arrow files in it");
    }
    Ok(parts)
}

/// Follows links, but enters no folder twice. Writers mark their bookkeeping, such as `_SUCCESS`, with `_` or `.`.
fn list_files(folder: &Path, entered: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
    if !entered.insert(folder.canonicalize()?) {
        return Ok(());
    }
    refuse_versioned(folder)?;
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if name.starts_with(b".") || name.starts_with(b"_") && !name.contains(&b'=') {
            continue;
        }
        let kind = path.metadata().map_err(|error| Error::from(error).in_file(&path))?;
        if kind.is_dir() {
            list_files(&path, entered, files)?;
        } else if kind.is_file() {
            files.push(path);
        }
    }
    Ok(())
}

fn refuse_versioned(folder: &Path) -> Result<()> {
    let is_iceberg_file = |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().ends_with(b".metadata.json");
    let is_iceberg = fs::read_dir(folder.join("metadata")).is_ok_and(|entries| entries.flatten().any(is_iceberg_file));
    let marked = VERSIONED.into_iter().find(|(marker, _)| folder.join(marker).is_dir()).map(|(_, kind)| kind);
    let Some(kind) = marked.or(is_iceberg.then_some("an Iceberg")) else { return Ok(()) };
    let problem = format!("this is {kind} table, whose files also hold deleted rows; export it as plain Parquet first");
    Err(Error::new(problem).in_file(folder))
}

/// The parts, if this is from Hugging Face's `save_to_disk`. Such a folder also gathers caches of later steps.
fn saved_dataset(folder: &Path) -> Result<Option<Vec<PartFile>>> {
    #[derive(Deserialize)]
    struct Splits {
        splits: Vec<String>,
    }
    #[derive(Deserialize)]
    struct State {
        #[serde(rename = "_data_files")]
        files: Vec<DataFile>,
    }
    #[derive(Deserialize)]
    struct DataFile {
        filename: String,
    }
    fn read<T: for<'a> Deserialize<'a>>(path: PathBuf) -> Option<T> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
    let folder = match read(folder.join("dataset_dict.json")).map(|Splits { splits }| splits).as_deref() {
        None => folder.to_owned(),
        Some([only]) => folder.join(only),
        Some(splits) => refuse!("the dataset has the splits {}; pass the folder of one", listed(splits)),
    };
    let part = |file: &DataFile| PartFile::new(&folder.join(&file.filename), Encoding::Ipc);
    Ok(read(folder.join("state.json")).map(|State { files }| files.iter().map(part).collect()))
}

fn partitions(root: &Path, part: &Path) -> Vec<(String, Option<String>)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = part.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    let pairs = folders.filter_map(|name| name.to_str()?.split_once('='));
    pairs.map(|(name, value)| (decoded(name), (value != NULL_PARTITION).then(|| decoded(value)))).collect()
}
