//! The bytes of a value, which are the same in memory and in a saved index.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};

use super::term::micros_of_day;
use super::value::Value;
use crate::base::MAX_DEPTH;

/// In postcard's wire format. The order of the variants is part of the file format, and new ones go last.
#[derive(Serialize, Deserialize)]
enum Saved<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(&'a str),
    /// Days, with 0001-01-01 as 1.
    Date(i32),
    /// Microseconds since 1970.
    DateTime(i64),
    /// The same in UTC, and the offset in seconds.
    Instant(i64, i32),
    /// Microseconds since midnight.
    Time(i64),
    /// So many values follow.
    List(usize),
    /// So many names follow, each with its value.
    Object(usize),
}

/// Appends anything in postcard's wire format.
pub fn append(item: &impl Serialize, bytes: &mut Vec<u8>) {
    // It fails only for sequences of unknown length, and none is written here.
    let _ = postcard::to_extend(item, bytes);
}

/// Reads an item off the front of `bytes`.
#[inline]
pub fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (item, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(item)
}

pub fn encode(value: &Value, bytes: &mut Vec<u8>) {
    let saved = match value {
        Value::Null => Saved::Null,
        Value::Bool(truth) => Saved::Bool(*truth),
        Value::Int(number) => Saved::Int(*number),
        Value::Float(number) => Saved::Float(*number),
        Value::Text(text) => Saved::Text(text),
        Value::Date(date) => Saved::Date(date.num_days_from_ce()),
        Value::DateTime(time) => Saved::DateTime(time.and_utc().timestamp_micros()),
        Value::Instant(time) => Saved::Instant(time.timestamp_micros(), time.offset().local_minus_utc()),
        Value::Time(time) => Saved::Time(micros_of_day(*time)),
        Value::List(items) => {
            append(&Saved::List(items.len()), bytes);
            return items.iter().for_each(|item| encode(item, bytes));
        }
        Value::Object(members) => {
            append(&Saved::Object(members.len()), bytes);
            return members.iter().for_each(|(name, value)| {
                append(name, bytes);
                encode(value, bytes);
            });
        }
    };
    append(&saved, bytes);
}

/// None if the bytes are no value's.
pub fn decode(mut bytes: &[u8]) -> Option<Value> {
    // A value may stand in an object with the others of its row.
    take_value(&mut bytes, MAX_DEPTH + 1)
}

fn take_value(bytes: &mut &[u8], depth: usize) -> Option<Value> {
    Some(match take(bytes)? {
        Saved::Null => Value::Null,
        Saved::Bool(truth) => truth.into(),
        Saved::Int(number) => Value::Int(number),
        Saved::Float(number) => number.into(),
        Saved::Text(text) => text.into(),
        Saved::Date(days) => NaiveDate::from_num_days_from_ce_opt(days)?.into(),
        Saved::DateTime(micros) => DateTime::from_timestamp_micros(micros)?.naive_utc().into(),
        Saved::Instant(micros, offset) => {
            let offset = FixedOffset::east_opt(offset)?;
            let time = DateTime::from_timestamp_micros(micros)?;
            time.naive_utc().checked_add_offset(offset).map(|_| time.with_timezone(&offset))?.into()
        }
        Saved::Time(micros) => (NaiveTime::MIN + chrono::TimeDelta::microseconds(micros)).into(),
        Saved::List(len) => {
            let depth = depth.checked_sub(1)?;
            Value::List((0..len).map(|_| take_value(bytes, depth)).collect::<Option<_>>()?)
        }
        Saved::Object(len) => {
            let depth = depth.checked_sub(1)?;
            Value::Object((0..len).map(|_| Some((take(bytes)?, take_value(bytes, depth)?))).collect::<Option<_>>()?)
        }
    })
}
