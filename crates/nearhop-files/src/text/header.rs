//! Tells a table's titles and header from its data.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::records::Record;
use super::sample::{Row, Sample};
use crate::cell::Look;
use crate::columns::names::{is_key_name, suggests_ids};
use crate::error::refuse;
use crate::{Error, Options, Place, Result};

/// From this many columns on, a first row of 0, 1, 2, ... is no coincidence.
const LONG_NUMBERING: usize = 8;
/// What the column of labels is called beside numbered ones.
const LABEL_NAMES: [&str; 6] = ["word", "token", "term", "name", "label", "text"];

#[derive(Clone)]
pub enum Header {
    None,
    Names {
        names: Vec<String>,
        /// The whole row, which appending to the file may have repeated.
        text: Vec<u8>,
    },
    /// word2vec's first line, with the number of words.
    Count(u64),
}

impl Header {
    pub fn is_repeated_by(&self, record: &Record) -> bool {
        // Files that are joined end to end keep their byte-order marks.
        let own = record.text().strip_prefix("\u{feff}".as_bytes()).unwrap_or(record.text());
        matches!(self, Self::Names { text, .. } if text == own.trim_ascii())
    }
}

/// A sample, cut where its data starts.
pub struct Top<'a> {
    pub header: Header,
    /// Never empty.
    pub data: &'a [Row],
    /// The line after the titles and the header.
    pub first_line: u64,
    /// Cells in a typical row.
    pub width: usize,
}

pub fn find<'a>(sample: &'a Sample, options: &Options, notes: &mut Vec<String>) -> Result<Top<'a>> {
    let rows = &sample.rows[..];
    let spaced = sample.dialect.is_spaced();
    if spaced && let Some(top) = word2vec(rows) {
        return Ok(top);
    }
    let typical = Typical::of(rows);
    let Some(first_data) = rows.iter().position(|row| typical.could_be(row)) else {
        refuse!("there are no vectors in it: its first lines hold no rows of numbers");
    };
    let mut header = named_header(rows, typical, spaced).filter(|_| options.header != Some(false));
    if header.is_none() && options.header.map_or_else(|| is_numbered_header(&rows[first_data..], spaced, notes), Ok)? {
        header = Some(first_data);
    }

    // Below a header, even a row without any number is data, and is refused as such.
    let is_remark = |row: &&Row| row.record.is_comment() && !typical.could_be(row);
    let start = header.map_or(first_data, |at| at + 1 + rows[at + 1..].iter().take_while(is_remark).count());
    let (above, data) = rows.split_at(start);
    if data.is_empty() {
        return Err(crate::input::no_vectors());
    }
    let mut titles = (0..start).filter(|&at| Some(at) != header).map(|at| rows[at].record.line);
    if let Some(first) = titles.next() {
        notes.push(match titles.next_back() {
            None => format!("line {first} is taken for a title"),
            Some(last) => format!("the text on lines {first} to {last} is taken for a title"),
        });
    }
    let header = header.map_or(Header::None, |at| {
        let mut names = names(&rows[at], spaced);
        if names.len() + 1 == typical.width && has_row_names(data) {
            names.insert(0, String::new());
        }
        Header::Names { names, text: rows[at].record.text().trim_ascii().to_vec() }
    });
    Ok(Top { header, data, first_line: above.last().map_or(1, |row| row.record.line + 1), width: typical.width })
}

fn word2vec(rows: &[Row]) -> Option<Top<'_>> {
    let (first, data) = rows.split_first()?;
    let [words, dim] = integers(first)?[..] else { return None };
    let width = usize::try_from(dim).ok()?.checked_add(1)?;
    // With one dimension, a matrix of two integer columns looks the same.
    let plausible = first.looks.len() == 2 && (dim > 1 || data.first()?.look(0) == Look::Text);
    let top = Top { header: Header::Count(words), data, first_line: first.record.line + 1, width };
    (plausible && Typical::of(data).width == width).then_some(top)
}

/// What a row of data looks like.
#[derive(Clone, Copy)]
struct Typical {
    width: usize,
    numbers: usize,
}

impl Typical {
    /// Goes by the width of the rows that hold most of the numbers.
    fn of(rows: &[Row]) -> Self {
        let mut by_width = BTreeMap::new();
        for row in rows {
            *by_width.entry(row.looks.len()).or_insert(0) += row.numbers();
        }
        let width = by_width.into_iter().max_by_key(|&(_, numbers)| numbers).map_or(0, |(width, _)| width);
        Self { width, numbers: rows.iter().filter(|row| row.looks.len() == width).map(Row::numbers).max().unwrap_or(0) }
    }

    fn surely_is(self, row: &Row) -> bool {
        row.looks.len() == self.width && 2 * row.numbers() > self.numbers
    }

    /// Generous, so that a faulty first row is refused as data, not passed over as a title.
    fn could_be(self, row: &Row) -> bool {
        let words = row.looks.iter().filter(|&&look| look == Look::Text).count();
        let is_prose = row.record.is_comment() || words > 1 && row.looks.len() != self.width;
        match row.numbers() {
            0 => false,
            numbers if numbers >= self.numbers => true,
            _ if is_prose => false,
            numbers => 2 * numbers >= self.numbers || words == 0 || row.has_fractions_or_lists(),
        }
    }
}

/// Whether the first column is one that R's header leaves out: it is in quotes, holds text, or distinct integers beside fractions.
fn has_row_names(data: &[Row]) -> bool {
    let ends_in_a_cell = data.iter().any(|row| row.looks.last() != Some(&Look::Empty));
    let is_name = |row: &Row| row.look(0) == Look::Text || row.record.text().starts_with(b"\"");
    let is_numbered = data.iter().all(|row| matches!(row.look(0), Look::Integer(_)) && row.has_fractions_or_lists())
        && data.iter().map(|row| row.record.cell(0)).collect::<HashSet<_>>().len() == data.len();
    ends_in_a_cell && (data.iter().all(is_name) || is_numbered && data.len() > 2)
}

/// Of the rows of text above the data, the one that is most like a header.
fn named_header(rows: &[Row], typical: Typical, spaced: bool) -> Option<usize> {
    let (above, data) = rows.split_at(rows.iter().position(|row| typical.surely_is(row))?);
    // A separator at the end of each row may be missing from the header.
    let trailing = data.iter().all(|row| row.look(typical.width - 1) == Look::Empty);
    let widths = typical.width - usize::from(trailing || has_row_names(data))..=typical.width;
    let rank = |(at, row): (usize, &Row)| {
        let names = names(row, spaced);
        // Counts distinct names, since a row of `n/a` is no header.
        let named = names.iter().filter(|name| !name.is_empty()).collect::<HashSet<_>>().len();
        let unnamed_index = names.first().is_some_and(String::is_empty);
        let fits = widths.contains(&names.len()) && (2 * named > names.len() || unnamed_index);
        let has_key = names.iter().any(|name| is_key_name(name));
        // A blank line sets off a title more often than a header.
        let touches_next = rows[at + 1].record.line == row.record.line + 1;
        let fits = fits && (touches_next || !is_numbering(&rows[at + 1]));
        (fits || has_key && !spaced && named > 1).then_some((has_key, touches_next, named, Reverse(at)))
    };
    let best = above.iter().enumerate().filter(|(_, row)| !typical.could_be(row)).filter_map(rank).max();
    best.map(|(.., Reverse(at))| at)
}

/// Whether the first row of numbers is a header, like the 0, 1, 2, ... that pandas writes, or 1, 2, 3, ...
fn is_numbered_header(data: &[Row], spaced: bool, notes: &mut Vec<String>) -> Result<bool> {
    let first = &data[0];
    let rest = &data[1..];
    let Some(numbers) = integers(first) else { return Ok(false) };
    let names = names(first, spaced);
    let counts_from_zero = is_numbering(first);
    let counts_from_one = numbers.len() > 1 && numbers.iter().copied().eq(1..=numbers.len() as u64);
    let has_key = names.iter().any(|name| is_key_name(name));
    let is_label = |name: &str| suggests_ids(name) || LABEL_NAMES.iter().any(|label| name.eq_ignore_ascii_case(label));
    let has_label = names.first().is_some_and(|name| name.is_empty() || is_label(name));
    let differs = rest.iter().any(Row::has_fractions_or_lists);
    if has_key && !spaced && numbers.is_sorted_by(|a, b| a < b) || counts_from_zero && first.look(0) == Look::Empty {
        return Ok(true);
    }
    let long = numbers.len() >= LONG_NUMBERING || has_label && (counts_from_zero || counts_from_one);
    // Small examples of integers often start with 1, 2, 3.
    if !(counts_from_zero || counts_from_one && (differs || long)) {
        return Ok(false);
    }
    let line = first.record.line;
    if spaced && !(differs && long) {
        Ok(false)
    } else if differs && counts_from_zero || long {
        notes.push(format!("line {line} is taken for a header; if it is a vector, pass --no-header"));
        Ok(true)
    } else {
        let problem = "this could be a vector or a numbered header; pass --header or --no-header";
        Err(Error::new(problem).at(Place::Line(line)))
    }
}

fn is_numbering(row: &Row) -> bool {
    integers(row).is_some_and(|numbers| !numbers.is_empty() && numbers.iter().copied().eq(0..numbers.len() as u64))
}

/// The row's numbers, if all are whole and none is negative.
fn integers(row: &Row) -> Option<Vec<u64>> {
    let numbers = row.record.cells().zip(&row.looks).filter(|(_, look)| look.count() > 0);
    numbers.map(|(cell, _)| str::from_utf8(cell.trim_ascii()).ok()?.parse().ok()).collect()
}

/// `numpy.savetxt` puts `# ` before its header.
fn names(row: &Row, spaced: bool) -> Vec<String> {
    let mut names: Vec<_> = row.record.cells().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
    if spaced && names.first().is_some_and(|first| first == "#") {
        names.remove(0);
    } else if let Some(first) = names.first_mut()
        && let Some(name) = first.strip_prefix("# ")
    {
        *first = name.to_owned();
    }
    names
}
