//! The vectors and ids of a saved FAISS `IndexHNSWFlat` or `IndexFlat`, with or without an id map.
//!
//! The file nests: an id map holds a graph, which holds its flat storage. Each starts with a tag and the same header.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;

use nearhop::Metric;

use super::bytes::take;
use super::element::Kind;
use super::matrix::{self, Matrix};
use crate::Result;
use crate::error::refuse;
use crate::input::{FileMetric, Input};

/// Bytes per element of a graph's arrays: level odds, link slots per level, levels, offsets and links.
const GRAPH_ARRAYS: [u64; 5] = [8, 4, 4, 8, 4];
/// The entry point, the top level, two beam widths and an obsolete field.
const GRAPH_SCALARS: i64 = 5 * 4;

pub(crate) fn open(path: &Path) -> Result<Input> {
    let mut file = File::open(path)?;
    let mut tag = take(&mut file)?;
    let has_ids = matches!(&tag, b"IxMp" | b"IxM2");
    if has_ids {
        read_header(&mut file)?;
        tag = take(&mut file)?;
    }
    if &tag == b"IHNf" {
        read_header(&mut file)?;
        skip_graph(&mut file)?;
        tag = take(&mut file)?;
    }
    if !matches!(&tag, b"IxF2" | b"IxFI" | b"IxFl") {
        refuse!("{}; only IndexHNSWFlat and IndexFlat hold the full vectors", describe(&tag));
    }

    let Header { rows, dim, metric } = read_header(&mut file)?;
    let vectors = open_array(path, &mut file, (rows, dim), Kind::F32)?;
    let ids = has_ids.then(|| open_array(path, &mut file, (rows, 1), Kind::I64)).transpose()?;
    let mut input = matrix::input(vectors, ids)?;
    input.metric = metric;
    Ok(input)
}

struct Header {
    rows: u64,
    dim: u64,
    metric: FileMetric,
}

fn read_header(file: &mut File) -> Result<Header> {
    let dim = u32::from_le_bytes(take(file)?).into();
    let rows = u64::from_le_bytes(take(file)?);
    let _placeholders_and_trained_flag = take::<17>(file)?;
    let metric = match i32::from_le_bytes(take(file)?) {
        0 => FileMetric::Stated(Metric::Ip),
        1 => FileMetric::Stated(Metric::L2),
        other => {
            let _argument = take::<4>(file)?;
            FileMetric::Unknown(format!("FAISS metric {other} is neither L2 nor inner product"))
        }
    };
    Ok(Header { rows, dim, metric })
}

fn skip_graph(file: &mut File) -> Result<()> {
    for width in GRAPH_ARRAYS {
        let bytes = u64::from_le_bytes(take(file)?).saturating_mul(width);
        if bytes > file.metadata()?.len() {
            refuse!("the FAISS file is cut short or damaged");
        }
        file.seek_relative(bytes as i64)?;
    }
    Ok(file.seek_relative(GRAPH_SCALARS)?)
}

/// Opens the array at the file's position, which starts with its element count, and moves past it.
fn open_array(path: &Path, file: &mut File, (rows, dim): (u64, u64), kind: Kind) -> Result<Matrix> {
    if Some(u64::from_le_bytes(take(file)?)) != rows.checked_mul(dim) {
        refuse!("the FAISS file is damaged: an array's length does not match its {rows} vectors");
    }
    let array = Matrix::open(path, file.stream_position()?, (rows, dim), kind)?;
    file.seek(SeekFrom::Start(array.end()))?;
    Ok(array)
}

fn describe(tag: &[u8; 4]) -> String {
    let name = match tag {
        b"IHNs" => "IndexHNSWSQ",
        b"IHNp" => "IndexHNSWPQ",
        b"IHN2" => "IndexHNSW2Level",
        b"IHc2" | b"IHNc" => "IndexHNSWCagra",
        b"IHfP" => "IndexHNSWFlatPanorama",
        b"IH00" => "IndexHNSW",
        b"null" => "graph saved without its storage",
        [b'I', b'w', ..] => "IndexIVF",
        _ => return format!("this is no supported kind of FAISS index (its tag is {})", tag.escape_ascii()),
    };
    format!("this is a FAISS {name}")
}
