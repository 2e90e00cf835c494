//! The queries and ground truth of an ann-benchmarks file.

use std::path::Path;

use crate::binary::hdf5::{self, Truth};
use crate::{Options, Result, Vectors, format, read};

/// What a benchmark file holds beside its vectors.
#[derive(Clone, Debug)]
pub struct Benchmark {
    pub queries: Vectors,
    pub truth: Option<Truth>,
}

/// The queries and ground truth of an ann-benchmarks or VIBE file, or `None` for any file without queries.
pub fn read_benchmark(path: impl AsRef<Path>) -> Result<Option<Benchmark>> {
    let path = path.as_ref();
    benchmark(path).map_err(|error| error.in_file(path))
}

fn benchmark(path: &Path) -> Result<Option<Benchmark>> {
    if !format::is_hdf5(path)? || !hdf5::is_benchmark(path)? {
        return Ok(None);
    }
    let queries = read(path, &Options { queries: true, no_keys: true, ..Options::default() })?;
    Ok(Some(Benchmark { truth: hdf5::truth(path, queries.len())?, queries }))
}
