//! The records of a JSON text, one at a time: values that follow one another, or the items of an array.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use nearhop::Value;

use super::buffer::Buffer;
use crate::error::{quoted, refuse};
use crate::stream::Stream;
use crate::{Error, Place, Result};

/// Deeper nesting is refused, to spare the stack.
const MOST_DEPTH: usize = 128;
/// A fault this near the end of the buffer may be only a word that is cut there.
const LONGEST_WORD: usize = 16;

/// Whether the text starts an array of records, as opposed to one bare vector.
pub fn starts_array(text: &[u8]) -> bool {
    text.trim_ascii_start().strip_prefix(b"[").is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'[' | b'{', ..]))
}

pub struct Values {
    buffer: Buffer,
    pub is_array: bool,
    is_inside_array: bool,
    /// Where the latest record starts.
    pub line: u64,
}

impl Values {
    pub fn open(stream: &Stream) -> Result<Self> {
        let mut buffer = Buffer::new(stream.text()?, b'\n');
        buffer.grow()?;
        Ok(Self { is_array: starts_array(buffer.rest()), buffer, is_inside_array: false, line: 1 })
    }

    pub fn bytes_read(&self) -> u64 {
        self.buffer.offset
    }

    pub fn next(&mut self) -> Result<Option<Value>> {
        if !self.move_to_record()? {
            return Ok(None);
        }
        self.line = self.buffer.line;
        loop {
            let rest = self.buffer.rest();
            let mut parser = Parser::at(rest, 0);
            match parser.json.peek().and_then(|peek| parser.value(peek, 0)) {
                Ok(value) => {
                    self.buffer.consume(parser.position());
                    return Ok(Some(value));
                }
                Err(error) if self.buffer.is_final || parser.start + error.index + LONGEST_WORD < rest.len() => {
                    return Err(self.explain(parser.start + error.index));
                }
                Err(_) => self.buffer.grow()?,
            }
        }
    }

    /// Returns false at the end.
    fn move_to_record(&mut self) -> Result<bool> {
        while let Some(at) = self.buffer.find_other(|byte| byte.is_ascii_whitespace())? {
            self.buffer.consume(at);
            match (self.buffer.rest()[0], self.is_inside_array) {
                (b'[', false) if self.is_array => self.is_inside_array = true,
                (b']', true) => self.is_inside_array = false,
                (b',', true) => {}
                _ => return Ok(true),
            }
            self.buffer.consume(1);
        }
        if self.is_inside_array {
            refuse!("the file ends before its array does");
        }
        Ok(false)
    }

    fn explain(&self, position: usize) -> Error {
        let after = self.buffer.rest().get(position..).unwrap_or_default();
        let line = after.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let near = if after.is_empty() {
            "the end of the file".to_owned()
        } else {
            quoted(String::from_utf8_lossy(line).trim_end())
        };
        Error::new(format!("the record is not one whole JSON value: it goes wrong at {near}"))
            .at(Place::Line(self.line))
    }
}

struct Parser<'a> {
    text: &'a [u8],
    /// It reads the text from `start` on, and counts from there.
    json: Jiter<'a>,
    start: usize,
}

impl<'a> Parser<'a> {
    /// It takes Python's `NaN` and `Infinity` too.
    fn at(text: &'a [u8], start: usize) -> Self {
        Self { text, json: Jiter::new(&text[start..]).with_allow_inf_nan(), start }
    }

    fn position(&self) -> usize {
        self.start + self.json.current_index()
    }

    fn value(&mut self, peek: Peek, depth: usize) -> std::result::Result<Value, JiterError> {
        let index = self.json.current_index();
        let fault = |kind| JiterError::new(JiterErrorType::JsonError(kind), index);
        Ok(match peek {
            _ if depth > MOST_DEPTH => return Err(fault(JsonErrorType::RecursionLimitExceeded)),
            Peek::Null => self.json.known_null().map(|()| Value::Null)?,
            Peek::True | Peek::False => self.json.known_bool(peek)?.into(),
            Peek::String => self.json.known_str()?.into(),
            Peek::Array if let Some(numbers) = self.numbers() => Value::List(numbers),
            Peek::Array => {
                let mut items = Vec::new();
                let mut next = self.json.known_array()?;
                while let Some(peek) = next {
                    items.push(self.value(peek, depth + 1)?);
                    next = self.json.array_step()?;
                }
                Value::List(items)
            }
            Peek::Object => {
                let mut members = Vec::new();
                let mut next = self.json.known_object()?.map(str::to_owned);
                while let Some(name) = next {
                    let peek = self.json.peek()?;
                    members.push((name, self.value(peek, depth + 1)?));
                    next = self.json.next_key()?.map(str::to_owned);
                }
                from_mongo(&members).unwrap_or(Value::Object(members))
            }
            _ => number(self.json.known_number_bytes(peek)?).ok_or_else(|| fault(JsonErrorType::InvalidNumber))?,
        })
    }

    /// Takes the array that starts here if it holds only numbers. That is most of a file, and twice as quick in one pass.
    fn numbers(&mut self) -> Option<Vec<Value>> {
        let mut rest = &self.text[self.position() + 1..];
        let mut items = Vec::new();
        loop {
            rest = rest.trim_ascii_start();
            let (value, length) = fast_float2::parse_partial::<f64, _>(rest).ok()?;
            let may_be_integer = value == value as i64 as f64 || value >= i64::MAX as f64;
            items.push(if may_be_integer { number(&rest[..length])? } else { Value::Float(value) });
            match rest[length..].trim_ascii_start() {
                [b',', after @ ..] => rest = after,
                [b']', after @ ..] => {
                    *self = Self::at(self.text, self.text.len() - after.len());
                    return Some(items);
                }
                _ => return None,
            }
        }
    }
}

fn number(text: &[u8]) -> Option<Value> {
    let is_integer = text.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
    let integer = || {
        let text = str::from_utf8(text).ok()?;
        text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from)).ok()
    };
    is_integer.then(integer).flatten().or_else(|| fast_float2::parse(text).ok().map(Value::Float))
}

/// MongoDB's exports wrap what JSON has no type for, as in `{"$oid": "..."}`.
fn from_mongo(members: &[(String, Value)]) -> Option<Value> {
    let [(name, value)] = members else { return None };
    match (name.as_str(), value) {
        ("$oid" | "$uuid", Value::Text(_)) => Some(value.clone()),
        ("$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal", Value::Text(text)) => {
            number(text.as_bytes())
        }
        ("$date", Value::Text(text)) => Value::parse_date(text),
        ("$date", Value::Int(millis)) => {
            chrono::DateTime::from_timestamp_millis((*millis).try_into().ok()?).map(Value::from)
        }
        _ => None,
    }
}
