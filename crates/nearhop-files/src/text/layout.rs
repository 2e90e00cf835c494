//! Decides which columns of a table hold the vector, and which the key.

use std::collections::HashMap;

use super::cell::{self, DecimalMark, Look};
use super::header::{self, Header, Top};
use super::records::{Row, Sample};
use crate::columns::{self, is_key_name};
use crate::error::{listed, refuse};
use crate::{AttributeColumns, Error, Options, Place, Result};

pub enum VectorCells {
    /// A column per dimension.
    Spread(Vec<usize>),
    /// A list in one cell.
    List(usize),
}

impl VectorCells {
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Spread(columns) => columns,
            Self::List(column) => std::slice::from_ref(column),
        }
    }
}

pub struct Layout {
    /// One per cell of a row.
    pub names: Vec<String>,
    pub vector: VectorCells,
    pub dim: usize,
    pub key: Option<usize>,
    /// Each with the name that it is given.
    pub attributes: Vec<(String, usize)>,
    /// Each line is a word, which may have spaces in it, and then its numbers.
    pub words: bool,
    /// The count on a word2vec file's first line.
    pub promised_rows: Option<u64>,
    pub first_line: u64,
    pub decimal_mark: DecimalMark,
    /// Spaces pad the cells, so they are no part of a key.
    pub padded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Nothing,
    Numbers,
    Lists,
    Text,
}

/// The sample's columns.
struct Columns {
    names: Vec<String>,
    holds: Vec<Holds>,
    /// Whether the header gives it a name of its own, which pandas' index column lacks.
    named: Vec<bool>,
    has_header: bool,
}

impl Layout {
    pub fn find(sample: &Sample, options: &Options, notes: &mut Vec<String>) -> Result<Self> {
        let top = header::find(sample, options, notes)?;
        let first = &top.data[0];
        let at_first = |problem| Error::new(problem).at(Place::Line(first.record.line));
        if first.record.cells().any(cell::is_unclosed_list) {
            return Err(at_first("a list that has the separator in it must be in quotes, right after the separator"));
        }
        let mut columns = Columns::new(&top)?;
        let promised_rows = if let Header::Count(count) = top.header { Some(count) } else { None };
        let words = promised_rows.is_some()
            || sample.dialect.is_spaced() && !columns.has_header && columns.holds[0] == Holds::Text;
        if words {
            columns.holds.fill(Holds::Numbers);
            columns.holds[0] = Holds::Text;
        }

        let key =
            columns::choose_keys(&columns.names, options)?.or_else(|| columns.labels().filter(|_| !options.no_keys));
        let named = columns::named_attributes(&columns.names, options)?;
        let vector = match &options.column {
            Some(wanted) => columns.select(wanted)?,
            None => columns.detect(options, &named)?,
        };
        let attributes = match options.attributes {
            AttributeColumns::All => {
                columns.unused(&vector, key, &[]).map(|at| (columns.names[at].clone(), at)).collect()
            }
            _ => named,
        };
        let dim = match vector {
            VectorCells::Spread(ref columns) => columns.len(),
            VectorCells::List(column) => {
                top.data.iter().map(|row| row.look(column)).find(|look| look.is_list()).map_or(0, Look::count)
            }
        };
        if !options.queries {
            let unused: Vec<_> = columns.unused(&vector, key, &attributes).map(|at| &columns.names[at]).collect();
            notes.extend((!unused.is_empty()).then(|| format!("these columns are not used: {}", listed(unused))));
        }
        if !columns.has_header && options.column.is_none() && vector.columns()[0] == 0 && starts_with_ids(top.data) {
            notes.push("column1 is read as a dimension; if it holds keys, pass --key-column column1".to_owned());
        }

        let cells = || top.data.iter().flat_map(|row| vector.columns().iter().map(|&column| row.record.cell(column)));
        let commas = cells().filter(|cell| cell::has_decimal_comma(cell, !sample.dialect.is_continental())).count();
        let decimal_mark = match cells().filter(|cell| cell.contains(&b'.')).count() {
            points if commas > points => DecimalMark::Comma,
            0 if sample.dialect.is_continental() => DecimalMark::Either,
            _ => DecimalMark::Point,
        };
        let padded = cells().any(|cell| cell.trim_ascii().len() < cell.len());
        let names = columns.names;
        let first_line = top.first_line;
        Ok(Self { names, vector, dim, key, attributes, words, promised_rows, first_line, decimal_mark, padded })
    }
}

/// Rising integers, and then fractions.
fn starts_with_ids(data: &[Row]) -> bool {
    let id = |row: &Row| str::from_utf8(row.record.cell(0).trim_ascii()).ok()?.parse::<u64>().ok();
    let ids: Option<Vec<_>> = data.iter().map(id).collect();
    ids.is_some_and(|ids| ids.len() > 1 && ids.is_sorted_by(|a, b| a < b))
        && data.iter().all(|row| row.look(1) == Look::Decimal)
}

/// What most of a column's cells hold.
fn majority(data: &[Row], column: usize) -> Holds {
    let count = |fits: fn(Look) -> bool| data.iter().filter(|row| fits(row.look(column))).count();
    match count(|look| look != Look::Empty) {
        0 => Holds::Nothing,
        filled if 2 * count(Look::is_list) >= filled => Holds::Lists,
        filled if 2 * count(Look::is_number) >= filled => Holds::Numbers,
        _ => Holds::Text,
    }
}

impl Columns {
    fn new(top: &Top) -> Result<Self> {
        let given = if let Header::Names(names) = &top.header { &names[..] } else { &[] };
        let has_header = !given.is_empty();
        let mut holds: Vec<_> = (0..top.width).map(|column| majority(top.data, column)).collect();
        let is_named =
            |column: usize| given.get(column).is_some_and(|name| !name.is_empty() && !name.starts_with("Unnamed: "));
        // Trailing separators make columns with neither a name nor values.
        while holds.len() > 1 && holds.last() == Some(&Holds::Nothing) && !is_named(holds.len() - 1) {
            holds.pop();
        }
        if has_header && (given.len() < holds.len() || (holds.len()..given.len()).any(is_named)) {
            let problem = format!("the rows have {} cells, but the header has {}", holds.len(), given.len());
            return Err(Error::new(problem).at(Place::Line(top.data[0].record.line)));
        }
        let named: Vec<_> = (0..holds.len()).map(is_named).collect();
        let names = (0..holds.len()).map(|i| if named[i] { given[i].clone() } else { format!("column{}", i + 1) });
        Ok(Self { names: names.collect(), holds, named, has_header })
    }

    /// A first column of text without a name labels the rows, as words do in a word-vector file.
    fn labels(&self) -> Option<usize> {
        (!self.named[0] && self.holds[0] == Holds::Text).then_some(0)
    }

    /// The columns that `--column` names: `name`, `first:last`, or several of these with commas between.
    fn select(&self, wanted: &str) -> Result<VectorCells> {
        let position = |name: &str| columns::require(&self.names, name.trim(), "vectors");
        let is_name = |text| columns::find(&self.names, text).is_some();
        let mut chosen = Vec::new();
        for part in wanted.split(|c| c == ',' && !is_name(wanted)) {
            let (first, last) = part.split_once(':').filter(|_| !is_name(part)).unwrap_or((part, part));
            let range = position(first)?..=position(last)?;
            if range.is_empty() {
                refuse!("in --column {part}, the first column comes after the last");
            }
            chosen.extend(range);
        }
        Ok(self.vector(chosen))
    }

    fn vector(&self, columns: Vec<usize>) -> VectorCells {
        match columns[..] {
            [column] if self.holds[column] == Holds::Lists => VectorCells::List(column),
            _ => VectorCells::Spread(columns),
        }
    }

    fn detect(&self, options: &Options, attributes: &[(String, usize)]) -> Result<VectorCells> {
        let key = options.key_column.as_ref().and_then(|name| columns::find(&self.names, name));
        let is_candidate = |&column: &usize| {
            let is_index = self.has_header && !self.named[column] && self.holds[column] != Holds::Lists;
            let is_attribute = attributes.iter().any(|attribute| attribute.1 == column);
            Some(column) != key && !is_attribute && !is_key_name(&self.names[column]) && !is_index
        };
        let candidates: Vec<_> = (0..self.names.len()).filter(is_candidate).collect();
        let holding =
            |holds| -> Vec<_> { candidates.iter().copied().filter(|&column| self.holds[column] == holds).collect() };
        let lists = holding(Holds::Lists);
        let mut numbers = holding(Holds::Numbers);

        let mut choices = self.series(&candidates);
        if choices.is_empty() && lists.is_empty() {
            let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) else {
                refuse!("no column but the keys holds numbers; the columns are {}", listed(&self.names));
            };
            if !self.has_header {
                // Amid bare numbers, anything else is a faulty dimension.
                numbers = candidates.iter().copied().filter(|column| (first..=last).contains(column)).collect();
            }
            return Ok(VectorCells::Spread(numbers));
        }
        if lists.is_empty() && options.attributes != AttributeColumns::All {
            // Beside x1 to x64, a `label` may or may not be a dimension. Beside a list it is not.
            let mut in_series = vec![false; self.names.len()];
            choices.iter().flatten().for_each(|&column| in_series[column] = true);
            choices.extend(numbers.into_iter().filter(|&column| !in_series[column]).map(|column| vec![column]));
        }
        choices.extend(lists.into_iter().map(|column| vec![column]));
        match <[_; 1]>::try_from(choices) {
            Ok([only]) => Ok(self.vector(only)),
            Err(choices) => Err(columns::ambiguous(&choices.iter().map(|c| self.spell(c)).collect::<Vec<_>>())),
        }
    }

    /// The sets of number columns whose names differ only in a final number, such as `dim_0`, `dim_1`, ...
    fn series(&self, candidates: &[usize]) -> Vec<Vec<usize>> {
        let mut by_stem: HashMap<&str, Vec<usize>> = HashMap::new();
        for &column in candidates.iter().filter(|&&column| self.named[column]) {
            let name = &self.names[column];
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            if stem.len() < name.len() {
                by_stem.entry(stem).or_default().push(column);
            }
        }
        let numeric =
            |columns: &Vec<usize>| columns.iter().filter(|&&column| self.holds[column] == Holds::Numbers).count();
        let mut series: Vec<_> =
            by_stem.into_values().filter(|all| all.len() > 1 && 2 * numeric(all) >= all.len()).collect();
        series.sort();
        series
    }

    /// The argument with which `--column` selects these columns.
    fn spell(&self, columns: &[usize]) -> String {
        let runs = columns.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{}:{}", self.names[*first], self.names[*last]),
            _ => self.names[run[0]].clone(),
        });
        runs.collect::<Vec<_>>().join(",")
    }

    fn unused(
        &self,
        vector: &VectorCells,
        key: Option<usize>,
        attributes: &[(String, usize)],
    ) -> impl Iterator<Item = usize> + use<> {
        let mut used = vec![false; self.names.len()];
        let attributes = attributes.iter().map(|(_, column)| column);
        vector.columns().iter().chain(&key).chain(attributes).for_each(|&column| used[column] = true);
        // pandas' index column goes without saying.
        used[0] |= self.has_header && !self.named[0];
        (0..used.len()).filter(move |&column| !used[column])
    }
}
