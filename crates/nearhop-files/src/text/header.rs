//! Tells a table's titles and header from its data.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::cell::Look;
use super::records::{Row, Sample};
use crate::columns::is_key_name;
use crate::error::refuse;
use crate::{Error, Options, Place, Result};

/// From this many columns on, a first row of 0, 1, 2, ... is no coincidence.
const LONG_NUMBERING: usize = 8;

pub enum Header {
    None,
    Names(Vec<String>),
    /// word2vec's first line, with the number of words.
    Count(u64),
}

/// A sample, cut where its data starts.
pub struct Top<'a> {
    pub header: Header,
    /// Never empty.
    pub data: &'a [Row],
    /// Cells in a typical row.
    pub width: usize,
}

pub fn find<'a>(sample: &'a Sample, options: &Options, notes: &mut Vec<String>) -> Result<Top<'a>> {
    let rows = &sample.rows[..];
    let spaced = sample.dialect.is_spaced();
    if spaced && let Some(top) = word2vec(rows) {
        return Ok(top);
    }
    let width = typical_width(rows);
    let typical = rows.iter().filter(|row| row.looks.len() == width).map(Row::numbers).max().unwrap_or(0);
    let Some(start) = rows.iter().position(|row| is_data(row, typical)) else {
        refuse!("there are no vectors in it: its first lines hold no rows of numbers");
    };
    let (above, mut data) = rows.split_at(start);

    // A separator at the end of each row may be missing from the header.
    let filled = width - usize::from(data.iter().all(|row| row.look(width - 1) == Look::Empty));
    let mut header = best_header(above, filled..=width, spaced).filter(|_| options.header != Some(false));
    if header.is_none() && options.header.map_or_else(|| is_numbered_header(data, spaced, notes), Ok)? {
        header = data.split_off_first();
    }
    if data.is_empty() {
        return Err(crate::reader::no_vectors());
    }
    let mut titles = above.iter().filter(|row| header.is_none_or(|header| header.record.line != row.record.line));
    if let Some(first) = titles.next() {
        let first = first.record.line;
        notes.push(match titles.next_back() {
            None => format!("line {first} is taken for a title"),
            Some(last) => format!("the text on lines {first} to {} is taken for a title", last.record.line),
        });
    }
    Ok(Top { header: header.map_or(Header::None, |row| Header::Names(names(row, spaced))), data, width })
}

fn word2vec(rows: &[Row]) -> Option<Top<'_>> {
    let (first, data) = rows.split_first()?;
    let [words, dim] = integers(first)?[..] else { return None };
    let width = usize::try_from(dim).ok()?.checked_add(1)?;
    // With one dimension, a matrix of two integer columns looks the same.
    let plausible = first.looks.len() == 2 && (dim > 1 || data.first()?.look(0) == Look::Text);
    (plausible && !data.is_empty() && typical_width(data) == width).then_some(Top {
        header: Header::Count(words),
        data,
        width,
    })
}

/// The width of the rows that hold most of the numbers.
fn typical_width(rows: &[Row]) -> usize {
    let mut numbers = BTreeMap::new();
    for row in rows {
        *numbers.entry(row.looks.len()).or_insert(0) += row.numbers();
    }
    numbers.into_iter().max_by_key(|&(_, numbers)| numbers).map_or(0, |(width, _)| width)
}

/// Generous, so that a faulty first row is refused as data, not passed over as a title.
fn is_data(row: &Row, typical_numbers: usize) -> bool {
    let is_comment = row.record.is_comment() && row.numbers() < typical_numbers;
    let looks_like_data = 2 * row.numbers() >= typical_numbers
        || !row.looks.contains(&Look::Text)
        || row.looks.iter().any(|&look| look == Look::Decimal || look.is_list());
    row.numbers() > 0 && looks_like_data && !is_comment
}

/// Of the rows above the data, the one that names the key column, else the most columns.
fn best_header(above: &[Row], widths: RangeInclusive<usize>, spaced: bool) -> Option<&Row> {
    let rank = |row| {
        let names = names(row, spaced);
        let named = names.iter().filter(|name| !name.is_empty()).count();
        let unnamed_index = names.first().is_some_and(String::is_empty);
        let fits = widths.contains(&names.len()) && (2 * named > names.len() || unnamed_index);
        let has_key = names.iter().any(|name| is_key_name(name));
        (fits || has_key && !spaced && named > 1).then_some(((has_key, named), row))
    };
    above.iter().filter_map(rank).max_by_key(|&(rank, _)| rank).map(|(_, row)| row)
}

/// Whether the first row of numbers is a header, like the 0, 1, 2, ... that pandas writes.
fn is_numbered_header(data: &[Row], spaced: bool, notes: &mut Vec<String>) -> Result<bool> {
    let (first, rest) = (&data[0], &data[1..]);
    let Some(numbers) = integers(first) else { return Ok(false) };
    let names = names(first, spaced);
    let counts_from_zero = numbers.iter().copied().eq(0..numbers.len() as u64);
    let has_key = names.iter().any(|name| is_key_name(name));
    if has_key && !spaced && numbers.is_sorted_by(|a, b| a < b) || counts_from_zero && first.look(0) == Look::Empty {
        return Ok(true);
    }
    if !counts_from_zero {
        return Ok(false);
    }
    let differs = rest.iter().flat_map(|row| &row.looks).any(|&look| look == Look::Decimal || look.is_list());
    let long = numbers.len() >= LONG_NUMBERING;
    let line = first.record.line;
    if spaced && !(differs && long) {
        Ok(false)
    } else if differs || long {
        notes.push(format!("line {line} is taken for a header; if it is a vector, pass --no-header"));
        Ok(true)
    } else {
        let problem = "this could be a vector or a numbered header; pass --header or --no-header";
        Err(Error::new(problem).at(Place::Line(line)))
    }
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
