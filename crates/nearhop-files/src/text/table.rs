//! Reads a table's rows by its layout, and refuses any that does not fit.

use std::path::Path;

use nearhop::Key;

use super::cell::{self, Look};
use super::file::{self, parse_key};
use super::layout::{Layout, VectorCells};
use super::records::{Dialect, Record, Records, Sample};
use super::typing::{Guess, Reading};
use crate::columns::text_key;
use crate::error::{quoted, refuse};
use crate::input::{Input, Source, check_length};
use crate::{Error, Options, Place, Result, Vectors};

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    let sample = Sample::take(path)?;
    let mut notes = Vec::new();
    let layout = Layout::find(&sample, options, &mut notes)?;
    let integer_keys = match layout.key {
        Some(column) if !layout.words => {
            has_integer_keys(Body::open(path, sample.dialect, &layout)?, column, &mut notes)?
        }
        _ => false,
    };
    let readings = guess_readings(Body::open(path, sample.dialect, &layout)?, &layout, &mut notes)?;
    let dim = layout.dim as u64;
    let rows = layout.promised_rows.unwrap_or(sample.expected_rows);
    let table = Table { body: Body::open(path, sample.dialect, &layout)?, layout, integer_keys, readings, rows: 0 };
    let mut input = Input::new(dim, rows, table)?;
    input.notes = notes;
    Ok(input)
}

/// An index has one kind of key, and the last row can still decide which. So this looks ahead through the file.
fn has_integer_keys(mut body: Body, column: usize, notes: &mut Vec<String>) -> Result<bool> {
    let mut integers = 0;
    while body.advance()? {
        let cell = body.record.cell(column).trim_ascii();
        let text = String::from_utf8_lossy(cell);
        if parse_key(&text).is_some() {
            integers += 1;
        } else if !cell.is_empty() {
            if integers > 0 || Look::of(cell).is_number() {
                notes.push(format!(
                    "the keys are read as text because of {} on line {}",
                    quoted(&text),
                    body.record.line
                ));
            }
            return Ok(false);
        }
    }
    Ok(true)
}

/// The last row can still decide what a column of attributes holds, so this too looks ahead.
fn guess_readings(mut body: Body, layout: &Layout, notes: &mut Vec<String>) -> Result<Vec<Reading>> {
    let mut guesses: Vec<_> = layout.attributes.iter().map(|_| Guess::new(layout.decimal_mark)).collect();
    while !guesses.iter().all(Guess::is_settled) && body.advance()? {
        for (guess, (_, column)) in guesses.iter_mut().zip(&layout.attributes) {
            guess.see(body.record.cell(*column), body.record.line);
        }
    }
    guesses.into_iter().zip(&layout.attributes).map(|(guess, (name, _))| guess.finish(name, notes)).collect()
}

/// The records from the first row of data on, without blank lines and comments.
struct Body {
    records: Records,
    record: Record,
    first_line: u64,
    /// `#` starts a comment only where a row must start with a number. Elsewhere it may start a key.
    has_comments: bool,
    /// A line of bare separators since the last row.
    empty_row: Option<u64>,
}

impl Body {
    fn open(path: &Path, dialect: Dialect, layout: &Layout) -> Result<Self> {
        Ok(Self {
            records: Records::new(file::open(path)?, dialect),
            record: Record::default(),
            first_line: layout.first_line,
            has_comments: dialect.is_spaced() && layout.vector.columns().contains(&0),
            empty_row: None,
        })
    }

    fn advance(&mut self) -> Result<bool> {
        self.empty_row = None;
        while self.records.read(&mut self.record)? {
            let record = &self.record;
            if record.line < self.first_line || self.has_comments && record.is_comment() {
                continue;
            }
            if !record.is_blank() {
                return Ok(true);
            }
            if record.len() > 1 {
                self.empty_row.get_or_insert(record.line);
            }
        }
        Ok(false)
    }
}

struct Table {
    body: Body,
    layout: Layout,
    integer_keys: bool,
    /// For each attribute.
    readings: Vec<Reading>,
    rows: u64,
}

impl Source for Table {
    fn read(&mut self, _limit: usize, into: &mut Vectors) -> Result<()> {
        if !self.body.advance()? {
            return match self.layout.promised_rows {
                Some(promised) if promised != self.rows => {
                    refuse!("the first line promises {promised} words, but {} follow", self.rows)
                }
                _ => Ok(()),
            };
        }
        // pandas writes a row of NaN the same way, and leaving it out shifts the row numbers.
        if let Some(line) = self.body.empty_row.filter(|_| self.layout.key.is_none() && into.notes.is_empty()) {
            into.notes.push(format!("rows of empty cells, such as line {line}, are left out and get no row number"));
        }
        let line = self.body.record.line;
        self.read_row(into).map_err(|error| error.at(Place::Line(line)))?;
        into.lines.push(line);
        self.rows += 1;
        Ok(())
    }
}

impl Table {
    fn read_row(&self, into: &mut Vectors) -> Result<()> {
        let record = &self.body.record;
        let layout = &self.layout;
        let shift = self.spaces_in_word()?;
        let in_column =
            |column: usize, error: Error| Error::new(format!("in {}, {error}", quoted(&layout.names[column])));
        match layout.vector {
            VectorCells::Spread(ref columns) => {
                for &column in columns {
                    let value = cell::parse_number(record.cell(column + shift), layout.decimal_mark);
                    into.values.push(value.map_err(|error| in_column(column, error))?);
                }
            }
            VectorCells::List(column) => {
                let before = into.values.len();
                cell::parse_list(record.cell(column), &mut into.values).map_err(|error| in_column(column, error))?;
                check_length(into.values.len() - before, into.dim)?;
            }
        }
        if let Some(column) = layout.key {
            let key = if layout.words { self.word(shift) } else { self.key(record.cell(column))? };
            into.keys_mut().push(key);
        }
        let cells = layout.attributes.iter().zip(&self.readings);
        into.push_attributes(
            cells.map(|((name, column), reading)| (&**name, reading.read(record.cell(*column), layout.padded))),
        )
    }

    /// Checks the row's width, and returns the cells too many, which only a word with spaces in it may cause.
    fn spaces_in_word(&self) -> Result<usize> {
        let record = &self.body.record;
        let width = self.layout.names.len();
        match record.len().checked_sub(width) {
            Some(0) => Ok(0),
            Some(extra) if self.layout.words && !Look::of(record.cell(extra)).is_number() => Ok(extra),
            Some(_) if record.cells().skip(width).all(|cell| cell.trim_ascii().is_empty()) => Ok(0),
            _ => refuse!("the row should have {width} cells, but has {}", record.len()),
        }
    }

    /// word2vec cuts long words in the middle of a character, so broken text is no reason to stop.
    fn word(&self, spaces: usize) -> Key {
        let parts: Vec<_> = self.body.record.cells().take(spaces + 1).collect();
        String::from_utf8_lossy(&parts.join(&b' ')).as_ref().into()
    }

    fn key(&self, cell: &[u8]) -> Result<Key> {
        let cell = if self.layout.padded || self.integer_keys { cell.trim_ascii() } else { cell };
        if cell.is_empty() {
            refuse!("the key is missing");
        }
        let integer = str::from_utf8(cell).ok().filter(|_| self.integer_keys).and_then(parse_key);
        integer.map_or_else(|| text_key(cell), Ok)
    }
}
