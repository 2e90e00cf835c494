//! Streams a vector file into an index.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nearhop::internal::{Adder, require_memory};
use nearhop::{Add, Index, ShardBuilder};
use nearhop_files::{Reader, Vectors};

use crate::files::in_file;
use crate::keys::KeyKind;
use crate::output::{self, count};

const BAR: &str = "{wide_bar} {human_pos} of {human_len} vectors, {eta} left";
const MOST_BATCH_BYTES: usize = 96 << 20;
/// Reading ahead holds a second batch, which must not take the memory that the index needs for the first.
const SPARE_BATCHES: usize = 4;

pub(crate) struct Ingested {
    /// Keys that the index did not have.
    pub added: usize,
    /// Rows whose key the index had, or an earlier row.
    pub replaced: usize,
    pub reading: Duration,
}

pub(crate) fn ingest(
    index: &Index,
    add: Adder,
    reader: Reader,
    path: &Path,
    threads: Option<usize>,
) -> Result<Ingested> {
    let kind = KeyKind::of(index);
    let before = index.len();
    let mut first_repeat = None;
    let (rows, reading) = stream(reader, path, Some(index), threads, |batch, bar| {
        kind.adapt(batch.keys.as_deref_mut().unwrap_or_default());
        // Replacing is what `add` is for, so there only a repeat within the batch is worth naming.
        first_repeat = first_repeat.take().or_else(|| find_repeat(batch, (before == 0).then_some(index)));
        let mut progress = advance(bar, batch.first_row);
        let options = Add {
            keys: batch.keys.as_deref(),
            attributes: batch.attributes.as_ref(),
            threads,
            progress: Some(&mut progress),
        };
        match add(&batch.values, options) {
            Err(error @ (nearhop::Error::Io(_) | nearhop::Error::Corrupt(_))) => Err(error.into()),
            other => Ok(other.map(drop).map_err(|error| batch.explain(error))?),
        }
    })?;
    let added = index.len() - before;
    Ok(Ingested { added, replaced: rows - added, reading }.noting(path, first_repeat))
}

/// Builds and commits the shards of `folder`.
pub(crate) fn ingest_shards(
    mut builder: ShardBuilder,
    folder: &Path,
    reader: Reader,
    path: &Path,
    threads: Option<usize>,
) -> Result<Ingested> {
    let mut first_repeat = None;
    let (rows, reading) = stream(reader, path, None, threads, |batch, _| {
        first_repeat = first_repeat.take().or_else(|| find_repeat(batch, None));
        match builder.add_with_attributes(&batch.values, batch.keys.as_deref(), batch.attributes.as_ref()) {
            unwritten @ Err(nearhop::Error::Io(_)) => in_file(folder, unwritten),
            other => Ok(other.map_err(|error| batch.explain(error))?),
        }
    })?;
    let built = builder.finish(threads, Some(&mut advance(&progress_bar(rows as u64)?, 0)));
    let added = in_file(folder, built)?.vectors();
    let repeat = first_repeat.or_else(|| (added < rows).then(|| "some rows repeat a key".to_owned()));
    Ok(Ingested { added, replaced: rows - added, reading }.noting(path, repeat))
}

impl Ingested {
    fn noting(self, path: &Path, repeat: Option<String>) -> Self {
        if let Some(repeat) = repeat {
            let replaced = count(self.replaced, "vector");
            output::notes(
                path,
                &[format!("{repeat}; a key keeps its last row ({replaced} replaced), or pass --no-keys")],
            );
        }
        self
    }
}

/// Hands each batch to `take` while the next is read. Returns the number of rows, and the time spent waiting for them.
fn stream(
    mut reader: Reader,
    path: &Path,
    index: Option<&Index>,
    threads: Option<usize>,
    mut take: impl FnMut(&mut Vectors, &ProgressBar) -> Result<()>,
) -> Result<(usize, Duration)> {
    let expected_rows = reader.expected_rows();
    let bar = progress_bar(expected_rows)?;
    let next_rows = || index.map_or(0, batch_rows);
    let start = Instant::now();
    let mut busy = Duration::ZERO;
    let mut rows = 0;
    let mut next = reader.next_batch_of(next_rows())?;
    while let Some(batch) = next {
        bar.suspend(|| output::notes(path, &batch.notes));
        rows += batch.len();
        bar.set_length(expected_rows.max(rows as u64));
        let wanted = next_rows();
        let reads_ahead = threads != Some(1) && require_memory(SPARE_BATCHES * size_of_val(&batch.values[..])).is_ok();
        let mut add = |mut batch: Vectors| {
            let start = Instant::now();
            take(&mut batch, &bar).map(|()| busy += start.elapsed())
        };
        next = if reads_ahead {
            side_by_side(|| add(batch), || reader.next_batch_of(wanted))??
        } else {
            add(batch)?;
            reader.next_batch_of(wanted)?
        };
        bar.set_position(rows as u64);
    }
    Ok((rows, start.elapsed() - busy))
}

/// Runs `aside` on a thread of its own.
fn side_by_side<T: Send>(main: impl FnOnce() -> Result<()>, aside: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| {
        let aside = thread::Builder::new().spawn_scoped(scope, aside).context("cannot start a thread")?;
        main().map(|()| aside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// An index lays out each batch by region, so larger ones build and search faster. They grow with the index, to an
/// eighth of the bytes of its vectors.
fn batch_rows(index: &Index) -> usize {
    MOST_BATCH_BYTES.min(index.vector_bytes() / 8) / (index.dim() * size_of::<f32>())
}

/// It draws on standard error, and only if that is a terminal.
fn progress_bar(rows: u64) -> Result<ProgressBar> {
    Ok(ProgressBar::new(rows).with_style(ProgressStyle::with_template(BAR)?).with_finish(ProgressFinish::AndClear))
}

fn advance(bar: &ProgressBar, first_row: u64) -> impl FnMut(usize, usize) -> ControlFlow<()> {
    move |done, _| {
        bar.set_position(first_row + done as u64);
        ControlFlow::Continue(())
    }
}

/// The first row whose key an earlier row has, in this batch or in the index of the batches before it.
fn find_repeat(batch: &Vectors, earlier: Option<&Index>) -> Option<String> {
    let mut seen = HashSet::new();
    let mut keys = batch.keys.iter().flatten().enumerate();
    let (row, key) = keys.find(|&(_, key)| !seen.insert(key) || earlier.is_some_and(|index| index.contains(key)))?;
    Some(format!("{} repeats the key {:?}", batch.place(row), key.to_string()))
}
