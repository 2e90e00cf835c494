//! A table's records from the first row of data on, without blank lines, comments and repeats of the header.

use super::header::Header;
use super::layout::Layout;
use super::records::{Record, Records};
use crate::Result;
use crate::stream::Stream;

pub struct Body {
    pub records: Records,
    pub record: Record,
    first_line: u64,
    header: Header,
    /// `#` starts a comment only where a row must start with a number. Elsewhere it may start a key.
    has_comments: bool,
    /// Lines that were passed over since the last row: one of bare separators, and one that repeats the header.
    pub empty_row: Option<u64>,
    pub repeated_header: Option<u64>,
}

impl Body {
    /// Its records may lack all but the first `most_cells` cells.
    pub fn open(stream: &Stream, layout: &Layout, most_cells: usize) -> Result<Self> {
        Ok(Self {
            records: Records::new(stream.text()?, layout.dialect, most_cells),
            record: Record::default(),
            first_line: layout.first_line,
            header: layout.header.clone(),
            has_comments: layout.dialect.is_spaced() && layout.chosen.vector.columns().contains(&0),
            empty_row: None,
            repeated_header: None,
        })
    }

    pub fn advance(&mut self) -> Result<bool> {
        self.empty_row = None;
        self.repeated_header = None;
        while self.records.read(&mut self.record)? {
            let record = &self.record;
            if record.line < self.first_line || self.has_comments && record.is_comment() {
                continue;
            }
            if self.header.is_repeated_by(record) {
                self.repeated_header.get_or_insert(record.line);
            } else if !record.is_blank {
                return Ok(true);
            } else if record.len() > 1 {
                self.empty_row.get_or_insert(record.line);
            }
        }
        Ok(false)
    }
}
