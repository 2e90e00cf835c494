//! What one cell of a table holds.

use nearhop::{Key, Value};

use crate::Result;
use crate::error::{quoted, refuse};

/// What a cell looks like. This is lenient, so that a column of badly written numbers is refused, not passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    Empty,
    Integer(f64),
    Decimal(f64),
    List {
        length: usize,
        bracketed: bool,
        has_fractions: bool,
    },
    Text,
    /// Of a type that text lacks, such as a date.
    Other,
}

impl Look {
    pub fn of(cell: &[u8]) -> Self {
        let Ok(cell) = str::from_utf8(cell.trim_ascii()) else { return Self::Text };
        let digits = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
        let is_number = |text| number(text, DecimalMark::Either).is_some();
        let value = number(cell, DecimalMark::Either);
        let list = |list: &str, bracketed| Self::List {
            length: items(list).count(),
            bracketed,
            has_fractions: items(list).any(|item| item.parse::<i128>().is_err()),
        };
        if cell.is_empty() {
            Self::Empty
        } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            Self::Integer(value.unwrap_or(f64::NAN))
        } else if let Some(value) = value {
            Self::Decimal(value)
        } else if let Some(inside) = inside_brackets(cell).filter(|inside| items(inside).any(is_number)) {
            list(inside, true)
        } else if is_grouped(digits) {
            Self::Decimal(f64::NAN)
        } else if items(cell).all(is_number) && items(cell).count() > 1 {
            list(cell, false)
        } else {
            Self::Text
        }
    }

    /// For a format with types, in which a string is never a number, but may spell a list of them.
    pub fn of_value(value: &Value) -> Self {
        let is_fraction = |item: &Value| matches!(item, Value::Float(_));
        match unnested(value) {
            Value::Null => Self::Empty,
            Value::Int(number) => Self::Integer(*number as f64),
            Value::Float(number) => Self::Decimal(*number),
            Value::Text(text) => match Self::of(text.as_bytes()) {
                list @ (Self::List { bracketed: true, .. } | Self::List { has_fractions: true, .. }) => list,
                _ => Self::Text,
            },
            Value::List(items) if items.is_empty() => Self::Empty,
            Value::List(items) if items.iter().any(|item| matches!(item, Value::Int(_) | Value::Float(_))) => {
                Self::List { length: items.len(), bracketed: true, has_fractions: items.iter().any(is_fraction) }
            }
            _ => Self::Other,
        }
    }

    pub fn number(self) -> Option<f64> {
        if let Self::Integer(number) | Self::Decimal(number) = self { Some(number) } else { None }
    }

    pub fn is_number(self) -> bool {
        self.number().is_some()
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::List { .. })
    }

    /// Whether it is written with any, even `.0`.
    pub fn has_fractions(self) -> bool {
        matches!(self, Self::Decimal(_) | Self::List { has_fractions: true, .. })
    }

    /// How many numbers it holds.
    pub fn count(self) -> usize {
        match self {
            Self::List { length, .. } => length,
            _ => self.is_number().into(),
        }
    }
}

/// Models return a batch of one vector as a list that holds one list.
fn unnested(value: &Value) -> &Value {
    match value {
        Value::List(items) if matches!(items[..], [Value::List(_)]) => unnested(&items[0]),
        other => other,
    }
}

/// Appends a vector that is a list of numbers, or text that spells one.
pub fn append_vector(vector: &Value, out: &mut Vec<f32>) -> Result<()> {
    match unnested(vector) {
        Value::Text(text) => parse_list(text.as_bytes(), out),
        Value::List(items) => items.iter().enumerate().try_for_each(|(position, item)| {
            let Some(number) = as_number(item) else {
                let found = if *item == Value::Null { "null" } else { "not a number" };
                refuse!("value {position} of the vector is {found}");
            };
            out.push(number);
            Ok(())
        }),
        _ => refuse!("the vector is missing or is not a list"),
    }
}

pub fn as_number(value: &Value) -> Option<f32> {
    match value {
        Value::Float(number) => Some(*number as f32),
        Value::Int(number) => Some(*number as f32),
        _ => None,
    }
}

pub fn as_key(value: &Value) -> Result<Key> {
    match value {
        Value::Null => refuse!("the key is missing"),
        Value::Text(text) => Ok(text.as_str().into()),
        Value::Int(number) if let Ok(number) = u64::try_from(*number) => Ok(Key::Int(number)),
        Value::Int(number) if let Ok(number) = i64::try_from(*number) => Ok(Key::signed(number)),
        Value::Int(_) | Value::Float(_) => refuse!("the key {value} is not an integer of 64 bits"),
        _ => refuse!("the keys are neither integers nor text; pass --key-column or --no-keys"),
    }
}

/// Whether this is one number with thousands separators, such as `1,234.5` or `1,234,567`, and so no list.
fn is_grouped(digits: &str) -> bool {
    let groups: Vec<_> = digits.splitn(6, ['.', ',', '\u{a0}', '\u{202f}']).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let numerals = groups.iter().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    let thousands = if middle.is_empty() { last.len() == 3 } else { middle.iter().all(|group| group.len() == 3) };
    numerals && first.len() <= 3 && !first.starts_with('0') && thousands
}

/// A table keeps to one decimal mark, since `1.234` among decimal commas would be a thousand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
    Either,
}

fn number(text: &str, mark: DecimalMark) -> Option<f64> {
    let halves = if mark == DecimalMark::Point { None } else { text.split_once(',') };
    match halves {
        Some((whole, fraction)) if !whole.is_empty() && !fraction.is_empty() => {
            fast_float2::parse([whole, fraction].join(".")).ok()
        }
        _ if mark == DecimalMark::Comma && text.contains('.') => None,
        _ => fast_float2::parse(text).ok(),
    }
}

/// Parses by way of `f64`, to round as the same number in a float64 array does.
#[inline]
pub fn parse_number(cell: &[u8], mark: DecimalMark) -> Result<f32> {
    match fast_float2::parse::<f64, _>(cell) {
        Ok(value) if mark != DecimalMark::Comma => Ok(value as f32),
        _ => parse_unusual_number(cell, mark),
    }
}

fn parse_unusual_number(cell: &[u8], mark: DecimalMark) -> Result<f32> {
    let cell = cell.trim_ascii();
    match str::from_utf8(cell).ok().and_then(|text| number(text, mark)) {
        Some(value) => Ok(value as f32),
        None if cell.is_empty() => refuse!("a value is missing"),
        None if cell == b"..." => refuse!("the vector was shortened with \"...\" when it was written; write tolist()"),
        None => {
            let example = if mark == DecimalMark::Comma { "-1234,5" } else { "-1234.5" };
            refuse!("{} is not a number like {example}", quoted(&String::from_utf8_lossy(cell)))
        }
    }
}

/// Appends the numbers of a list such as `[1, 2]`, `[1. 2.]`, `{1,2}`, `1 2` or `[0,5; 2]`.
pub fn parse_list(cell: &[u8], out: &mut Vec<f32>) -> Result<()> {
    let cell = cell.trim_ascii();
    let before = out.len();
    if let [b'[', inside @ .., b']'] = cell
        && parse_with_commas(inside, out).is_some()
    {
        return Ok(());
    }
    out.truncate(before);
    let cell = String::from_utf8_lossy(cell);
    for item in items(inside_brackets(&cell).unwrap_or(&cell)) {
        out.push(parse_number(item.as_bytes(), DecimalMark::Either)?);
    }
    Ok(())
}

/// The usual spelling, in one pass. None if it is another.
fn parse_with_commas(mut list: &[u8], out: &mut Vec<f32>) -> Option<()> {
    loop {
        let (value, length) = fast_float2::parse_partial::<f64, _>(list).ok()?;
        out.push(value as f32);
        if length == list.len() {
            return Some(());
        }
        list = list[length..].strip_prefix(b",")?.trim_ascii_start();
    }
}

/// Whether this is the start of a list that the separator has cut up.
pub fn is_unclosed_list(cell: &[u8]) -> bool {
    let cell = cell.trim_ascii();
    let rest = cell.strip_prefix(b"[").or_else(|| cell.strip_prefix(b"\"["));
    rest.is_some_and(|rest| Look::of(rest).count() > 0)
}

/// Whether the cell's comma can only be a decimal mark. That of `1,234` could separate thousands.
pub fn has_decimal_comma(cell: &[u8], thousands_possible: bool) -> bool {
    let Ok(text) = str::from_utf8(cell.trim_ascii()) else { return false };
    let Some((whole, fraction)) = text.trim_start_matches('-').split_once(',') else { return false };
    let like_thousands = fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0');
    number(text, DecimalMark::Comma).is_some() && !(thousands_possible && like_thousands)
}

fn inside_brackets(cell: &str) -> Option<&str> {
    if let Some(call) = cell.strip_prefix("array([").or_else(|| cell.strip_prefix("tensor([")) {
        return Some(call.rsplit_once(']')?.0);
    }
    let pairs = [("[[", "]]"), ("[", "]"), ("{", "}"), ("(", ")")];
    let inside = pairs.iter().find_map(|(open, close)| cell.strip_prefix(open)?.strip_suffix(close))?;
    // (5) is an accountant's negative number, and {"a": 1} is a record.
    (cell.starts_with('[') || inside.contains(',') && !inside.contains(':')).then_some(inside)
}

/// Splits at semicolons, else commas, else white space. Only in the last case are repeated separators one.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let separator = [';', ','].into_iter().find(|&separator| list.contains(separator));
    let pieces =
        list.trim_ascii().split_terminator(move |c: char| separator.map_or(c.is_ascii_whitespace(), |s| c == s));
    pieces.filter(move |piece| separator.is_some() || !piece.is_empty()).map(|piece| unwrap_scalar(piece.trim_ascii()))
}

/// NumPy 2 prints the items of `list(array)` as `np.float32(0.5)`.
fn unwrap_scalar(item: &str) -> &str {
    let inside = || item.strip_prefix("np.")?.strip_suffix(')')?.split_once('(');
    inside().map_or(item, |(_, value)| value)
}
