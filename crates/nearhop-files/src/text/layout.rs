//! What a table's sample says about how to read all of its rows.

use super::header::{self, Header, Top};
use super::records::Dialect;
use super::sample::Sample;
use crate::cell::{self, DecimalMark, Look};
use crate::columns::{Chosen, Column, Columns, Holds};
use crate::{Error, Options, Place, Result};

pub struct Layout {
    pub dialect: Dialect,
    /// One per cell of a row.
    pub columns: Columns,
    pub chosen: Chosen,
    pub header: Header,
    /// Each line is a word, which may have spaces in it, and then its numbers.
    pub words: bool,
    pub first_line: u64,
    pub decimal_mark: DecimalMark,
    /// Spaces pad the cells, so they are no part of a key.
    pub padded: bool,
}

impl Layout {
    pub fn find(sample: &Sample, options: &Options, notes: &mut Vec<String>) -> Result<Self> {
        let dialect = sample.dialect;
        let top = header::find(sample, options, notes)?;
        let first = &top.data[0].record;
        if first.cells().any(cell::is_unclosed_list) {
            let problem = "a list that has the separator in it must be in quotes, right after the separator";
            return Err(Error::new(problem).at(Place::Line(first.line)));
        }
        let mut columns = columns(&top)?;
        let words = matches!(top.header, Header::Count(_))
            || dialect.is_spaced() && !columns.has_header && columns.all[0].holds == Holds::Text;
        if words {
            columns.all.iter_mut().for_each(|column| column.holds = Holds::Numbers);
            columns.all[0].holds = Holds::Text;
        }
        columns.index = has_index(&columns).then_some(0);
        let chosen = columns.choose(options)?;

        let cells = || top.data.iter().flat_map(|row| chosen.vector.columns().iter().map(|&at| row.record.cell(at)));
        let commas = cells().filter(|cell| cell::has_decimal_comma(cell, !dialect.is_continental())).count();
        let decimal_mark = match cells().filter(|cell| cell.contains(&b'.')).count() {
            points if commas > points => DecimalMark::Comma,
            0 if dialect.is_continental() => DecimalMark::Either,
            _ => DecimalMark::Point,
        };
        let padded = cells().any(|cell| cell.trim_ascii().len() < cell.len());
        let Top { header, first_line, .. } = top;
        Ok(Self { dialect, columns, chosen, header, words, first_line, decimal_mark, padded })
    }

    /// The count on a word2vec file's first line.
    pub fn promised_rows(&self) -> Option<u64> {
        if let Header::Count(count) = self.header { Some(count) } else { None }
    }
}

/// The first column labels the rows if it has no name and cannot be a dimension, or if it is text beside numbered columns.
fn has_index(columns: &Columns) -> bool {
    let first = &columns.all[0];
    let is_nameless = |column: &Column| !column.is_named || column.name.parse::<u32>().is_ok();
    let has_lists = columns.all.iter().any(|column| column.holds == Holds::Lists);
    match first.holds {
        Holds::Numbers => (columns.has_header || has_lists) && !first.is_named && first.could_be_keys(),
        Holds::Text => !first.is_named || columns.all[1..].iter().all(is_nameless),
        _ => false,
    }
}

fn columns(top: &Top) -> Result<Columns> {
    let given = if let Header::Names { names, .. } = &top.header { &names[..] } else { &[] };
    let name = |at: usize| given.get(at).filter(|name| !name.is_empty() && !name.starts_with("Unnamed: "));
    let rows: Vec<_> = top.data.iter().filter(|row| !top.header.is_repeated_by(&row.record)).collect();
    let column = |at: usize| {
        let looks: Vec<Look> = rows.iter().map(|row| row.look(at)).collect();
        let mut column = Column::new(vec![name(at).cloned().unwrap_or_else(|| format!("column{}", at + 1))], looks);
        column.is_named = name(at).is_some();
        column
    };
    let mut all: Vec<_> = (0..top.width).map(column).collect();
    // Trailing separators make columns with neither a name nor values.
    while all.len() > 1 && all.pop_if(|last| last.holds == Holds::Nothing && !last.is_named).is_some() {}
    let has_header = !given.is_empty();
    if has_header && (given.len() < all.len() || (all.len()..given.len()).any(|at| name(at).is_some())) {
        let problem = format!("the rows have {} cells, but the header has {}", all.len(), given.len());
        return Err(Error::new(problem).at(Place::Line(top.data[0].record.line)));
    }
    Ok(Columns { all, index: None, has_header, is_typed: false })
}
