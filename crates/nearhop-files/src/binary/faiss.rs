//! The vectors and ids of a saved FAISS `IndexFlat`, `IndexHNSWFlat` or `IndexIVFFlat`, with or without an id map.
//!
//! The file nests: an id map holds a graph, which holds its flat storage. Each starts with a tag and the same header.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use nearhop::{Key, Metric};

use super::bytes::take;
use super::element::Kind;
use super::matrix::{self, Array, Matrix};
use crate::error::refuse;
use crate::input::{FileMetric, Input, Source};
use crate::{Result, Vectors};

/// Bytes per element of a graph's arrays: level odds, link slots per level, levels, offsets and links.
const GRAPH_ARRAYS: [u64; 5] = [8, 4, 4, 8, 4];
/// The entry point, the top level, two beam widths and an obsolete field.
const GRAPH_SCALARS: i64 = 5 * 4;
/// The kind of map from ids to lists that has a second array.
const HASHED_MAP: u8 = 2;

pub(crate) fn open(path: &Path) -> Result<Input> {
    let mut file = File::open(path)?;
    let mut tag = take(&mut file)?;
    let has_ids = matches!(&tag, b"IxMp" | b"IxM2");
    if has_ids {
        read_header(&mut file)?;
        tag = take(&mut file)?;
    }
    if &tag == b"IwFl" {
        return open_inverted(path, file, has_ids);
    }
    let (vectors, metric) = open_flat(path, &mut file, tag)?;
    let ids = has_ids.then(|| open_array(path, &mut file, (vectors.shape().0, 1), Kind::I64)).transpose()?;
    Ok(Input { metric, ..matrix::input(vectors, ids.map(|ids| Box::new(ids) as _))? })
}

/// Opens the flat index with this `tag`, or the one that a graph holds, and moves past it.
fn open_flat(path: &Path, file: &mut File, mut tag: [u8; 4]) -> Result<(Matrix, FileMetric)> {
    if &tag == b"IHNf" {
        read_header(file)?;
        GRAPH_ARRAYS.into_iter().try_for_each(|width| skip_array(file, width))?;
        file.seek_relative(GRAPH_SCALARS)?;
        tag = take(file)?;
    }
    if !matches!(&tag, b"IxF2" | b"IxFI" | b"IxFl") {
        refuse!("{}; only IndexFlat, IndexHNSWFlat and IndexIVFFlat are read", describe(&tag));
    }
    let Header { rows, dim, metric } = read_header(file)?;
    Ok((open_array(path, file, (rows, dim), Kind::F32)?, metric))
}

/// After its centres, an inverted index has lists, each with its vectors and then their ids.
fn open_inverted(path: &Path, mut file: File, has_ids: bool) -> Result<Input> {
    let Header { rows, dim, metric } = read_header(&mut file)?;
    let _lists_and_probes = take::<16>(&mut file)?;
    let centres = take(&mut file)?;
    open_flat(path, &mut file, centres)?;
    let [direct_map] = take(&mut file)?;
    skip_array(&mut file, 8)?;
    if direct_map == HASHED_MAP {
        skip_array(&mut file, 16)?;
    }
    if take(&mut file)? != *b"ilar" {
        refuse!("this FAISS IndexIVFFlat keeps its vectors in another file");
    }
    let _lists_and_row_bytes = take::<16>(&mut file)?;
    let is_sparse = take(&mut file)? == *b"sprs";
    let mut sizes = read_numbers(&mut file)?;
    if is_sparse {
        // Each size follows the number of its list.
        sizes = sizes.into_iter().skip(1).step_by(2).collect();
    }
    if sizes.iter().try_fold(0u64, |sum, &size| sum.checked_add(size)) != Some(rows) {
        refuse!("the FAISS file is damaged: its lists do not add up to its {rows} vectors");
    }
    let start = file.stream_position()?;
    let ids_bytes = rows.saturating_mul(8);
    file.seek(SeekFrom::Start(Matrix::open(path, start.saturating_add(ids_bytes), (rows, dim), Kind::F32)?.end()))?;
    let id_map = has_ids.then(|| read_numbers(&mut file)).transpose()?;
    let lists = Lists { path: path.to_owned(), start, sizes: sizes.into_iter(), current: None, id_map };
    Ok(Input { metric, ..Input::new(dim, rows, lists)? })
}

struct Lists {
    path: PathBuf,
    /// Where the next list starts.
    start: u64,
    sizes: std::vec::IntoIter<u64>,
    current: Option<Input>,
    /// If there is one, the lists' ids are positions in it.
    id_map: Option<Vec<u64>>,
}

impl Source for Lists {
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<()> {
        let before = into.len();
        loop {
            self.current.iter_mut().try_for_each(|list| list.source.read(limit, into))?;
            if into.len() > before {
                break;
            }
            let Some(size) = self.sizes.next() else { return Ok(()) };
            let vectors = Matrix::open(&self.path, self.start, (size, into.dim as u64), Kind::F32)?;
            let ids = Matrix::open(&self.path, vectors.end(), (size, 1), Kind::I64)?;
            self.start = ids.end();
            self.current = Some(matrix::input(vectors, Some(Box::new(ids)))?);
        }
        let Some(id_map) = &self.id_map else { return Ok(()) };
        for key in &mut into.keys_mut()[before..] {
            let Some(id) = key.as_int().and_then(|at| id_map.get(at as usize)) else {
                refuse!("the FAISS file is damaged: its id map lacks the position {key}");
            };
            *key = Key::signed(id.cast_signed());
        }
        Ok(())
    }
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

/// The bytes of the array at the file's position, which starts with its count of elements.
fn array_bytes(file: &mut File, width: u64) -> Result<u64> {
    let bytes = u64::from_le_bytes(take(file)?).saturating_mul(width);
    if bytes > file.metadata()?.len() {
        refuse!("the FAISS file is cut short or damaged");
    }
    Ok(bytes)
}

fn skip_array(file: &mut File, width: u64) -> Result<()> {
    let bytes = array_bytes(file, width)?;
    Ok(file.seek_relative(bytes as i64)?)
}

fn read_numbers(file: &mut File) -> Result<Vec<u64>> {
    let mut numbers = vec![[0; 8]; array_bytes(file, 8)? as usize / 8];
    file.read_exact(numbers.as_flattened_mut())?;
    Ok(numbers.into_iter().map(u64::from_le_bytes).collect())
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
        [b'I', b'w', ..] => "IndexIVF of another kind",
        _ => return format!("this is no supported kind of FAISS index (its tag is {})", tag.escape_ascii()),
    };
    format!("this is a FAISS {name}")
}
