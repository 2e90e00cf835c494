//! HDF5, and the benchmark files of ann-benchmarks and VIBE in particular.

use std::ops::Range;
use std::path::Path;

use hdf5_pure::{ChunkCacheConfig, Dataset, DatasetAccessProperties, Datatype, DatatypeByteOrder, File, Group};
use nearhop::{Key, Metric};

use super::element::Kind;
use super::matrix::{self, Array, KeyArray};
use crate::columns::{choose_arrays, matrix_shape};
use crate::error::{quoted, refuse};
use crate::input::{FileMetric, Input};
use crate::{Error, Options, Result};

/// h5py's chunks are tall and narrow. Keeping a band of them saves unpacking each again for the next few rows.
const CHUNK_CACHE: ChunkCacheConfig = ChunkCacheConfig::new().with_max_bytes(48 << 20).with_max_slots(1024);

/// How many groups deep a dataset is looked for. Links can lead in a circle.
const MOST_DEPTH: usize = 8;

impl From<hdf5_pure::Error> for Error {
    fn from(error: hdf5_pure::Error) -> Self {
        Self::new(format!("it cannot be read as HDF5 ({error})"))
    }
}

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    let file = File::open_streaming(path)?;
    if attribute(&file, "type")?.as_deref() == Some("sparse") {
        refuse!("it holds sparse sets, and an index takes dense vectors");
    }
    let mut datasets = Vec::new();
    list_datasets(&file, &file.root(), "", 0, &mut datasets)?;
    let names_a_group = [&options.column, &options.key_column].into_iter().flatten().any(|name| name.contains('/'));
    if names_a_group || datasets.iter().all(|(_, shape)| shape.len() != 2) {
        datasets.clear();
        list_datasets(&file, &file.root(), "", MOST_DEPTH, &mut datasets)?;
    }
    let chosen = choose_arrays(&datasets, Some(if options.queries { "test" } else { "train" }), options)?;
    let open_rows = |at: usize| Rows::open(&file, &datasets[at].0);
    let keys = chosen.keys.map(open_rows).transpose()?;
    let input = matrix::input(open_rows(chosen.vectors)?, keys.map(|keys| Box::new(keys) as _))?;
    let mut input = chosen.label(input);
    input.metric = match attribute(&file, "distance")?.as_deref() {
        None => FileMetric::Unstated,
        Some("euclidean") => FileMetric::Stated(Metric::L2),
        Some("angular" | "cosine" | "normalized") => FileMetric::Stated(Metric::Cosine),
        Some("ip" | "dot") => FileMetric::Stated(Metric::Ip),
        Some(other) => FileMetric::Unknown(format!("its distance, {}, is not supported", quoted(other))),
    };
    Ok(input)
}

/// Each one's path and shape, in this group and in those up to `depth` below it.
fn list_datasets(
    file: &File,
    group: &Group,
    prefix: &str,
    depth: usize,
    datasets: &mut Vec<(String, Vec<u64>)>,
) -> Result<()> {
    for name in group.datasets()? {
        let path = format!("{prefix}{name}");
        let shape = file.dataset(&path)?.shape()?;
        datasets.push((path, shape));
    }
    for name in if depth > 0 { group.groups()? } else { Vec::new() } {
        list_datasets(file, &group.group(&name)?, &format!("{prefix}{name}/"), depth - 1, datasets)?;
    }
    Ok(())
}

fn attribute(file: &File, name: &str) -> Result<Option<String>> {
    Ok(file.root().attrs()?.get(name).and_then(|value| value.as_str()).map(str::to_owned))
}

struct Rows {
    dataset: Dataset,
    shape: (u64, u64),
}

impl Rows {
    fn open(file: &File, name: &str) -> Result<Self> {
        let dataset = file.dataset_with_options(name, DatasetAccessProperties::new().with_chunk_cache(CHUNK_CACHE))?;
        let shape = match dataset.shape()?[..] {
            [rows] => (rows, 1),
            ref shape if let Some(shape) = matrix_shape(shape) => shape,
            _ => refuse!("the dataset {} is not a matrix", quoted(name)),
        };
        Ok(Self { dataset, shape })
    }

    /// The rows as little-endian numbers. The library's own conversions lack float16.
    fn load(&self, rows: &Range<u64>) -> Result<(Kind, Vec<u8>)> {
        let (kind, order) = match self.dataset.datatype()? {
            Datatype::FloatingPoint(float) => (Kind::from_code('f', float.size().get()), float.byte_order()),
            Datatype::FixedPoint(integer) => {
                let class = if integer.layout().signed() { 'i' } else { 'u' };
                (Kind::from_code(class, integer.size().get()), integer.byte_order())
            }
            _ => (None, DatatypeByteOrder::LittleEndian),
        };
        let Some(kind) = kind else { refuse!("the dataset holds {}, not floats or integers", self.dataset.dtype()?) };
        let mut bytes = self.dataset.read_raw_rows(rows.start, rows.end - rows.start)?;
        if order == DatatypeByteOrder::BigEndian {
            kind.swap_bytes(&mut bytes);
        }
        Ok((kind, bytes))
    }
}

impl Array for Rows {
    fn shape(&self) -> (u64, u64) {
        self.shape
    }

    fn read_values(&mut self, rows: Range<u64>, out: &mut Vec<f32>) -> Result<()> {
        let (kind, bytes) = self.load(&rows)?;
        kind.decode(&bytes, out);
        Ok(())
    }
}

impl KeyArray for Rows {
    fn read_keys(&mut self, rows: Range<u64>, out: &mut Vec<Key>) -> Result<()> {
        if matches!(self.dataset.datatype()?, Datatype::FixedPoint(_) | Datatype::FloatingPoint(_)) {
            let (kind, bytes) = self.load(&rows)?;
            return matrix::decode_keys(kind, &bytes, rows, out);
        }
        out.extend(self.dataset.read_string_rows(rows.start, rows.end - rows.start)?.into_iter().map(Key::from));
        Ok(())
    }
}

/// Each query's true neighbours under the file's own metric.
#[derive(Clone, Debug)]
pub struct Truth {
    /// Neighbours per query.
    pub k: usize,
    /// `k` row numbers of the file's vectors per query, nearest first.
    pub rows: Vec<u64>,
}

pub(crate) fn is_benchmark(path: &Path) -> Result<bool> {
    let names = File::open_streaming(path)?.root().datasets()?;
    Ok(["train", "test"].iter().all(|wanted| names.iter().any(|name| name == wanted)))
}

/// The ground truth of a benchmark file with so many queries, if it has one.
pub(crate) fn truth(path: &Path, queries: usize) -> Result<Option<Truth>> {
    let file = File::open_streaming(path)?;
    let present = file.root().datasets()?.iter().any(|name| name == "neighbors");
    present.then(|| read_truth(&file, queries)).transpose()
}

fn read_truth(file: &File, queries: usize) -> Result<Truth> {
    let (vectors, _) = Rows::open(file, "train")?.shape;
    let neighbours = Rows::open(file, "neighbors")?;
    let (lists, k) = neighbours.shape;
    if lists != queries as u64 || k == 0 || k > vectors {
        refuse!(
            "its ground truth has {lists} lists of {k}, which does not fit {queries} queries and {vectors} vectors"
        );
    }
    let rows = neighbours.dataset.read_i64()?.into_iter().map(|row| match u64::try_from(row) {
        Ok(row) if row < vectors => Ok(row),
        _ => refuse!("its ground truth names row {row}, but there are {vectors} vectors"),
    });
    Ok(Truth { k: k as usize, rows: rows.collect::<Result<_>>()? })
}
