//! JSON Lines: on each line an object with a list of numbers in it, or just the list.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use nearhop::Key;
use serde_json::Value;

use super::file::{self, Text, estimate_rows};
use crate::error::{quoted, refuse};
use crate::input::{Input, Source, check_length, no_vectors};
use crate::{Error, Options, Place, Result, Vectors, columns};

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
    while rows < SAMPLE_LINES
        && let Some(value) = lines.next()?
    {
        fields.collect(&value, &mut Field::new());
        rows += 1;
    }
    if rows == 0 {
        return Err(no_vectors());
    }

    let (names, mut lists): (Vec<_>, Vec<_>) = fields.lists.into_iter().map(|list| (list.0.join("."), list)).unzip();
    let chosen = columns::choose_vectors(&names, options.column.as_deref(), "field with a list of numbers")?;
    let (vector, dim) = lists.swap_remove(chosen);
    let (names, mut scalars): (Vec<_>, Vec<_>) = fields.scalars.into_iter().map(|key| (key.0.join("."), key)).unzip();
    let key = columns::choose_keys(&names, options)?.map(|chosen| scalars.swap_remove(chosen));
    Input::new(dim as u64, estimate_rows(path, rows, lines.bytes)?, Jsonl { lines: Lines::open(path)?, vector, key })
}

fn is_one_array(path: &Path) -> Result<bool> {
    let mut head = Vec::new();
    file::open(path)?.take(100).read_to_end(&mut head)?;
    head.retain(|byte| !byte.is_ascii_whitespace());
    Ok(matches!(head[..], [b'[', b'[' | b'{', ..]))
}

/// Each field as it first appears.
#[derive(Default)]
struct Fields {
    /// With the list's length.
    lists: BTreeMap<Field, usize>,
    /// With whether it is text.
    scalars: BTreeMap<Field, bool>,
}

impl Fields {
    fn collect(&mut self, value: &Value, field: &mut Field) {
        match value {
            Value::Object(members) => {
                for (name, value) in members {
                    field.push(name.clone());
                    self.collect(value, field);
                    field.pop();
                }
            }
            Value::Array(items) if items.iter().any(Value::is_number) => {
                self.lists.entry(field.clone()).or_insert(items.len());
            }
            Value::Number(_) | Value::String(_) => {
                self.scalars.entry(field.clone()).or_insert(value.is_string());
            }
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
        Ok(())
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
