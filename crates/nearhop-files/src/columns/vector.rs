//! Which columns hold the vector.

use std::collections::HashMap;

use super::column::{Column, Columns, Holds};
use super::names;
use crate::error::{listed, quoted, refuse};
use crate::{AttributeColumns, Options, Result};

/// Among integers, fewer rows than this say nothing about which are ids.
const LEAST_INTEGER_ROWS: usize = 8;

#[derive(Clone)]
pub enum VectorColumns {
    /// A column per dimension.
    Spread(Vec<usize>),
    /// A list in one cell.
    List(usize),
}

impl VectorColumns {
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Spread(columns) => columns,
            Self::List(column) => std::slice::from_ref(column),
        }
    }
}

impl Columns {
    pub fn dim(&self, vector: &VectorColumns) -> usize {
        match vector {
            VectorColumns::Spread(columns) => columns.len(),
            VectorColumns::List(column) => self.all[*column].list_length(),
        }
    }

    /// The columns that `--column` names: `name`, `first:last`, or several of these with commas between.
    pub(super) fn select(&self, wanted: &str) -> Result<VectorColumns> {
        let position = |name: &str| names::require(&self.all, name.trim(), "vectors");
        let is_name = |text| names::find(&self.all, text).is_some();
        let is_one_name = is_name(wanted);
        let mut chosen = Vec::new();
        for part in wanted.split(|c| c == ',' && !is_one_name) {
            let (first, last) = part.split_once(':').filter(|_| !is_name(part)).unwrap_or((part, part));
            let range = position(first)?..=position(last)?;
            if range.is_empty() {
                refuse!("in --column {part}, the first column comes after the last");
            }
            chosen.extend(range);
        }
        Ok(match chosen[..] {
            [only] if self.all[only].holds == Holds::Lists => VectorColumns::List(only),
            _ => VectorColumns::Spread(chosen),
        })
    }

    /// The argument with which `--column` selects these columns.
    pub(super) fn spell(&self, columns: &[usize]) -> String {
        let runs = columns.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{}:{}", self.all[*first].name, self.all[*last].name),
            _ => self.all[run[0]].name.clone(),
        });
        runs.collect::<Vec<_>>().join(",")
    }

    /// Finds the vector among the columns that are not `taken`.
    pub(super) fn detect(&self, taken: &[usize], has_keys: bool, options: &Options) -> Result<VectorColumns> {
        let is_free = |&at: &usize| {
            let column = &self.all[at];
            let is_label = self.index == Some(at) || self.has_header && !column.is_named;
            !taken.contains(&at) && (column.holds == Holds::Lists || !is_label && !names::is_key_name(&column.name))
        };
        let free: Vec<_> = (0..self.all.len()).filter(is_free).collect();
        let holding = |holds| -> Vec<_> { free.iter().copied().filter(|&at| self.all[at].holds == holds).collect() };
        let lists = holding(Holds::Lists);
        let series = self.series(&free);
        let vector = if lists.is_empty() && series.is_empty() {
            self.all_numbers(holding(Holds::Numbers), &free, has_keys, options)?
        } else {
            // Beside x1 to x64, a `label` may or may not be a dimension. Beside a list it is not.
            let mut doubtful = vec![lists.is_empty() && options.attributes != AttributeColumns::All; self.all.len()];
            series.iter().flatten().for_each(|&at| doubtful[at] = false);
            let others = holding(Holds::Numbers).into_iter().filter(|&at| doubtful[at]).map(|at| vec![at]);
            self.likeliest(series.into_iter().chain(others).collect(), &lists)?
        };
        self.check_plausible(&vector, &free).map(|()| vector)
    }

    /// Where the true vectors are in a form that is not read, another list must not stand in for them.
    fn check_plausible(&self, vector: &VectorColumns, free: &[usize]) -> Result<()> {
        let chosen = &self.all[vector.columns()[0]];
        if names::suggests_vectors(&chosen.name) {
            return Ok(());
        }
        let spelled = quoted(&self.spell(vector.columns()));
        let is_named_so = |column: &&Column| column.path.last().is_some_and(|name| names::is_vector_name(name));
        if let Some(named) = free.iter().map(|&at| &self.all[at]).find(is_named_so) {
            let named = quoted(&named.name);
            refuse!(
                "{named} does not hold a list of numbers on each row; if the vectors are {spelled}, pass it as --column"
            );
        }
        if chosen.holds == Holds::Lists && !chosen.has_fractions() && names::suggests_ids(&chosen.name) {
            refuse!(
                "the only list of numbers, {spelled}, seems to hold ids; if it holds the vectors, pass it as --column"
            );
        }
        Ok(())
    }

    /// The only choice, or a list that stands out from lists of tokens, spans and the like.
    fn likeliest(&self, spreads: Vec<Vec<usize>>, lists: &[usize]) -> Result<VectorColumns> {
        let spreads = spreads.into_iter().map(VectorColumns::Spread);
        let mut choices: Vec<_> = spreads.chain(lists.iter().copied().map(VectorColumns::List)).collect();
        if choices.len() == 1 {
            return Ok(choices.remove(0));
        }
        let only = |fits: &dyn Fn(&Column) -> bool| {
            let found: Vec<_> = lists.iter().copied().filter(|&at| fits(&self.all[at])).collect();
            <[usize; 1]>::try_from(found).ok().map(|[at]| at)
        };
        let is_longest = |at: &usize| choices.iter().all(|other| self.dim(other) <= self.all[*at].list_length());
        let by_name = only(&|column| names::suggests_vectors(&column.name))
            .filter(|at| self.all[*at].has_fractions() || is_longest(at));
        let by_content = only(&Column::has_fractions).or(only(&|_| true)).filter(is_longest);
        if let Some(list) = by_name.or(by_content) {
            return Ok(VectorColumns::List(list));
        }
        let mut error =
            names::ambiguous(&choices.iter().map(|choice| self.spell(choice.columns())).collect::<Vec<_>>());
        if lists.is_empty() {
            error.problem.push_str(", or say what the others are with --key-column or --attributes");
        }
        Err(error)
    }

    /// For a table with no list and no series.
    fn all_numbers(
        &self,
        numbers: Vec<usize>,
        free: &[usize],
        has_keys: bool,
        options: &Options,
    ) -> Result<VectorColumns> {
        if self.is_typed && (numbers.len() < 2 || !numbers.iter().all(|&at| self.all[at].has_fractions())) {
            let names = listed(self.all.iter().filter(|column| !column.path.is_empty()));
            refuse!("none of {names} holds lists of numbers; for a column per dimension, pass them as --column A,B,C");
        }
        let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) else {
            refuse!("no column but the keys holds numbers; the columns are {}", listed(&self.all));
        };
        // Amid bare numbers, anything else is a faulty dimension.
        let between = || free.iter().copied().filter(|at| (first..=last).contains(at)).collect();
        let numbers = if self.has_header { numbers } else { between() };
        let may_hold_ids = |&&at: &&usize| {
            let column = &self.all[at];
            names::suggests_ids(&column.name) && column.has_only_whole_numbers()
                || !has_keys && self.looks_like_ids(at, &numbers)
        };
        if numbers.len() > 1
            && options.dim != Some(numbers.len())
            && let Some(&ids) = numbers.iter().find(may_hold_ids)
        {
            let (name, all) = (quoted(&self.all[ids].name), quoted(&self.spell(&numbers)));
            refuse!(
                "{name} may hold ids or be a dimension; pass --key-column {name}, --attributes {name} or --column {all}"
            );
        }
        Ok(VectorColumns::Spread(numbers))
    }

    /// Whether this one of the columns of `numbers` is unlike the others in the way that ids are.
    fn looks_like_ids(&self, at: usize, numbers: &[usize]) -> bool {
        let column = &self.all[at];
        let is_axis = ["x", "y", "z"].iter().any(|axis| column.name.eq_ignore_ascii_case(axis));
        let own: Vec<f64> = column.numbers().collect();
        if is_axis || !column.has_only_whole_numbers() || own.len() < 2 || column.largest() <= 1.0 {
            return false;
        }
        let is_distinct = (0..own.len()).all(|row| !own[..row].contains(&own[row]));
        let is_outer = numbers.first() == Some(&at) || numbers.last() == Some(&at);
        let mut others = numbers.iter().filter(|&&other| other != at).map(|&other| &self.all[other]);
        if others.clone().all(|other| other.numbers().any(|number| number.fract() != 0.0)) {
            return is_distinct || is_outer;
        }
        let stands_apart = own.is_sorted() || others.all(|other| 2.0 * other.largest() < column.largest());
        is_outer && is_distinct && own.len() >= LEAST_INTEGER_ROWS && stands_apart
    }

    /// The sets of number columns whose names differ only in a final number, such as `dim_0`, `dim_1`, ..., each in the
    /// order of those numbers.
    fn series(&self, free: &[usize]) -> Vec<Vec<usize>> {
        let mut by_stem: HashMap<&str, Vec<(u64, usize)>> = HashMap::new();
        for &at in free.iter().filter(|&&at| self.all[at].is_named) {
            let name = &self.all[at].name;
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            if let Ok(number) = name[stem.len()..].parse() {
                by_stem.entry(stem).or_default().push((number, at));
            }
        }
        let in_order = |mut members: Vec<(u64, usize)>| -> Vec<usize> {
            members.sort_unstable();
            members.into_iter().map(|(_, at)| at).collect()
        };
        let numeric = |columns: &[usize]| columns.iter().filter(|&&at| self.all[at].holds == Holds::Numbers).count();
        let mut series: Vec<_> =
            by_stem.into_values().map(in_order).filter(|all| all.len() > 1 && 2 * numeric(all) >= all.len()).collect();
        series.sort();
        series
    }
}
