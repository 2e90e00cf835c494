//! Splits a table's text into records of cells, and finds the separator that does it best.

use std::io::{self, Cursor, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use super::cell::Look;
use super::file::{self, Text, estimate_rows};
use crate::{Error, Place, Result};

/// The sample holds at least five rows of the longest vectors.
const SAMPLE_BYTES: usize = 2 << 20;
const SAMPLE_RECORDS: usize = 50;
/// Stands for any run of spaces and tabs. Such files have no quoting.
const SPACE: u8 = b' ';
/// A byte that UTF-8 never uses, with which the CSV reader returns whole lines.
const NO_SEPARATOR: u8 = 0xff;
/// A tie goes to the earlier: commas and spaces also occur inside cells.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', SPACE];
/// A last line that is added to the text. If it does not come out as a record, an open quote has swallowed it.
const END_MARK: &[u8] = b"\0end\0";

#[derive(Clone, Copy)]
pub struct Dialect {
    separator: u8,
    line_end: u8,
}

impl Dialect {
    pub fn is_spaced(self) -> bool {
        self.separator == SPACE
    }

    /// Semicolons are how spreadsheets separate cells where the comma is the decimal mark.
    pub fn is_continental(self) -> bool {
        self.separator == b';'
    }
}

#[derive(Clone, Default)]
pub struct Record {
    cells: ByteRecord,
    /// Where it starts.
    pub line: u64,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Empty past the record's end.
    pub fn cell(&self, column: usize) -> &[u8] {
        let cell = self.cells.get(column).unwrap_or_default();
        cell.strip_suffix(b"\r").unwrap_or(cell)
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// As `numpy.savetxt` writes them. A spreadsheet's `#N/A` is a faulty value.
    pub fn is_comment(&self) -> bool {
        matches!(self.cell(0), [b'#'] | [b'#', b' ', ..])
    }

    pub fn is_blank(&self) -> bool {
        self.cells.as_slice().trim_ascii().is_empty()
    }
}

pub struct Records {
    reader: csv::Reader<io::Chain<Text, Cursor<Vec<u8>>>>,
    dialect: Dialect,
    unsplit: ByteRecord,
}

impl Records {
    pub fn new(text: Text, dialect: Dialect) -> Self {
        let end = [&[dialect.line_end], END_MARK, &[dialect.line_end]].concat();
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(1 << 18)
            // With the default, which takes any line end, the reader's line count lags behind in CRLF files.
            .terminator(Terminator::Any(dialect.line_end))
            .delimiter(if dialect.is_spaced() { NO_SEPARATOR } else { dialect.separator })
            .quoting(!dialect.is_spaced())
            .from_reader(text.chain(Cursor::new(end)));
        Self { reader, dialect, unsplit: ByteRecord::new() }
    }

    /// Reads the next record, and returns false at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let spaced = self.dialect.is_spaced();
        let cells = if spaced { &mut self.unsplit } else { &mut record.cells };
        if !self.reader.read_byte_record(cells).map_err(Error::new)? || cells.as_slice() == END_MARK {
            return Ok(false);
        }
        let text = cells.as_slice();
        let unclosed = text.split_last().is_some_and(|(_, rest)| rest.ends_with(END_MARK));
        let breaks = if text.contains(&b'\n') { text.iter().filter(|&&byte| byte == b'\n').count() } else { 0 };
        let after = self.reader.position();
        record.line = match self.dialect.line_end {
            b'\n' => after.line() - breaks as u64 - u64::from(!unclosed),
            _ => after.record(),
        };
        if unclosed {
            return Err(Error::new("a quote is never closed").at(Place::Line(record.line)));
        }
        if spaced {
            record.cells.clear();
            let words = self.unsplit.as_slice().split(u8::is_ascii_whitespace);
            record.cells.extend(words.filter(|word| !word.is_empty()));
        }
        Ok(true)
    }
}

/// A record, and what each of its cells looks like.
pub struct Row {
    pub record: Record,
    pub looks: Vec<Look>,
}

impl Row {
    pub fn look(&self, column: usize) -> Look {
        self.looks.get(column).copied().unwrap_or(Look::Empty)
    }

    pub fn numbers(&self) -> usize {
        self.looks.iter().map(|look| look.count()).sum()
    }

    pub fn has_fractions_or_lists(&self) -> bool {
        self.looks.iter().any(|&look| look == Look::Decimal || look.is_list())
    }

    /// How well the dialect has split it: the length of the vector that it lays bare.
    fn score(&self, dialect: Dialect) -> usize {
        let is_number = |look: &&Look| look.is_number();
        match self.looks[..] {
            // Numbers amid words are prose in some cell of a CSV file.
            _ if dialect.is_spaced() => self
                .looks
                .iter()
                .take_while(is_number)
                .count()
                .max(self.looks.iter().rev().take_while(is_number).count()),
            // A whole line that has not been split at all.
            [only] if !matches!(only, Look::List { bracketed: true, .. }) => 0,
            _ => {
                self.looks.iter().map(|look| look.count()).fold(self.looks.iter().filter(is_number).count(), usize::max)
            }
        }
    }
}

/// The first rows of a table that are not blank.
pub struct Sample {
    pub dialect: Dialect,
    pub rows: Vec<Row>,
    pub expected_rows: u64,
}

impl Sample {
    pub fn take(path: &Path) -> Result<Self> {
        let mut head = Vec::new();
        file::open(path)?.take(SAMPLE_BYTES as u64).read_to_end(&mut head)?;
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        if head.len() == SAMPLE_BYTES {
            head.truncate(head.iter().rposition(|&byte| byte == line_end).unwrap_or(SAMPLE_BYTES));
        }
        let mut best: Option<(usize, Self)> = None;
        for separator in SEPARATORS {
            let dialect = Dialect { separator, line_end };
            let (rows, bytes) = split(head.clone(), dialect);
            let score = rows.iter().map(|row| row.score(dialect)).sum();
            // Spaces split a file with tabs too, and free the odd number in its keys and titles. So they must win clearly.
            let wins = |best: usize| score > best && (!dialect.is_spaced() || score >= 2 * best);
            if best.as_ref().is_none_or(|&(best, _)| wins(best)) {
                let expected_rows = estimate_rows(path, rows.len(), bytes)?;
                best = Some((score, Self { dialect, rows, expected_rows }));
            }
        }
        best.map(|(_, sample)| sample).ok_or_else(crate::input::no_vectors)
    }
}

/// The first rows and the bytes that they take. An error only ends the sample; reading the table reports it.
fn split(head: Vec<u8>, dialect: Dialect) -> (Vec<Row>, u64) {
    let mut records = Records::new(Box::new(Cursor::new(head)), dialect);
    let mut record = Record::default();
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_RECORDS && records.read(&mut record).unwrap_or(false) {
        if !record.is_blank() {
            rows.push(Row { looks: record.cells().map(Look::of).collect(), record: record.clone() });
        }
    }
    (rows, records.reader.position().byte())
}
