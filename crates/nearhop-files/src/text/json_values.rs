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
            let mut parser = Jiter::new(rest).with_allow_inf_nan();
            match parser.peek().and_then(|peek| parse(&mut parser, peek, 0)) {
                Ok(value) => {
                    self.buffer.consume(parser.current_index());
                    return Ok(Some(value));
                }
                Err(error) if !self.buffer.is_final && error.index + LONGEST_WORD >= rest.len() => {
                    self.buffer.grow()?
                }
                Err(error) => return Err(self.explain(&error)),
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

    fn explain(&self, error: &JiterError) -> Error {
        let after = self.buffer.rest().get(error.index..).unwrap_or_default();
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

/// Takes Python's `NaN` and `Infinity` too.
fn parse(parser: &mut Jiter, peek: Peek, depth: usize) -> std::result::Result<Value, JiterError> {
    let index = parser.current_index();
    let fault = |kind| JiterError { error_type: JiterErrorType::JsonError(kind), index };
    Ok(match peek {
        _ if depth > MOST_DEPTH => return Err(fault(JsonErrorType::RecursionLimitExceeded)),
        Peek::Null => parser.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => parser.known_bool(peek)?.into(),
        Peek::String => parser.known_str()?.into(),
        Peek::Array => {
            let mut items = Vec::new();
            let mut next = parser.known_array()?;
            while let Some(peek) = next {
                items.push(parse(parser, peek, depth + 1)?);
                next = parser.array_step()?;
            }
            Value::List(items)
        }
        Peek::Object => {
            let mut members = Vec::new();
            let mut next = parser.known_object()?.map(str::to_owned);
            while let Some(name) = next {
                let peek = parser.peek()?;
                members.push((name, parse(parser, peek, depth + 1)?));
                next = parser.next_key()?.map(str::to_owned);
            }
            from_mongo(&members).unwrap_or(Value::Object(members))
        }
        _ => number(parser.known_number_bytes(peek)?).ok_or_else(|| fault(JsonErrorType::InvalidNumber))?,
    })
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
