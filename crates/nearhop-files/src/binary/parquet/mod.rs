//! Parquet list columns, in one file or a folder of parts.

mod column;
mod contain;

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};

use self::column::{Column, Content};
use self::contain::contain;
use crate::error::refuse;
use crate::input::{Input, Source, no_vectors};
use crate::{Error, Options, Result, Vectors, columns};

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::new(format!("it cannot be read as Parquet ({error})"))
    }
}

pub(crate) fn open(path: &Path, options: &Options, is_part: fn(&Path) -> bool) -> Result<Input> {
    let mut paths = Vec::new();
    if path.is_dir() {
        find_parts(path, is_part, &mut paths)?;
        if paths.is_empty() {
            refuse!("the folder has no Parquet files in it");
        }
        paths.sort();
    } else {
        paths.push(path.to_owned());
    }

    // Looking at every part now refuses an odd one before the build, not at its end.
    let mut first: Option<Shape> = None;
    let mut rows = 0u64;
    for path in &paths {
        let part = Part::open(path, options)?;
        rows = rows.saturating_add(part.file.metadata().file_metadata().num_rows() as u64);
        let Some(shape) = contain(|| part.shape()).map_err(|error| error.in_file(path))? else { continue };
        let first = first.get_or_insert_with(|| shape.clone());
        if shape != *first {
            return Err(Error::new(format!("it has {shape}, but the first part has {first}")).in_file(path));
        }
    }
    let dim = first.ok_or_else(no_vectors)?.dim;
    Input::new(dim as u64, rows, Parts { paths: paths.into_iter(), options: options.clone(), current: None })
}

/// Walks partition folders too. Writers mark their bookkeeping, such as `_SUCCESS`, with a leading `_` or `.`.
fn find_parts(folder: &Path, is_part: fn(&Path) -> bool, parts: &mut Vec<PathBuf>) -> Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if matches!(entry.file_name().as_encoded_bytes(), [b'_' | b'.', ..]) {
            continue;
        }
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            find_parts(&path, is_part, parts)?;
        } else if is_part(&path) {
            parts.push(path);
        }
    }
    Ok(())
}

/// What the parts of a folder must agree on.
#[derive(Clone, PartialEq)]
struct Shape {
    dim: usize,
    keys: Option<Content>,
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let keys = match self.keys {
            None => "no",
            Some(Content::Text) => "text",
            Some(_) => "integer",
        };
        write!(f, "{} dimensions and {keys} keys", self.dim)
    }
}

struct Parts {
    paths: std::vec::IntoIter<PathBuf>,
    options: Options,
    current: Option<Part>,
}

impl Source for Parts {
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<()> {
        loop {
            if let Some(part) = &mut self.current
                && contain(|| part.read(limit, into)).map_err(|error| error.in_file(&part.path))? > 0
            {
                return Ok(());
            }
            let Some(path) = self.paths.next() else { return Ok(()) };
            self.current = Some(Part::open(&path, &self.options)?);
        }
    }
}

struct Part {
    path: PathBuf,
    file: SerializedFileReader<File>,
    /// Positions among the schema's leaves.
    vector_leaf: usize,
    key_leaf: Option<usize>,
    unread_groups: Range<usize>,
    group: Option<Group>,
    row: u64,
}

/// The row group being read.
struct Group {
    vectors: Column,
    keys: Option<Column>,
    rows_left: usize,
}

impl Part {
    fn open(path: &Path, options: &Options) -> Result<Self> {
        let open = || {
            let file = SerializedFileReader::new(File::open(path)?)?;
            let leaves = file.metadata().file_metadata().schema_descr().columns();
            let holding = |wanted: &[Content]| -> (Vec<_>, Vec<_>) {
                let fitting = leaves.iter().enumerate().filter(|(_, leaf)| wanted.contains(&Content::of(leaf)));
                fitting.map(|(position, leaf)| (column::name(leaf), position)).unzip()
            };
            let (names, lists) = holding(&[Content::List]);
            let wanted = options.column.as_deref();
            let vector_leaf = lists[columns::choose_vectors(&names, wanted, "column with lists of numbers")?];
            let (names, scalars) = holding(&[Content::Integer, Content::Text, Content::OtherScalar]);
            let key_leaf = columns::choose_keys(&names, options)?.map(|chosen| scalars[chosen]);
            let unread_groups = 0..file.num_row_groups();
            Ok(Self { path: path.to_owned(), file, vector_leaf, key_leaf, unread_groups, group: None, row: 0 })
        };
        contain(open).map_err(|error| error.in_file(path))
    }

    /// `None` for a part without rows.
    fn shape(mut self) -> Result<Option<Shape>> {
        let Some(group) = self.group_with_rows()? else { return Ok(None) };
        Ok(Some(Shape { dim: group.vectors.first_length()?, keys: group.keys.as_ref().map(Column::content) }))
    }

    fn group_with_rows(&mut self) -> Result<Option<&mut Group>> {
        while self.group.as_ref().is_none_or(|group| group.rows_left == 0) {
            let Some(next) = self.unread_groups.next() else { return Ok(None) };
            let group = self.file.get_row_group(next)?;
            self.group = Some(Group {
                vectors: Column::open(&*group, self.vector_leaf)?,
                keys: self.key_leaf.map(|leaf| Column::open(&*group, leaf)).transpose()?,
                rows_left: group.metadata().num_rows() as usize,
            });
        }
        Ok(self.group.as_mut())
    }

    /// Returns the number of rows read.
    fn read(&mut self, limit: usize, into: &mut Vectors) -> Result<usize> {
        let first_row = self.row;
        let Some(group) = self.group_with_rows()? else { return Ok(0) };
        let rows = limit.min(group.rows_left);
        group.rows_left -= rows;
        group.vectors.read_vectors(first_row, rows, into.dim, &mut into.values)?;
        if let Some(keys) = &mut group.keys {
            keys.read_keys(first_row, rows, into.keys_mut())?;
        }
        self.row += rows as u64;
        Ok(rows)
    }
}
