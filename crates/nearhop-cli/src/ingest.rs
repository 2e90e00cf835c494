//! Streams a vector file into an index.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nearhop::{Add, Index};
use nearhop_files::{Reader, Vectors};

use crate::keys::KeyKind;
use crate::output::{self, count};

const BAR: &str = "{wide_bar} {human_pos} of {human_len} vectors, {eta} left";

#[derive(Default)]
pub(crate) struct Ingested {
    /// Keys that the index did not have.
    pub added: usize,
    /// Rows whose key the index had, or an earlier row.
    pub replaced: usize,
    pub reading: Duration,
}

pub(crate) fn check_dim(index: &Index, reader: &Reader, path: &Path) -> Result<()> {
    let (found, wanted) = (reader.dim(), index.dim());
    ensure!(found == wanted, "{}: the vectors have {found} dimensions, but the index has {wanted}", path.display());
    Ok(())
}

pub(crate) fn ingest(index: &Index, mut reader: Reader, path: &Path, threads: Option<usize>) -> Result<Ingested> {
    // It draws on standard error, and only if that is a terminal.
    let bar = ProgressBar::new(reader.expected_rows())
        .with_style(ProgressStyle::with_template(BAR)?)
        .with_finish(ProgressFinish::AndClear);
    let (kind, before) = (KeyKind::of(index), index.len());
    let mut ingested = Ingested::default();
    let mut first_repeat = None;
    loop {
        let start = Instant::now();
        let Some(mut batch) = reader.next_batch()? else { break };
        ingested.reading += start.elapsed();
        if !batch.notes.is_empty() {
            bar.suspend(|| output::notes(path, &batch.notes));
        }
        kind.adapt(batch.keys.as_deref_mut().unwrap_or_default());
        // Replacing is what `add` is for, so there only a repeat within the batch is worth naming.
        first_repeat = first_repeat.or_else(|| find_repeat(&batch, (before == 0).then_some(index)));

        let rows = batch.first_row + batch.len() as u64;
        bar.set_length(reader.expected_rows().max(rows));
        let mut progress = |done: usize, _| {
            bar.set_position(batch.first_row + done as u64);
            ControlFlow::Continue(())
        };
        let options = Add { keys: batch.keys.as_deref(), threads, progress: Some(&mut progress) };
        index.add_with(&batch.values, options).map_err(|error| batch.explain(error))?;
        ingested.added = index.len() - before;
        ingested.replaced = rows as usize - ingested.added;
    }
    bar.finish_and_clear();
    if let Some(repeat) = first_repeat {
        let replaced = count(ingested.replaced, "vector");
        output::notes(path, &[format!("{repeat}; a key keeps its last row ({replaced} replaced), or pass --no-keys")]);
    }
    Ok(ingested)
}

/// The first row whose key an earlier row has, in this batch or in the index of the batches before it.
fn find_repeat(batch: &Vectors, earlier: Option<&Index>) -> Option<String> {
    let mut seen = HashSet::new();
    let mut keys = batch.keys.iter().flatten().enumerate();
    let (row, key) = keys.find(|&(_, key)| !seen.insert(key) || earlier.is_some_and(|index| index.contains(key)))?;
    Some(format!("{} repeats the key {:?}", batch.place(row), key.to_string()))
}
