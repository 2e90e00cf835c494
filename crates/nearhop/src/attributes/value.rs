//! The values that attributes hold.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};
use serde::de::MapAccess;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_untagged::UntaggedEnumVisitor;

use crate::base::Key;

/// One key's attributes, by name.
pub type Attributes = BTreeMap<String, Value>;

/// The value of an attribute, or one that a [`Condition`](crate::Condition) compares it with.
///
/// Times are kept to the microsecond. It is read from and written as JSON, in which dates and times become strings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value. An attribute that is given this is unset.
    Null,
    /// True or false.
    Bool(bool),
    /// From -2⁶³ to 2⁶⁴ - 1.
    Int(i128),
    /// It compares with integers as a number. An attribute that is given NaN is unset.
    Float(f64),
    /// It compares by code point. In ISO 8601 form, it also compares with dates.
    Text(String),
    /// It compares as its first moment in UTC.
    Date(NaiveDate),
    /// Without a time zone. It compares as if it were in UTC.
    DateTime(NaiveDateTime),
    /// With its offset from UTC.
    Instant(DateTime<FixedOffset>),
    /// A time of day.
    Time(NaiveTime),
    /// A condition can look for a string or an integer in it.
    List(Vec<Value>),
    /// It is stored and returned, and cannot be filtered on.
    Object(Vec<(String, Value)>),
}

impl Value {
    pub(crate) const INTEGERS: std::ops::RangeInclusive<i128> = i64::MIN as i128..=u64::MAX as i128;

    /// Whether an attribute that is given this is unset.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Null) || matches!(self, Self::Float(number) if number.is_nan())
    }

    /// Reads an ISO 8601 date, such as `2026-01-31`, or one with a time, such as `2026-01-31T08:30:00Z`.
    pub fn parse_date(text: &str) -> Option<Self> {
        const DATE_BYTES: usize = "2026-01-31".len();
        // Every stored string comes here, and nearly all fail this.
        let (date, rest) = text.split_at_checked(DATE_BYTES).filter(|(date, _)| date.as_bytes()[4] == b'-')?;
        let date: NaiveDate = date.parse().ok()?;
        if rest.is_empty() {
            return Some(Self::Date(date));
        }
        let rest = rest.strip_prefix(['T', 't', ' '])?;
        let (time, zone) = rest.split_at(rest.find(['Z', 'z', '+', '-']).unwrap_or(rest.len()));
        let local = date.and_time(time.trim_end().parse().ok()?);
        let offset: FixedOffset = match zone {
            "" => return Some(Self::DateTime(local)),
            "Z" | "z" => FixedOffset::east_opt(0)?,
            hours if hours.len() == "+01".len() => format!("{hours}:00").parse().ok()?,
            offset if offset.len() <= "+01:00".len() => offset.parse().ok()?,
            _ => return None,
        };
        local.and_local_timezone(offset).single().map(Self::Instant)
    }
}

/// Text as it is, dates and times in ISO 8601, and the rest as JSON.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Float(number) => write!(formatter, "{number:?}"),
            Self::Date(date) => date.fmt(formatter),
            Self::DateTime(time) => write!(formatter, "{time:?}"),
            Self::Instant(time) => time.to_rfc3339().fmt(formatter),
            Self::Time(time) => time.fmt(formatter),
            _ => serde_json::to_string(self).map_err(|_| fmt::Error)?.fmt(formatter),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(truth) => truth.serialize(serializer),
            Self::Int(number) => number.serialize(serializer),
            Self::Float(number) => number.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Object(members) => serializer.collect_map(members.iter().map(|(name, value)| (name, value))),
            _ => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An object keeps its order and any repeated name, so no part of a condition is dropped.
        UntaggedEnumVisitor::new()
            .unit(|| Ok(Self::Null))
            .bool(|truth| Ok(truth.into()))
            .i128(|number| Ok(Self::Int(number)))
            .f64(|number| Ok(number.into()))
            .string(|text| Ok(text.into()))
            .seq(|items| items.deserialize().map(Self::List))
            .map(|mut members| {
                std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>().map(Self::Object)
            })
            .deserialize(deserializer)
    }
}

macro_rules! convert {
    ($($variant:ident: $($type:ty),+;)*) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)*};
}

convert! {
    Bool: bool;
    Int: i8, i16, i32, i64, u8, u16, u32, u64;
    Float: f64;
    Text: String, &str;
    Date: NaiveDate;
    DateTime: NaiveDateTime;
    Instant: DateTime<FixedOffset>, DateTime<chrono::Utc>;
    Time: NaiveTime;
}

/// As it would be written, so that 0.1 as a float32 equals the 0.1 of a condition.
impl From<f32> for Value {
    fn from(number: f32) -> Self {
        Self::Float(number.to_string().parse().unwrap_or(number.into()))
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<&Key> for Value {
    fn from(key: &Key) -> Self {
        match key {
            Key::Negative(number) => (*number).into(),
            Key::Int(number) => (*number).into(),
            Key::Text(text) => (**text).to_owned().into(),
        }
    }
}
