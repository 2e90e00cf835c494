//! A table in one file or in many parts.

use std::collections::{HashSet, VecDeque};

use super::batches::Encoding;
use super::cells;
use super::export::METRIC;
use super::layout::{self, ColumnPath, Layout, column_at};
use super::part::{Part, PartFile, Rows};
use crate::columns::{IndexCheck, SAMPLE_ROWS};
use crate::error::refuse;
use crate::input::{FileMetric, Input, Source, check_dim, no_vectors};
use crate::{AttributeColumns, Options, Result, Vectors};

/// The values that are decoded at a time, which stay in cache.
const BATCH_VALUES: usize = 1 << 16;
/// Where columns hold one value a row, each has a cost per batch that this many rows repay.
const SCALAR_BATCH_ROWS: usize = 1024;

pub fn open(mut files: Vec<PartFile>, options: &Options) -> Result<Input> {
    let has_several = files.len() > 1;
    let with_rows = |(at, file)| Some(first_rows(file, has_several).transpose()?.map(|found| (at, found)));
    let (empty_parts, (first, sample)) = files.iter().enumerate().find_map(with_rows).ok_or_else(no_vectors)??;
    files.drain(..empty_parts);
    let columns = layout::sample(&sample, first.index.as_deref());
    let mut notes = Vec::new();
    let mut chosen = columns.choose(options)?;
    if let Some(index) = chosen.key.filter(|_| chosen.key_is_index).map(|at| &columns.all[at])
        && !check_index(&files, &index.path)?.holds_keys(&index.name, &mut notes)
    {
        chosen.key = None;
    }
    let dim = check_dim(columns.dim(&chosen.vector) as u64)?;
    let used = columns.describe(&chosen, options, &mut notes)?;
    let metric = first.schema().metadata().get(METRIC).and_then(|name| name.parse().ok());

    let layout = Layout::new(&columns, &chosen);
    let has_text_keys = files[0].guard(|| layout.has_text_keys(&sample))?;
    let plan = Plan { layout, in_use: columns.paths_in_use(&chosen), options, dim, has_text_keys };
    let (first_layout, mut rows) = plan.check(&files[0], &first, &sample)?;
    // Looking at every part now refuses an odd one before the build, not at its end.
    let mut waiting = VecDeque::new();
    for file in files.split_off(1) {
        if let Some((part, sample)) = first_rows(&file, has_several)? {
            let (layout, own_rows) = plan.check(&file, &part, &sample)?;
            rows = rows.saturating_add(own_rows);
            waiting.push_back((file, layout));
        }
    }
    let mut parts = Parts { waiting, has_several, current: None };
    match files.remove(0) {
        // Its first batch may be most of the file, and is not worth decoding again.
        file if file.encoding == Encoding::Ipc => parts.current = Some((file, first_layout, first)),
        file => parts.waiting.push_front((file, first_layout)),
    }
    let metric = metric.map_or(FileMetric::Unstated, FileMetric::Stated);
    Ok(Input { columns: used, notes, metric, ..Input::new(dim as u64, rows, parts)? })
}

/// With every column. None for a part without rows.
fn first_rows(file: &PartFile, among_others: bool) -> Result<Option<(Part, Rows)>> {
    file.guard(|| {
        let mut part = Part::open(file, among_others, &|_| true, SAMPLE_ROWS)?;
        Ok(part.peek(SAMPLE_ROWS)?.map(|rows| (part, rows)))
    })
}

fn check_index(files: &[PartFile], path: &[String]) -> Result<IndexCheck> {
    let mut check = IndexCheck::default();
    for file in files {
        file.guard(|| {
            let mut part = Part::open(file, true, &|name| name == path[0], BATCH_VALUES)?;
            while let Some(rows) = part.next(BATCH_VALUES)? {
                let column = column_at(&rows, path).ok();
                (0..rows.len)
                    .for_each(|row| check.see(column.and_then(|column| cells::key(column, row).ok()).as_ref()));
            }
            Ok(())
        })?;
    }
    Ok(check)
}

/// What the first part has settled for all.
struct Plan<'a> {
    layout: Layout,
    in_use: HashSet<ColumnPath>,
    options: &'a Options,
    dim: usize,
    has_text_keys: Option<bool>,
}

impl Plan<'_> {
    /// Returns the layout of a part that starts with this `sample`, and about how many rows it has.
    fn check(&self, file: &PartFile, part: &Part, sample: &Rows) -> Result<(Layout, u64)> {
        file.guard(|| {
            self.layout.read_vectors(sample, self.dim, &mut Vec::new())?;
            if self.layout.has_text_keys(sample)? != self.has_text_keys {
                refuse!("its keys and those of the first part are not both integers or both text");
            }
            let mut layout = self.layout.clone();
            // A later part may have more columns than the first.
            if self.options.attributes != AttributeColumns::None {
                let columns = layout::sample(sample, part.index.as_deref());
                let attributes = columns.attributes(&self.in_use, self.options)?.into_iter();
                layout.attributes = attributes.map(|(name, at)| (name, columns.all[at].path.clone())).collect();
            }
            let by_size = file.path.metadata()?.len() / (self.dim * size_of::<f32>()) as u64;
            Ok((layout, part.stated_rows().unwrap_or(by_size)))
        })
    }
}

struct Parts {
    waiting: VecDeque<(PartFile, Layout)>,
    has_several: bool,
    current: Option<(PartFile, Layout, Part)>,
}

impl Source for Parts {
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<()> {
        loop {
            if let Some((file, layout, part)) = &mut self.current
                && file.guard(|| part.next(limit)?.map(|rows| layout.read(&rows, into)).transpose())?.is_some()
            {
                return Ok(());
            }
            let Some((file, layout)) = self.waiting.pop_front() else { return Ok(()) };
            let roots = layout.roots();
            let batch_rows = if layout.is_list { BATCH_VALUES.div_ceil(into.dim) } else { SCALAR_BATCH_ROWS };
            let part = file.guard(|| Part::open(&file, self.has_several, &|name| roots.contains(name), batch_rows))?;
            self.current = Some((file, layout, part));
        }
    }
}
