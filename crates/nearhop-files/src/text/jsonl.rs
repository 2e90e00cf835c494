//! JSON Lines: on each line an object with a list of numbers in it, or just the list.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use nearhop::Key;
use serde::Deserialize;
use serde_json::Value;

use super::file::{self, Text, estimate_rows};
use crate::columns::Candidate;
use crate::error::{quoted, refuse};
use crate::input::{Input, Source, check_length, no_vectors};
use crate::{AttributeColumns, Error, Options, Place, Result, Vectors, columns};

/// Lines in which to look for fields, so that one that the first line lacks is missed there, not dropped everywhere.
const SAMPLE_LINES: usize = 20;

/// The names that lead to a value through nested objects.
type Field = Vec<String>;

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    if is_one_array(path)? {
        refuse!("this is one JSON array, and JSON Lines has a record on each line; convert it with jq -c '.[]'");
    }
    let mut lines = Lines::open(path)?;
    let mut fields = Fields::default();
    let mut rows = 0;
    // An attribute may first appear on any line.
    let lacks_one = |fields: &Fields| {
        let names: Vec<_> = fields.0.keys().map(|field| field.join(".")).collect();
        columns::named_attributes(&names, options).is_err()
    };
    while (rows % SAMPLE_LINES > 0 || rows == 0 || lacks_one(&fields))
        && let Some(value) = lines.next()?
    {
        fields.collect(&value, &mut Field::new(), rows < SAMPLE_LINES);
        rows += 1;
    }
    if rows == 0 {
        return Err(no_vectors());
    }

    let (candidates, looks): (Vec<_>, Vec<_>) =
        fields.0.into_iter().map(|(path, look)| (look.candidate(path), look)).unzip();
    let chosen = columns::choose(&candidates, options, "field with a list of numbers")?;
    let field = |at: usize| candidates[at].path.clone();
    let jsonl = Jsonl {
        lines: Lines::open(path)?,
        vector: field(chosen.vector),
        key: chosen.key.map(|key| (field(key), looks[key].is_text == Some(true))),
        attributes: (options.attributes != AttributeColumns::All)
            .then(|| chosen.attributes.into_iter().map(|(name, at)| (name, field(at))).collect()),
    };
    Input::new(looks[chosen.vector].length as u64, estimate_rows(path, rows, lines.bytes)?, jsonl)
}

fn is_one_array(path: &Path) -> Result<bool> {
    let mut head = Vec::new();
    file::open(path)?.take(100).read_to_end(&mut head)?;
    head.retain(|byte| !byte.is_ascii_whitespace());
    Ok(matches!(head[..], [b'[', b'[' | b'{', ..]))
}

#[derive(Default)]
struct Fields(BTreeMap<Field, Look>);

/// What a field has held.
#[derive(Clone, Copy, Default)]
struct Look {
    /// That of its first list of numbers, or 0.
    length: usize,
    has_fractions: bool,
    /// Whether its first string or number was a string.
    is_text: Option<bool>,
}

impl Look {
    fn candidate(self, path: Field) -> Candidate {
        Candidate {
            path,
            list_of_fractions: (self.length > 0).then_some(self.has_fractions),
            is_scalar: self.is_text.is_some(),
        }
    }
}

impl Fields {
    /// Only a line `of_sample` has a say in which fields could be the vector and the key.
    fn collect(&mut self, value: &Value, field: &mut Field, of_sample: bool) {
        let look = self.0.entry(field.clone()).or_default();
        match value {
            Value::Object(members) => {
                for (name, value) in members {
                    field.push(name.clone());
                    self.collect(value, field, of_sample);
                    field.pop();
                }
            }
            Value::Array(items) if of_sample && items.iter().any(Value::is_number) => {
                look.length = if look.length == 0 { items.len() } else { look.length };
                look.has_fractions |= items.iter().any(Value::is_f64);
            }
            Value::Number(_) | Value::String(_) if of_sample => look.is_text = look.is_text.or(Some(value.is_string())),
            _ => {}
        }
    }
}

struct Lines {
    text: BufReader<Text>,
    buffer: Vec<u8>,
    line: u64,
    bytes: u64,
}

impl Lines {
    fn open(path: &Path) -> Result<Self> {
        Ok(Self { text: BufReader::with_capacity(1 << 18, file::open(path)?), buffer: Vec::new(), line: 0, bytes: 0 })
    }

    /// The value on the next line that is not blank.
    fn next(&mut self) -> Result<Option<Value>> {
        self.buffer.clear();
        while self.buffer.trim_ascii().is_empty() {
            self.buffer.clear();
            if self.text.read_until(b'\n', &mut self.buffer)? == 0 {
                return Ok(None);
            }
            self.line += 1;
            self.bytes += self.buffer.len() as u64;
        }
        serde_json::from_slice(self.buffer.trim_ascii_end()).map(Some).map_err(|error| {
            let start = error.column().saturating_sub(1).min(self.buffer.len());
            let near = quoted(String::from_utf8_lossy(&self.buffer[start..]).trim_end());
            Error::new(format!("the line is not one whole JSON value: it goes wrong at {near}"))
                .at(Place::Line(self.line))
        })
    }
}

struct Jsonl {
    lines: Lines,
    vector: Field,
    /// With whether the keys are text.
    key: Option<(Field, bool)>,
    /// Each with its name. None stands for all the other fields of each line.
    attributes: Option<Vec<(String, Field)>>,
}

impl Source for Jsonl {
    fn read(&mut self, _limit: usize, into: &mut Vectors) -> Result<()> {
        if let Some(record) = self.lines.next()? {
            self.read_row(&record, into).map_err(|error| error.at(Place::Line(self.lines.line)))?;
            into.lines.push(self.lines.line);
        }
        Ok(())
    }
}

impl Jsonl {
    fn read_row(&self, record: &Value, into: &mut Vectors) -> Result<()> {
        let get = |field: &Field| field.iter().fold(record, |value, name| &value[name]);
        let Value::Array(items) = get(&self.vector) else { refuse!("the vector is missing or is not a list") };
        check_length(items.len(), into.dim)?;
        for (position, item) in items.iter().enumerate() {
            let Some(value) = item.as_f64() else {
                refuse!("value {position} of the vector is {}", if item.is_null() { "null" } else { "not a number" });
            };
            into.values.push(value as f32);
        }
        if let Some((field, is_text)) = &self.key {
            into.keys_mut().push(key(get(field), *is_text)?);
        }
        let mut found = Vec::new();
        match &self.attributes {
            Some(named) => found.extend(named.iter().map(|(name, field)| (name.clone(), get(field)))),
            None => self.collect_others(record, &mut Field::new(), &mut found),
        }
        into.push_attributes(
            found.iter().map(|(name, value)| (&**name, nearhop::Value::deserialize(*value).map_err(Error::new))),
        )
    }

    /// An object that holds the vector or the key is taken member by member, and anything else whole.
    fn collect_others<'a>(&self, value: &'a Value, field: &mut Field, found: &mut Vec<(String, &'a Value)>) {
        if !self.key.iter().map(|key| &key.0).chain([&self.vector]).any(|used| used.starts_with(field)) {
            return found.push((field.join("."), value));
        }
        for (name, value) in value.as_object().into_iter().flatten() {
            field.push(name.clone());
            self.collect_others(value, field, found);
            field.pop();
        }
    }
}

fn key(value: &Value, is_text: bool) -> Result<Key> {
    match (value, value.as_u64()) {
        (Value::String(text), _) if is_text => Ok(text.as_str().into()),
        (_, Some(number)) if !is_text => Ok(Key::Int(number)),
        (Value::Null, _) => refuse!("the key is missing"),
        (Value::Number(number), None) => refuse!("the key {number} is not an integer from 0 to {}", u64::MAX),
        _ if is_text => refuse!("the key is not a string, as the first one is"),
        _ => refuse!("the key is not an integer, as the first one is"),
    }
}
