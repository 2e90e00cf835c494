//! Splits a table's text into records of cells.
//!
//! Many writers of tab-separated text never quote. So a quote opens a cell only if it is closed as CSV demands, and is
//! otherwise part of the text.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

use super::buffer::{Buffer, LONGEST_RECORD};
use crate::stream::Bytes;
use crate::{Error, Place, Result};

/// As a separator, it stands for any run of spaces and tabs.
pub const SPACE: u8 = b' ';
const QUOTE: u8 = b'"';

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    pub line_end: u8,
    pub has_quoting: bool,
}

impl Dialect {
    pub fn is_spaced(self) -> bool {
        self.separator == SPACE
    }

    /// Semicolons are how spreadsheets separate cells where the comma is the decimal mark.
    pub fn is_continental(self) -> bool {
        self.separator == b';'
    }

    pub fn separates(self, byte: u8) -> bool {
        byte == self.separator || self.is_spaced() && byte.is_ascii_whitespace()
    }

    /// Whether a row that has only such bytes is empty.
    fn is_filler(self, byte: u8) -> bool {
        byte == self.separator || byte.is_ascii_whitespace() || byte == QUOTE && self.has_quoting
    }
}

#[derive(Clone, Default)]
pub struct Record {
    /// Its own text, and then that of each cell that had doubled quotes.
    bytes: Vec<u8>,
    text_length: usize,
    cells: Vec<Range<usize>>,
    /// Where it starts.
    pub line: u64,
    pub is_blank: bool,
    pub has_line_breaks: bool,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// As it stands in the file, without its line end.
    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.text_length]
    }

    /// Empty past the record's end.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        let cell = self.cells.get(column).map_or(&[][..], |range| &self.bytes[range.clone()]);
        cell.strip_suffix(b"\r").unwrap_or(cell)
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// As `numpy.savetxt` writes them. A spreadsheet's `#N/A` is a faulty value.
    pub fn is_comment(&self) -> bool {
        matches!(self.cell(0), [b'#'] | [b'#', b' ', ..])
    }

    /// Makes each doubled quote in these cells a single one.
    fn unescape(&mut self, columns: &[usize]) {
        for &column in columns {
            let start = self.bytes.len();
            let Range { start: mut at, end } = self.cells[column];
            while at < end {
                let next = memchr(QUOTE, &self.bytes[at..end]).map_or(end, |quote| at + quote + 1);
                self.bytes.extend_from_within(at..next);
                at = next + 1;
            }
            self.cells[column] = start..self.bytes.len();
        }
    }
}

/// Why a record could not be split.
enum Unfinished {
    NeedsMore,
    OpenQuote,
}

/// A cell in quotes.
struct Quoted {
    inside: Range<usize>,
    has_escapes: bool,
    /// The position of the separator or the line end that follows it.
    end: usize,
}

pub struct Records {
    buffer: Buffer,
    dialect: Dialect,
    /// Later cells may be left out, which is quicker.
    most_cells: usize,
}

impl Records {
    pub fn new(text: Bytes, dialect: Dialect, most_cells: usize) -> Self {
        Self { buffer: Buffer::new(text, dialect.line_end), dialect, most_cells }
    }

    pub fn bytes_read(&self) -> u64 {
        self.buffer.offset
    }

    /// Whether only blank rows are left.
    pub fn is_spent(&mut self) -> Result<bool> {
        Ok(self.buffer.find_other(|byte| self.dialect.is_filler(byte))?.is_none())
    }

    /// Reads the next record, and returns false at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.line = self.buffer.line;
        while !(self.buffer.is_final && self.buffer.rest().is_empty()) {
            match self.split(record) {
                Ok(()) => {
                    self.buffer.consume(self.buffer.rest().len().min(record.text_length + 1));
                    return Ok(true);
                }
                Err(Unfinished::NeedsMore) => self.buffer.grow()?,
                Err(Unfinished::OpenQuote) => {
                    return Err(Error::new("a quote is never closed").at(Place::Line(record.line)));
                }
            }
        }
        Ok(false)
    }

    fn split(&self, record: &mut Record) -> std::result::Result<(), Unfinished> {
        let rest = self.buffer.rest();
        let first_end = self.line_end(0)?;
        let mut end = first_end;
        let mut last_quote = self.last_quote(0..end);
        let mut escaped = Vec::new();
        let mut at = 0;
        record.cells.clear();
        // Cell by cell while a quote lies ahead, and then all at once.
        while at <= end && last_quote.is_some_and(|quote| at <= quote) {
            if self.dialect.is_spaced() && self.dialect.separates(rest[at]) {
                at += 1;
            } else if let Some(quoted) = self.quoted(at)? {
                escaped.extend(quoted.has_escapes.then_some(record.len()));
                record.cells.push(quoted.inside);
                at = quoted.end + 1;
                if quoted.end > end {
                    end = self.line_end(quoted.end)?;
                    last_quote = self.last_quote(quoted.end..end);
                }
            } else {
                let length = rest[at..end].iter().position(|&byte| self.dialect.separates(byte)).unwrap_or(end - at);
                record.cells.push(at..at + length);
                at += length + 1;
            }
        }
        if at <= end {
            self.split_plainly(at..end, &mut record.cells);
        }
        record.bytes.clear();
        record.bytes.extend_from_slice(&rest[..end]);
        record.text_length = end;
        record.is_blank = rest[..end].iter().all(|&byte| self.dialect.is_filler(byte));
        record.has_line_breaks = end > first_end;
        record.unescape(&escaped);
        Ok(())
    }

    fn split_plainly(&self, part: Range<usize>, cells: &mut Vec<Range<usize>>) {
        let text = &self.buffer.rest()[part.clone()];
        let mut start = part.start;
        let mut cell = |end: usize| std::mem::replace(&mut start, part.start + end + 1)..part.start + end;
        if self.dialect.is_spaced() {
            let ends = memchr::memchr3_iter(b' ', b'\t', b'\r', text).chain([text.len()]);
            cells.extend(ends.map(&mut cell).filter(|cell| !cell.is_empty()).take(self.most_cells));
        } else {
            cells.extend(memchr_iter(self.dialect.separator, text).chain([text.len()]).map(cell).take(self.most_cells));
        }
    }

    /// The end of the line that this position is in.
    fn line_end(&self, at: usize) -> std::result::Result<usize, Unfinished> {
        let rest = self.buffer.rest();
        let found = memchr(self.dialect.line_end, &rest[at..]).map(|length| at + length);
        found.or(self.buffer.is_final.then_some(rest.len())).ok_or(Unfinished::NeedsMore)
    }

    fn last_quote(&self, part: Range<usize>) -> Option<usize> {
        memrchr(QUOTE, &self.buffer.rest()[part.clone()]).filter(|_| self.dialect.has_quoting).map(|at| part.start + at)
    }

    /// The cell at `start`, if it is properly quoted.
    fn quoted(&self, start: usize) -> std::result::Result<Option<Quoted>, Unfinished> {
        let rest = self.buffer.rest();
        if rest[start] != QUOTE {
            return Ok(None);
        }
        let mut has_escapes = false;
        let mut at = start + 1;
        while let Some(length) = memchr(QUOTE, &rest[at..]) {
            let close = at + length;
            let ends_cell = |byte: u8| self.dialect.separates(byte) || byte == self.dialect.line_end;
            let padding =
                rest[close + 1..].iter().take_while(|&&byte| matches!(byte, b' ' | b'\r') && !ends_cell(byte));
            let end = close + 1 + padding.count();
            match rest.get(end) {
                None if !self.buffer.is_final => return Err(Unfinished::NeedsMore),
                Some(&QUOTE) if end == close + 1 => (at, has_escapes) = (end + 1, true),
                Some(&byte) if !ends_cell(byte) => return Ok(None),
                _ => return Ok(Some(Quoted { inside: start + 1..close, has_escapes, end })),
            }
        }
        match self.dialect.separator {
            _ if !self.buffer.is_final && rest.len() <= LONGEST_RECORD => Err(Unfinished::NeedsMore),
            b'\t' | SPACE => Ok(None),
            _ => Err(Unfinished::OpenQuote),
        }
    }
}
