//! Rows of results, printed or written to a file.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use comfy_table::{CellAlignment, Table, presets};
use nearhop::internal::Searchable;
use nearhop::{Attributes, Key, KeyType, Value};
use nearhop_files::{ColumnType, ParquetWriter};

use crate::files::write_file;

/// The keys whose attributes are read at a time.
pub(crate) const PART_KEYS: usize = 4096;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Jsonl,
    Parquet,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub(crate) struct ResultArgs {
    /// Write to this .parquet, .csv or .jsonl file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How to write the results [default: by the file's suffix, or table]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The attributes to show with each key
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub show: Vec<String>,
}

pub(crate) type Column = (String, ColumnType);

impl ResultArgs {
    pub(crate) fn format(&self) -> Result<Format> {
        let Some(path) = &self.output else {
            ensure!(self.format != Some(Format::Parquet), "Parquet needs a file; pass -o");
            return Ok(self.format.unwrap_or(Format::Table));
        };
        let by_suffix = || Format::from_str(path.extension()?.to_str()?, true).ok();
        self.format
            .or_else(by_suffix)
            .with_context(|| format!("{}: end the name in .parquet, .csv or .jsonl, or pass --format", path.display()))
    }

    /// The attributes to show for each key.
    pub(crate) fn attributes(&self, index: &dyn Searchable, keys: &[Key]) -> Result<Vec<Attributes>> {
        if self.show.is_empty() {
            return Ok(vec![Attributes::new(); keys.len()]);
        }
        Ok(index.attributes(keys, Some(&self.show.iter().map(String::as_str).collect::<Vec<_>>()))?)
    }

    /// The same as cells, in the order of their columns.
    pub(crate) fn cells(&self, attributes: &Attributes) -> impl Iterator<Item = Value> {
        self.show.iter().map(|name| attributes.get(name).cloned().into())
    }

    /// A column for each attribute to show, with this before its name.
    pub(crate) fn shown_columns(&self, index: &dyn Searchable, prefix: &str) -> Result<Vec<Column>> {
        self.attributes(index, &[])?;
        let mut types = vec![ColumnType::Unknown; self.show.len()];
        // Parquet states its types before any row, so they must fit every key that could come.
        let keys = if self.format()? == Format::Parquet && !self.show.is_empty() { index.keys() } else { Vec::new() };
        for keys in keys.chunks(PART_KEYS) {
            for attributes in self.attributes(index, keys)? {
                types
                    .iter_mut()
                    .zip(self.cells(&attributes))
                    .for_each(|(kind, cell)| *kind = std::mem::take(kind).widened(&cell));
            }
        }
        Ok(self.show.iter().map(|name| format!("{prefix}{name}")).zip(types).collect())
    }

    /// Runs `fill`, whose rows go to standard output, or replace the file once they are all there.
    pub(crate) fn write(&self, fill: impl FnOnce(Results) -> Result<()>) -> Result<()> {
        let format = self.format()?;
        let Some(path) = &self.output else { return fill(Results::new(format, &mut io::stdout())) };
        write_file(path, |file| fill(Results::new(format, file)))
    }
}

pub(crate) fn key_column(name: &str, key_type: Option<KeyType>) -> Column {
    (name.to_owned(), ColumnType::of_keys(key_type))
}

/// Results whose columns are still to be named.
pub(crate) struct Results<'a> {
    format: Format,
    pub out: &'a mut (dyn Write + Send),
}

pub(crate) enum Rows<'a> {
    Table(Vec<Column>, &'a mut (dyn Write + Send)),
    Csv(Box<csv::Writer<&'a mut (dyn Write + Send)>>),
    Jsonl(Vec<Column>, &'a mut (dyn Write + Send)),
    Parquet(Box<ParquetWriter<&'a mut (dyn Write + Send)>>),
}

impl<'a> Results<'a> {
    fn new(format: Format, out: &'a mut (dyn Write + Send)) -> Self {
        Self { format, out }
    }

    pub(crate) fn with_columns(self, mut columns: Vec<Column>) -> Result<Rows<'a>> {
        for at in 0..columns.len() {
            while columns[..at].iter().any(|earlier| earlier.0 == columns[at].0) {
                columns[at].0.insert_str(0, "attribute.");
            }
        }
        Ok(match self.format {
            Format::Table => Rows::Table(columns, self.out),
            Format::Jsonl => Rows::Jsonl(columns, self.out),
            Format::Parquet => Rows::Parquet(Box::new(ParquetWriter::new(self.out, &columns)?)),
            Format::Csv => {
                let mut csv = csv::Writer::from_writer(self.out);
                csv.write_record(columns.iter().map(|column| for_spreadsheet(&column.0))).map_err(as_io)?;
                Rows::Csv(Box::new(csv))
            }
        })
    }
}

impl Rows<'_> {
    pub(crate) fn write(&mut self, rows: Vec<Vec<Value>>) -> Result<()> {
        match self {
            Self::Parquet(parquet) => parquet.write(&rows)?,
            Self::Csv(csv) => {
                for row in rows {
                    csv.write_record(row.iter().map(|cell| as_text(cell, for_spreadsheet))).map_err(as_io)?;
                }
                csv.flush()?;
            }
            Self::Jsonl(columns, out) => {
                let names = || columns.iter().map(|column| column.0.clone());
                let lines = rows.into_iter().map(|row| format!("{}\n", Value::Object(names().zip(row).collect())));
                out.write_all(lines.collect::<String>().as_bytes())?;
            }
            Self::Table(columns, out) => {
                let mut table = Table::new();
                table.load_style(presets::NOTHING).set_header(columns.iter().map(|column| for_terminal(&column.0)));
                table.add_rows(
                    rows.iter().map(|row| row.iter().map(|cell| for_terminal(&as_text(cell, str::to_owned)))),
                );
                for (column, (name, _)) in table.column_iter_mut().zip(&*columns) {
                    if name == "query" || name == "rank" {
                        column.set_cell_alignment(CellAlignment::Right);
                    }
                }
                writeln!(out, "{}", table.trim_fmt())?;
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        match self {
            Self::Parquet(parquet) => Ok(parquet.finish()?),
            Self::Csv(mut csv) => Ok(csv.flush()?),
            _ => Ok(()),
        }
    }
}

/// So that a closed pipe is known for what it is.
fn as_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// `escape` is for strings alone.
fn as_text(cell: &Value, escape: fn(&str) -> String) -> String {
    match cell {
        Value::Null => String::new(),
        Value::Text(text) => escape(text),
        Value::Float(number) => number.to_string(),
        other => other.to_string(),
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula, or turn into a number or a date.
///
/// Text that starts with one gets another, so dropping one leading apostrophe always gives it back.
fn for_spreadsheet(text: &str) -> String {
    let formula = text.starts_with(['\t', '\r', '\'']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let numeric = text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || ".,:/-+%eE ".contains(c));
    if formula || numeric { format!("'{text}") } else { text.to_owned() }
}

/// Spells out line breaks and escape codes, which a terminal would obey.
fn for_terminal(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
