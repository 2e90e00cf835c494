//! How values compare: the kinds that they come in, and what stands for a value of each kind in an index.

use std::sync::Arc;

use chrono::{NaiveTime, Timelike};
use enumset::{EnumSet, EnumSetType};
use serde::{Deserialize, Serialize};

use super::value::Value;

/// A way to look at a value. Each kind of each attribute has indexes of its own. The names are saved.
#[derive(Debug, EnumSetType, Serialize, Deserialize, strum::EnumCount)]
#[enumset(serialize_repr = "list")]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Whether there is a value at all.
    Any,
    Boolean,
    Number,
    String,
    /// With or without a time.
    Date,
    /// A string that spells a date, taken as that date.
    DateString,
    Time,
    /// The strings in a list.
    StringItem,
    /// The integers in a list.
    IntegerItem,
    /// A list that does not show what it is a list of.
    EmptyList,
    /// Any other list or object, which compares with nothing.
    Nested,
}

pub type Kinds = EnumSet<Kind>;

/// Terms of one kind are equal, and in order, as their values are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Term {
    Boolean(bool),
    /// The nearest float, as bits that sort as it does, and how far a large integer is from it.
    Number(i64, i16),
    String(Arc<str>),
    /// Microseconds since 1970, in UTC.
    Date(i64),
    /// Microseconds since midnight.
    Time(i64),
}

pub fn micros_of_day(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * 1_000_000 + i64::from(time.nanosecond() / 1000)
}

impl Term {
    /// What every value is under [`Kind::Any`].
    pub const PRESENT: Self = Self::Boolean(true);

    /// None for a value that does not compare as a whole.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Bool(truth) => Self::Boolean(*truth),
            Value::Int(number) => Self::number(*number as f64, number.wrapping_sub(*number as f64 as i128) as i16),
            Value::Float(number) if !number.is_nan() => Self::number(*number, 0),
            Value::Text(text) => Self::String(text.as_str().into()),
            Value::Date(date) => Self::Date(date.and_time(NaiveTime::MIN).and_utc().timestamp_micros()),
            Value::DateTime(time) => Self::Date(time.and_utc().timestamp_micros()),
            Value::Instant(time) => Self::Date(time.timestamp_micros()),
            Value::Time(time) => Self::Time(micros_of_day(*time)),
            _ => return None,
        })
    }

    fn number(nearest: f64, rest: i16) -> Self {
        // Adding zero makes -0 into 0.
        let bits = (nearest + 0.0).to_bits() as i64;
        Self::Number(if bits < 0 { bits ^ i64::MAX } else { bits }, rest)
    }

    pub fn heap_bytes(&self) -> usize {
        if let Self::String(text) = self { text.len() + 4 * size_of::<usize>() } else { 0 }
    }

    /// The kind under which a value has this as the term that [`Self::of`] gives.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Boolean(_) => Kind::Boolean,
            Self::Number(..) => Kind::Number,
            Self::String(_) => Kind::String,
            Self::Date(_) => Kind::Date,
            Self::Time(_) => Kind::Time,
        }
    }
}

impl Kind {
    /// The kinds under which a value has terms.
    pub fn all_of(value: &Value) -> Kinds {
        let own = match value {
            _ if value.is_missing() => return Kinds::empty(),
            Value::Bool(_) => Self::Boolean.into(),
            Value::Int(_) | Value::Float(_) => Self::Number.into(),
            Value::Text(text) if Value::parse_date(text).is_some() => Self::String | Self::DateString,
            Value::Text(_) => Self::String.into(),
            Value::Date(_) | Value::DateTime(_) | Value::Instant(_) => Self::Date.into(),
            Value::Time(_) => Self::Time.into(),
            Value::List(items) if items.is_empty() => Self::EmptyList.into(),
            Value::List(items) => items.iter().map(|item| Self::of_item(item).unwrap_or(Self::Nested)).collect(),
            Value::Null | Value::Object(_) => Self::Nested.into(),
        };
        own | Self::Any
    }

    /// Those whose values have no one term.
    pub const COLLECTIONS: Kinds =
        enumset::enum_set!(Kind::StringItem | Kind::IntegerItem | Kind::EmptyList | Kind::Nested);

    pub fn of_item(item: &Value) -> Option<Self> {
        match item {
            Value::Text(_) => Some(Self::StringItem),
            Value::Int(_) => Some(Self::IntegerItem),
            _ => None,
        }
    }

    /// A value's terms of this kind. Only a list has more than one.
    pub fn terms(self, value: &Value) -> impl Iterator<Item = Term> {
        let whole = match (self, value) {
            (Self::Any, _) => Some(Term::PRESENT),
            (Self::DateString, Value::Text(text)) => Value::parse_date(text).as_ref().and_then(Term::of),
            _ => Term::of(value).filter(|term| term.kind() == self),
        };
        let items = if let Value::List(items) = value { &items[..] } else { &[] };
        whole.into_iter().chain(items.iter().filter(move |item| Self::of_item(item) == Some(self)).filter_map(Term::of))
    }

    /// What users would call the values of these kinds.
    pub fn describe(kinds: Kinds) -> Vec<&'static str> {
        let has_items = !kinds.is_disjoint(Self::StringItem | Self::IntegerItem);
        let words = kinds.iter().filter_map(|kind| match kind {
            Self::Boolean => Some("booleans"),
            Self::Number => Some("numbers"),
            Self::String => Some("strings"),
            Self::Date => Some("dates"),
            Self::Time => Some("times of day"),
            Self::StringItem => Some("lists of strings"),
            Self::IntegerItem => Some("lists of integers"),
            Self::EmptyList if !has_items => Some("empty lists"),
            Self::Nested => Some("other lists or objects"),
            Self::EmptyList | Self::Any | Self::DateString => None,
        });
        words.collect()
    }
}
