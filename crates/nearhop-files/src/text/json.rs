//! JSON Lines or a JSON array: each record is an object with a vector in it, or just the list of numbers.

use std::collections::{HashMap, HashSet};

use nearhop::Value;

use super::json_values::{Values, starts_array};
use crate::cell::{self, Look};
use crate::columns::{Column, Columns, SAMPLE_ROWS, VectorColumns, names};
use crate::error::{quoted, refuse};
use crate::input::{Input, Source, check_length, no_vectors, sparse};
use crate::stream::Stream;
use crate::{AttributeColumns, Error, Options, Result, Vectors};

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"{") || starts_array(head)
}

pub(crate) fn open(stream: &Stream, options: &Options) -> Result<Input> {
    let mut values = Values::open(stream)?;
    let mut seen = Seen::default();
    let mut rows = 0;
    // An attribute may first appear in any record.
    while (rows % SAMPLE_ROWS > 0 || rows == 0 || seen.lacks_an_attribute(options))
        && let Some(record) = values.next()?
    {
        seen.collect(&record, &mut Field::default(), rows < SAMPLE_ROWS);
        rows += 1;
    }
    if rows == 0 {
        return Err(no_vectors());
    }
    let expected_rows = stream.estimate_rows(rows, values.bytes_read())?;

    let (fields, looks): (Vec<_>, Vec<_>) = seen.fields.into_iter().unzip();
    let all = fields.iter().zip(looks).map(|(field, looks)| Column::new(field.path.clone(), looks)).collect();
    let columns = Columns { all, index: None, has_header: true, is_typed: true };
    let chosen = columns.choose(options)?;
    let in_use = columns.paths_in_use(&chosen);
    let field = |at: usize| fields[at].clone();
    let attributes = match options.attributes {
        AttributeColumns::All => Attributes::AllBut(in_use),
        _ => Attributes::Named(
            columns.attributes(&in_use, options)?.into_iter().map(|(name, at)| (name, field(at))).collect(),
        ),
    };
    let json = Json {
        values: Values::open(stream)?,
        vector: chosen.vector.columns().iter().copied().map(field).collect(),
        is_list: matches!(chosen.vector, VectorColumns::List(_)),
        sparse_positions: chosen.sparse_positions.map(field),
        key: chosen.key.map(field),
        has_text_keys: None,
        attributes,
    };
    let mut input = Input::new(columns.dim(&chosen.vector) as u64, expected_rows, json)?;
    input.columns = columns.describe(&chosen, options, &mut input.notes)?;
    Ok(input)
}

/// A value within nested objects.
#[derive(Clone, Default)]
struct Field {
    path: Vec<String>,
    /// Where each name stood in its object when it was first seen, which saves searching a wide record.
    positions: Vec<usize>,
}

impl Field {
    /// Null if the record lacks it.
    fn within<'a>(&self, record: &'a Value) -> Result<&'a Value> {
        let mut value = record;
        for (depth, (name, &position)) in self.path.iter().zip(&self.positions).enumerate() {
            if let Value::List(items) = value
                && items.len() > 1
            {
                let outer = quoted(&self.path[..depth].join("."));
                refuse!("{outer} holds {} items, and a record can give only one {}", items.len(), quoted(name));
            }
            let members = members(value);
            let found = members.get(position).into_iter().chain(members).find(|(own, _)| own == name);
            value = found.map_or(&Value::Null, |(_, value)| value);
        }
        Ok(value)
    }
}

/// Those of an object, or of the first in a list of them, as APIs return for a single input.
fn members(value: &Value) -> &[(String, Value)] {
    match value {
        Value::Object(members) => members,
        Value::List(items) if let Some(Value::Object(members)) = items.first() => members,
        _ => &[],
    }
}

/// The fields so far, in the order in which they first appeared, with what they held.
#[derive(Default)]
struct Seen {
    fields: Vec<(Field, Vec<Look>)>,
    positions: HashMap<Vec<String>, usize>,
}

impl Seen {
    /// Only a record `of_sample` has a say in which fields could be the vector and the key.
    fn collect(&mut self, value: &Value, field: &mut Field, of_sample: bool) {
        let at = *self.positions.entry(field.path.clone()).or_insert(self.fields.len());
        if at == self.fields.len() {
            self.fields.push((field.clone(), Vec::new()));
        }
        self.fields[at].1.extend(of_sample.then(|| Look::of_value(value)));
        for (position, (name, value)) in members(value).iter().enumerate() {
            field.path.push(name.clone());
            field.positions.push(position);
            self.collect(value, field, of_sample);
            field.path.pop();
            field.positions.pop();
        }
    }

    fn lacks_an_attribute(&self, options: &Options) -> bool {
        let names: Vec<_> = self.fields.iter().map(|(field, _)| field.path.join(".")).collect();
        names::named_attributes(&names, options).is_err()
    }
}

enum Attributes {
    Named(Vec<(String, Field)>),
    /// Whatever each record has beside these paths.
    AllBut(HashSet<Vec<String>>),
}

struct Json {
    values: Values,
    /// One that holds a list, or one for each dimension.
    vector: Vec<Field>,
    is_list: bool,
    sparse_positions: Option<Field>,
    key: Option<Field>,
    has_text_keys: Option<bool>,
    attributes: Attributes,
}

impl Source for Json {
    fn read(&mut self, _limit: usize, into: &mut Vectors) -> Result<()> {
        let Some(record) = self.values.next()? else { return Ok(()) };
        // An array is often all on one line.
        if !self.values.is_array {
            into.lines.push(self.values.line);
        }
        let place = into.place(into.len());
        self.read_row(&record, into).map_err(|error| error.at(place))
    }
}

impl Json {
    fn read_row(&mut self, record: &Value, into: &mut Vectors) -> Result<()> {
        self.read_vector(record, into)?;
        if let Some(field) = &self.key {
            let key = cell::as_key(field.within(record)?)?;
            let is_text = key.as_text().is_some();
            if *self.has_text_keys.get_or_insert(is_text) != is_text {
                refuse!("the key is not {}, as the first one is", if is_text { "an integer" } else { "a string" });
            }
            into.keys_mut().push(key);
        }
        match &self.attributes {
            Attributes::Named(named) => {
                into.push_attributes(named.iter().map(|(name, field)| (&**name, field.within(record).cloned())))
            }
            Attributes::AllBut(in_use) => {
                let mut found = Vec::new();
                collect_others(record, in_use, &mut Vec::new(), &mut found);
                into.push_attributes(found.iter().map(|(name, value)| (&**name, Ok((*value).clone()))))
            }
        }
    }

    fn read_vector(&self, record: &Value, into: &mut Vectors) -> Result<()> {
        if let Some(positions) = &self.sparse_positions
            && *positions.within(record)? != Value::Null
        {
            return Err(sparse());
        }
        let before = into.values.len();
        for field in &self.vector {
            let value = field.within(record)?;
            if self.is_list {
                cell::append_vector(value, &mut into.values)?;
            } else {
                let missing = || Error::new(format!("{} is missing or is not a number", quoted(&field.path.join("."))));
                into.values.push(cell::as_number(value).ok_or_else(missing)?);
            }
        }
        check_length(into.values.len() - before, into.dim)
    }
}

/// An object that holds the vector or the key is taken member by member, and anything else whole.
fn collect_others<'a>(
    value: &'a Value,
    in_use: &HashSet<Vec<String>>,
    path: &mut Vec<String>,
    found: &mut Vec<(String, &'a Value)>,
) {
    if !in_use.contains(path) {
        return found.push((path.join("."), value));
    }
    for (name, value) in members(value) {
        path.push(name.clone());
        collect_others(value, in_use, path, found);
        path.pop();
    }
}
