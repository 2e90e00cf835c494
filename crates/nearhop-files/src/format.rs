//! Tells a file's format: by its suffix, or else by its first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::arrow::parquet;
use crate::binary::element::Kind;
use crate::binary::{faiss, flat, hdf5, npy, safetensors, word2vec};
use crate::error::refuse;
use crate::input::{Input, no_vectors};
use crate::text::{jsonl, table};
use crate::{AttributeColumns, Options, Result, hnswlib};

const SUPPORTED: &str = "npy, fvecs, bvecs, ivecs, fbin, u8bin, i8bin, ibin, HDF5, Parquet, safetensors, JSON Lines, \
                         CSV, TSV, rows of numbers, word2vec, GloVe, hnswlib and FAISS";

enum Format {
    Npy,
    Vecs(Kind),
    BigAnn(Kind),
    Hdf5,
    Parquet,
    Safetensors,
    Jsonl,
    Table,
    Word2vec,
    Hnswlib,
    Faiss,
}

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    match detect(path)? {
        Format::Parquet => parquet::open(path, options, is_parquet),
        Format::Jsonl => jsonl::open(path, options),
        Format::Table => table::open(path, options),
        _ if options.attributes != AttributeColumns::None => {
            refuse!("this format has no attributes; they are read from Parquet, CSV and JSON Lines")
        }
        Format::Hdf5 => hdf5::open(path, options),
        Format::Safetensors => safetensors::open(path, options),
        _ if options.column.is_some() || options.key_column.is_some() => {
            refuse!("this format has no columns, so --column and --key-column do not apply")
        }
        Format::Npy => npy::open(path),
        Format::Vecs(kind) => flat::open_vecs(path, kind),
        Format::BigAnn(kind) => flat::open_big_ann(path, kind),
        Format::Word2vec => word2vec::open(path),
        Format::Hnswlib => hnswlib::open(path),
        Format::Faiss => faiss::open(path),
    }
}

pub(crate) fn is_hdf5(path: &Path) -> Result<bool> {
    Ok(matches!(detect(path)?, Format::Hdf5))
}

/// Whether a folder's entry is one of its parts. Hive's parts have no suffix.
fn is_parquet(path: &Path) -> bool {
    matches!(by_suffix(path).map_or_else(|| by_content(path), Ok), Ok(Format::Parquet))
}

fn detect(path: &Path) -> Result<Format> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Ok(Format::Parquet);
    }
    if !metadata.is_file() {
        refuse!("vectors are read from a regular file, not from a pipe or a device");
    }
    if metadata.len() == 0 {
        return Err(no_vectors());
    }
    by_suffix(path).map_or_else(|| by_content(path), Ok)
}

fn by_suffix(path: &Path) -> Option<Format> {
    Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "npy" => Format::Npy,
        "fvecs" => Format::Vecs(Kind::F32),
        "bvecs" => Format::Vecs(Kind::U8),
        "ivecs" => Format::Vecs(Kind::I32),
        "fbin" => Format::BigAnn(Kind::F32),
        "u8bin" => Format::BigAnn(Kind::U8),
        "i8bin" => Format::BigAnn(Kind::I8),
        "ibin" => Format::BigAnn(Kind::I32),
        "hdf5" | "h5" => Format::Hdf5,
        "parquet" | "pq" => Format::Parquet,
        "safetensors" => Format::Safetensors,
        "jsonl" | "ndjson" | "json" => Format::Jsonl,
        "csv" | "tsv" | "txt" | "vec" => Format::Table,
        _ => return None,
    })
}

fn by_content(path: &Path) -> Result<Format> {
    let mut head = Vec::new();
    File::open(path)?.take(4096).read_to_end(&mut head)?;
    Ok(match head.as_slice() {
        head if head.starts_with(npy::MAGIC) => Format::Npy,
        [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
        [0x89, b'H', b'D', b'F', ..] => Format::Hdf5,
        [b'P', b'K', 3, 4, ..] => {
            refuse!("this is a zip archive (as .npz, .xlsx and .pt are); save the vectors as .npy or CSV")
        }
        [0x1f, 0x8b, ..] => refuse!("this is a gzip archive; unpack it first"),
        head if hnswlib::recognises(head) => Format::Hnswlib,
        [b'{', ..] if is_text(&head) => Format::Jsonl,
        head if is_text(head) => Format::Table,
        head if word2vec::recognises(head) => Format::Word2vec,
        [b'I', ..] => Format::Faiss,
        _ => refuse!("the format is not one of {SUPPORTED}"),
    })
}

fn is_text(head: &[u8]) -> bool {
    head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
