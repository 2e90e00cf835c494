//! A table's first rows, under the separator that splits them best.

use std::io::Cursor;

use super::records::{Dialect, Record, Records, SPACE};
use crate::Result;
use crate::cell::Look;
use crate::columns::SAMPLE_ROWS;
use crate::stream::{self, Stream};

/// The sample holds at least five rows of the longest vectors.
const SAMPLE_BYTES: usize = 2 << 20;
/// A tie goes to the earlier: commas and spaces also occur inside cells.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', SPACE];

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
        self.looks.iter().any(|look| look.has_fractions() || look.is_list())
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
    pub fn take(stream: &Stream) -> Result<Self> {
        let mut head = stream::head(stream.text()?, SAMPLE_BYTES)?;
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        if head.len() == SAMPLE_BYTES {
            head.truncate(head.iter().rposition(|&byte| byte == line_end).unwrap_or(SAMPLE_BYTES));
        }
        let mut best: Option<(usize, Self)> = None;
        for separator in SEPARATORS {
            let dialect =
                Dialect { separator, line_end, has_quoting: separator != SPACE || starts_with_quotes(&head, line_end) };
            let (rows, bytes) = split(head.clone(), dialect);
            let total = |rows: &[Row]| rows.iter().map(|row| row.score(dialect)).sum::<usize>();
            let mut score = total(&rows);
            if separator == b'\t' {
                // Stray quotes may have hidden most of its rows.
                score = score.max(total(&split(head.clone(), Dialect { has_quoting: false, ..dialect }).0));
            }
            // Spaces split a file with tabs too, and free the odd number in its keys and titles. So they must win clearly.
            let wins = |best: usize| score > best && (!dialect.is_spaced() || score >= 2 * best);
            if best.as_ref().is_none_or(|&(best, _)| wins(best)) {
                let expected_rows = stream.estimate_rows(rows.len(), bytes)?;
                best = Some((score, Self { dialect, rows, expected_rows }));
            }
        }
        best.map(|(_, sample)| sample).ok_or_else(crate::input::no_vectors)
    }
}

/// The first rows and the bytes that they take. An error only ends the sample; reading the table reports it.
fn split(head: Vec<u8>, dialect: Dialect) -> (Vec<Row>, u64) {
    let mut records = Records::new(Box::new(Cursor::new(head)), dialect, usize::MAX);
    let mut record = Record::default();
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS && records.read(&mut record).unwrap_or(false) {
        if !record.is_blank {
            rows.push(Row { looks: record.cells().map(Look::of).collect(), record: record.clone() });
        }
    }
    (rows, records.bytes_read())
}

/// R quotes its names and its text. In a file of word vectors, a quote is a word or part of one.
fn starts_with_quotes(head: &[u8], line_end: u8) -> bool {
    let first_line = head.trim_ascii_start().split(|&byte| byte == line_end).next().unwrap_or_default();
    first_line.iter().filter(|&&byte| byte == b'"').count() >= 2
}
