//! Reads vectors and queries for measuring.

use std::path::Path;

use anyhow::Result;
use nearhop::Metric;
use nearhop_files::Reader;
use nearhop_lab::Reservoir;

use crate::args::InputArgs;

/// A random sample of at most `limit` rows. Every row is checked, so an error names its place in the file.
pub fn sample(reader: Reader, path: &Path, metric: Metric, limit: usize, seed: u64) -> Result<Vec<f32>> {
    sample_and_measure(reader, path, metric, limit, seed).map(|(vectors, _)| vectors)
}

/// The same, and the mean bytes of a row's attributes.
pub fn sample_and_measure(
    mut reader: Reader,
    path: &Path,
    metric: Metric,
    limit: usize,
    seed: u64,
) -> Result<(Vec<f32>, usize)> {
    let mut rows = 0;
    let mut bytes = 0;
    let mut reservoir = Reservoir::new(limit, seed);
    while let Some(batch) = reader.next_batch()? {
        crate::output::notes(path, &batch.notes);
        metric.check_rows(&batch.values, batch.dim).map_err(|error| batch.explain(error))?;
        batch.values.chunks(batch.dim).for_each(|vector| reservoir.offer(vector));
        rows += batch.len();
        bytes += batch.attributes.map_or(0, |table| table.index_bytes());
    }
    Ok((reservoir.into_vectors(), bytes.div_ceil(rows)))
}

/// As [`sample`], for queries to search vectors of `dim` dimensions with.
pub fn queries(args: &InputArgs, path: &Path, dim: usize, metric: Metric, limit: usize, seed: u64) -> Result<Vec<f32>> {
    sample(args.open_queries(path, dim)?, path, metric, limit, seed)
}
