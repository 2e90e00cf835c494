//! Tells a file's format: by its suffix, or else by its first bytes.

use std::path::Path;

use crate::arrow::{self, Encoding};
use crate::binary::element::Kind;
use crate::binary::{faiss, flat, hdf5, npy, npz, safetensors, word2vec};
use crate::error::refuse;
use crate::input::{Input, no_vectors};
use crate::stream::{self, Stream, is_standard_input};
use crate::text::{json, table};
use crate::{AttributeColumns, Options, Result, hnswlib};

const SUPPORTED: &str = "npy, npz, fvecs, bvecs, ivecs, fbin, u8bin, i8bin, ibin, HDF5, Parquet, Arrow, safetensors, \
                         JSON, CSV, TSV, rows of numbers, word2vec, GloVe, hnswlib and FAISS";
const HEAD_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npy,
    Npz,
    Vecs(Kind),
    /// With the rows that are left of it, if it was cropped.
    BigAnn(Kind, Option<u32>),
    Hdf5,
    Arrow(Encoding),
    Safetensors,
    Json,
    Table,
    Word2vec,
    Hnswlib,
    Faiss,
}

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    if !is_standard_input(path) {
        if path.metadata()?.is_dir() {
            return arrow::open(arrow::find_parts(path, part_encoding)?, options);
        }
        if !path.is_file() {
            refuse!("vectors are read from a regular file, not from a pipe or a device; for standard input, pass -");
        }
    }
    let stream = Stream::open(path)?;
    if stream.length()? == 0 {
        return Err(no_vectors());
    }
    let format = detect(path, &stream)?;
    let is_sequential = matches!(format, Format::Json | Format::Table | Format::Word2vec | Format::Vecs(_));
    match format {
        _ if !is_sequential && is_standard_input(path) => refuse!("it is not text; pass other formats as a file"),
        // A big-ann file starts with any number, which may be the mark of gzip.
        Format::BigAnn(..) if path.extension().is_some_and(|suffix| suffix != "gz" && suffix != "zst") => {}
        _ if !is_sequential && stream.is_compressed() => refuse!("this format is not read compressed; unpack it first"),
        _ => {}
    }
    match format {
        Format::Arrow(encoding) => arrow::open(vec![arrow::PartFile::new(path, encoding)], options),
        Format::Json => json::open(&stream, options),
        Format::Table => table::open(&stream, options),
        _ if options.attributes != AttributeColumns::None => {
            refuse!("this format has no attributes; they are read from Parquet, Arrow, CSV and JSON")
        }
        Format::Hdf5 => hdf5::open(path, options),
        Format::Npz => npz::open(path, options),
        Format::Safetensors => safetensors::open(path, options),
        _ if options.column.is_some() || options.key_column.is_some() => {
            refuse!("this format has no columns, so --column and --key-column do not apply")
        }
        Format::Npy => npy::open(path),
        Format::Vecs(kind) => flat::open_vecs(&stream, kind),
        Format::BigAnn(kind, cropped) => flat::open_big_ann(path, kind, cropped),
        Format::Word2vec => word2vec::open(&stream),
        Format::Hnswlib => hnswlib::open(path),
        Format::Faiss => faiss::open(path),
    }
}

/// What an index can be exported as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Parquet,
    Hnswlib,
}

/// By the file's suffix. None if that belongs to another format.
pub fn output_format(path: &Path) -> Option<OutputFormat> {
    match by_suffix(path) {
        Some(Format::Arrow(Encoding::Parquet)) => Some(OutputFormat::Parquet),
        Some(_) => None,
        None => Some(OutputFormat::Hnswlib),
    }
}

pub(crate) fn is_hdf5(path: &Path) -> Result<bool> {
    Ok(path.is_file() && detect(path, &Stream::open(path)?)? == Format::Hdf5)
}

/// None if a folder's file is not one of its parts. Hive's parts have no suffix.
fn part_encoding(path: &Path) -> Result<Option<Encoding>> {
    Ok(if let Ok(Format::Arrow(encoding)) = detect(path, &Stream::open(path)?) { Some(encoding) } else { None })
}

fn detect(path: &Path, stream: &Stream) -> Result<Format> {
    by_suffix(path).map_or_else(|| by_content(stream), Ok)
}

fn by_suffix(path: &Path) -> Option<Format> {
    let inner = || by_suffix(Path::new(path.file_stem()?));
    Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "npy" => Format::Npy,
        "npz" => Format::Npz,
        "fvecs" => Format::Vecs(Kind::F32),
        "bvecs" => Format::Vecs(Kind::U8),
        "ivecs" => Format::Vecs(Kind::I32),
        "fbin" => Format::BigAnn(Kind::F32, None),
        "u8bin" => Format::BigAnn(Kind::U8, None),
        "i8bin" => Format::BigAnn(Kind::I8, None),
        "ibin" => Format::BigAnn(Kind::I32, None),
        "hdf5" | "h5" => Format::Hdf5,
        "parquet" | "pq" => Format::Arrow(Encoding::Parquet),
        "feather" | "arrow" | "arrows" | "ipc" => Format::Arrow(Encoding::Ipc),
        "safetensors" => Format::Safetensors,
        "jsonl" | "ndjson" | "json" => Format::Json,
        "csv" | "tsv" | "txt" | "vec" => Format::Table,
        "gz" | "zst" => inner()?,
        other => {
            let rows = other.strip_prefix("crop_nb_")?.parse().ok()?;
            let Format::BigAnn(kind, _) = inner()? else { return None };
            Format::BigAnn(kind, Some(rows))
        }
    })
}

fn by_content(stream: &Stream) -> Result<Format> {
    let text = stream::head(stream.text()?, HEAD_BYTES)?;
    let is_text = text.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    Ok(match &stream::head(stream.bytes()?, HEAD_BYTES)?[..] {
        head if head.starts_with(npy::MAGIC) => Format::Npy,
        [b'P', b'A', b'R', b'1', ..] => Format::Arrow(Encoding::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [0xff, 0xff, 0xff, 0xff, ..] => Format::Arrow(Encoding::Ipc),
        [0x89, b'H', b'D', b'F', ..] => Format::Hdf5,
        [b'P', b'K', 3, 4, ..] => Format::Npz,
        head if hnswlib::recognises(head) => Format::Hnswlib,
        _ if is_text && json::recognises(&text) => Format::Json,
        _ if is_text => Format::Table,
        head if word2vec::recognises(head) => Format::Word2vec,
        [b'I', ..] => Format::Faiss,
        _ => refuse!("the format is not one of {SUPPORTED}"),
    })
}
