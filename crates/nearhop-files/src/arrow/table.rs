//! A table in one file or in many parts.

use std::collections::HashSet;

use super::cells;
use super::export::METRIC;
use super::layout::{self, ColumnPath, Layout, column_at};
use super::part::{Part, PartFile, Rows};
use crate::columns::{Columns, IndexCheck, SAMPLE_ROWS};
use crate::error::refuse;
use crate::input::{FileMetric, Input, Source, check_dim, no_vectors};
use crate::{AttributeColumns, Options, Result, Vectors};

/// The values that are decoded at a time, which stay in cache.
const BATCH_VALUES: usize = 1 << 16;
/// Where columns hold one value a row, each has a cost per batch that this many rows repay.
const SCALAR_BATCH_ROWS: usize = 1024;

pub fn open(files: Vec<PartFile>, options: &Options) -> Result<Input> {
    let mut firsts = files.iter().map(|file| first_rows(file, files.len() > 1, SAMPLE_ROWS));
    let (first, sample) = firsts.find_map(Result::transpose).ok_or_else(no_vectors)??;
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

    let plan = Plan { layout: Layout::new(&columns, &chosen), in_use: columns.paths_in_use(&chosen), options, dim };
    let (parts, rows) = plan.check_parts(files, &sample)?;
    let parts = Parts { has_several: parts.len() > 1, waiting: parts.into_iter(), current: None };
    let metric = metric.map_or(FileMetric::Unstated, FileMetric::Stated);
    Ok(Input { columns: used, notes, metric, ..Input::new(dim as u64, rows, parts)? })
}

/// With every column. None for a part without rows.
fn first_rows(file: &PartFile, among_others: bool, rows: usize) -> Result<Option<(Part, Rows)>> {
    file.guard(|| {
        let mut part = Part::open(file, among_others, &|_| true, rows)?;
        Ok(part.next(rows)?.map(|rows| (part, rows)))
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
}

impl Plan<'_> {
    /// Looking at every part now refuses an odd one before the build, not at its end. Returns each with its layout, and
    /// about how many rows they have.
    fn check_parts(&self, files: Vec<PartFile>, sample: &Rows) -> Result<(Vec<(PartFile, Layout)>, u64)> {
        let is_text = |rows: &Rows| self.layout.first_key(rows).map(|key| key.map(|key| key.as_text().is_some()));
        let has_several = files.len() > 1;
        let mut parts = Vec::new();
        let mut all_rows = 0u64;
        for file in files {
            let layout = match first_rows(&file, has_several, 1)? {
                None => self.layout.clone(),
                Some((part, rows)) => file.guard(|| {
                    self.layout.read_vectors(&rows, self.dim, &mut Vec::new())?;
                    if is_text(&rows)? != is_text(sample)? {
                        refuse!("its keys and those of the first part are not both integers or both text");
                    }
                    let by_size = file.path.metadata()?.len() / (self.dim * size_of::<f32>()) as u64;
                    all_rows = all_rows.saturating_add(part.stated_rows().unwrap_or(by_size));
                    self.with_attributes(&layout::sample(&rows, part.index.as_deref()))
                })?,
            };
            parts.push((file, layout));
        }
        Ok((parts, all_rows))
    }

    /// A later part may have more columns than the first.
    fn with_attributes(&self, columns: &Columns) -> Result<Layout> {
        let mut layout = self.layout.clone();
        if self.options.attributes != AttributeColumns::None {
            let attributes = columns.attributes(&self.in_use, self.options)?;
            layout.attributes = attributes.into_iter().map(|(name, at)| (name, columns.all[at].path.clone())).collect();
        }
        Ok(layout)
    }
}

struct Parts {
    waiting: std::vec::IntoIter<(PartFile, Layout)>,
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
            let Some((file, layout)) = self.waiting.next() else { return Ok(()) };
            let roots = layout.roots();
            let batch_rows = if layout.is_list { BATCH_VALUES.div_ceil(into.dim) } else { SCALAR_BATCH_ROWS };
            let part = file.guard(|| Part::open(&file, self.has_several, &|name| roots.contains(name), batch_rows))?;
            self.current = Some((file, layout, part));
        }
    }
}
