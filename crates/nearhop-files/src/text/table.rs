//! Reads a table's rows by its layout, and refuses any that does not fit.

use nearhop::Key;

use super::body::Body;
use super::keys::parse_key;
use super::layout::Layout;
use super::lookahead::{self, KeyKind};
use super::sample::Sample;
use super::totals::{Totals, is_summary_label};
use super::typing::Reading;
use crate::cell::{self, Look};
use crate::columns::VectorColumns;
use crate::error::{quoted, refuse};
use crate::input::{Input, Source, check_dim, check_length};
use crate::stream::Stream;
use crate::{Error, Options, Place, Result, Vectors};

/// With fewer rows above it, a last row without a label may be their sum by chance.
const LEAST_SUMMED: u64 = 4;

pub(crate) fn open(stream: &Stream, options: &Options) -> Result<Input> {
    let sample = Sample::take(stream)?;
    let mut notes = Vec::new();
    let mut layout = Layout::find(&sample, options, &mut notes)?;
    let dim = check_dim(layout.columns.dim(&layout.chosen.vector) as u64)?;
    let key_kind = lookahead::key_kind(stream, &layout, &mut notes)?;
    layout.chosen.key = key_kind.and(layout.chosen.key);
    let attributes = layout.columns.attributes(&layout.columns.paths_in_use(&layout.chosen), options)?;
    let readings = lookahead::readings(stream, &layout, &attributes, &mut notes)?;
    let columns = layout.columns.describe(&layout.chosen, options, &mut notes)?;
    let rows = layout.promised_rows().unwrap_or(sample.expected_rows);
    let table = Table {
        body: Body::open(stream, &layout, usize::MAX)?,
        layout,
        integer_keys: key_kind == Some(KeyKind::Integer),
        keys_were_named: options.key_column.is_some(),
        attributes: attributes
            .into_iter()
            .zip(readings)
            .map(|((name, column), reading)| (name, column, reading))
            .collect(),
        totals: Totals::new(dim),
        has_noted_header: false,
    };
    Ok(Input { columns, notes, ..Input::new(dim as u64, rows, table)? })
}

struct Table {
    body: Body,
    layout: Layout,
    integer_keys: bool,
    keys_were_named: bool,
    /// Each one's name and column.
    attributes: Vec<(String, usize, Reading)>,
    totals: Totals,
    has_noted_header: bool,
}

impl Source for Table {
    fn read(&mut self, _limit: usize, into: &mut Vectors) -> Result<()> {
        while self.body.advance()? {
            self.note_skipped_lines(&mut into.notes);
            let line = self.body.record.line;
            if self.read_row(into).map_err(|error| error.at(Place::Line(line)))? {
                into.lines.push(line);
                return Ok(());
            }
        }
        match self.layout.promised_rows() {
            Some(promised) if promised != self.totals.rows => {
                refuse!("the first line promises {promised} words, but {} follow", self.totals.rows)
            }
            _ => Ok(()),
        }
    }
}

impl Table {
    fn note_skipped_lines(&mut self, notes: &mut Vec<String>) {
        // pandas writes a row of NaN the same way, and leaving it out shifts the row numbers.
        if let Some(line) = self.body.empty_row.filter(|_| self.layout.chosen.key.is_none() && notes.is_empty()) {
            notes.push(format!("rows of empty cells, such as line {line}, are left out and get no row number"));
        }
        if let Some(line) = self.body.repeated_header.filter(|_| !self.has_noted_header) {
            notes.push(format!("lines that repeat the header, such as line {line}, are left out"));
            self.has_noted_header = true;
        }
    }

    /// Returns whether it was a vector.
    fn read_row(&mut self, into: &mut Vectors) -> Result<bool> {
        self.check_quoted_lines()?;
        let shift = self.spaces_in_word()?;
        let before = into.values.len();
        self.read_vector(shift, &mut into.values)?;
        check_length(into.values.len() - before, into.dim)?;
        if !self.layout.words && self.is_summary(&into.values[before..], &mut into.notes)? {
            into.values.truncate(before);
            return Ok(false);
        }
        self.totals.add(&into.values[before..]);

        let record = &self.body.record;
        if let Some(column) = self.layout.chosen.key {
            let key = if self.layout.words { self.word(shift) } else { self.key(record.cell(column))? };
            into.keys_mut().push(key);
        }
        let padded = self.layout.padded;
        let cells = self.attributes.iter().map(|(name, at, reading)| (&**name, reading.read(record.cell(*at), padded)));
        into.push_attributes(cells).map(|()| true)
    }

    fn read_vector(&self, shift: usize, out: &mut Vec<f32>) -> Result<()> {
        let record = &self.body.record;
        let in_column = |column: usize, error: Error| {
            Error::new(format!("in {}, {error}", quoted(&self.layout.columns.all[column].name)))
        };
        match &self.layout.chosen.vector {
            VectorColumns::Spread(columns) => columns.iter().try_for_each(|&column| {
                let value = cell::parse_number(record.cell(column + shift), self.layout.decimal_mark);
                value.map(|value| out.push(value)).map_err(|error| in_column(column, error))
            }),
            &VectorColumns::List(column) => {
                cell::parse_list(record.cell(column), out).map_err(|error| in_column(column, error))
            }
        }
    }

    /// Two stray quotes in text that was written without quoting make one cell of all the rows between them.
    fn check_quoted_lines(&self) -> Result<()> {
        let Layout { dialect, chosen, columns, .. } = &self.layout;
        let record = &self.body.record;
        let is_row = |line: &&[u8]| {
            let cells = line.split(|&byte| dialect.separates(byte));
            let cells: Vec<_> = cells.filter(|cell| !(dialect.is_spaced() && cell.is_empty())).collect();
            let numbers = || chosen.vector.columns().iter().map(|&at| Look::of(cells[at]).count()).sum::<usize>();
            cells.len() >= columns.all.len() && numbers() == columns.dim(&chosen.vector)
        };
        let lines = || record.text().split(|&byte| byte == dialect.line_end);
        if record.has_line_breaks && lines().filter(is_row).count() > 1 {
            let last = record.line + lines().count() as u64 - 1;
            refuse!(
                "a quote opens here and closes on line {last}, around lines that look like rows; put each cell that \
                 has a quote in quotes, and double its own"
            );
        }
        Ok(())
    }

    /// Whether the row only sums up those above it. One that may do so is refused or noted.
    fn is_summary(&mut self, vector: &[f32], notes: &mut Vec<String>) -> Result<bool> {
        let record = &self.body.record;
        let line = record.line;
        let key = self.layout.chosen.key;
        let label = key.into_iter().chain([0]).map(|at| record.cell(at)).find(|cell| is_summary_label(cell));
        let is_last = self.body.records.is_spent()?;
        let Some(label) = label.map(|label| quoted(&String::from_utf8_lossy(label))) else {
            if is_last && self.totals.rows >= LEAST_SUMMED && self.totals.is_sum(vector) {
                notes.push(format!("line {line} is read as a vector, though it is the sum of those above"));
            }
            return Ok(false);
        };
        let adds_up = self.totals.is_sum(vector) || self.totals.is_mean(vector);
        if adds_up {
            notes.push(format!("line {line}, {label}, sums up the rows above it and is left out"));
        } else if is_last && self.keys_were_named && !self.integer_keys {
            notes.push(format!("line {line} is read as a vector, though {label} may mark a summary"));
        } else if is_last && self.totals.rows > 0 {
            refuse!(
                "{label} may mark a summary of the rows above; delete the line or, if it is a key, pass --key-column"
            );
        }
        Ok(adds_up)
    }

    /// Checks the row's width, and returns the cells too many, which only a word with spaces in it may cause.
    fn spaces_in_word(&self) -> Result<usize> {
        let record = &self.body.record;
        let width = self.layout.columns.all.len();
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
        let Ok(text) = str::from_utf8(cell) else { refuse!("the key is not UTF-8 text; save the file as UTF-8") };
        match text {
            "" => refuse!("the key is missing"),
            _ if !self.integer_keys => Ok(text.into()),
            _ if let Some(key) = parse_key(text) => Ok(key),
            _ => refuse!("{} stands among integer keys, and may mark a summary; delete the line", quoted(text)),
        }
    }
}
