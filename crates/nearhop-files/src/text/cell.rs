//! What one cell of a table holds.

use crate::Result;
use crate::error::{quoted, refuse};

/// What a cell looks like. This is lenient, so that a column of badly written numbers is refused, not passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    Empty,
    Integer,
    Decimal,
    List { length: usize, bracketed: bool },
    Text,
}

impl Look {
    pub fn of(cell: &[u8]) -> Self {
        let Ok(cell) = str::from_utf8(cell.trim_ascii()) else { return Self::Text };
        let digits = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
        let is_number = |text| number(text, DecimalMark::Either).is_some();
        if cell.is_empty() {
            Self::Empty
        } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            Self::Integer
        } else if is_number(cell) {
            Self::Decimal
        } else if let Some(list) = inside_brackets(cell).filter(|list| items(list).any(is_number)) {
            Self::List { length: items(list).count(), bracketed: true }
        } else if is_grouped(digits) {
            Self::Decimal
        } else if items(cell).all(is_number) && items(cell).count() > 1 {
            Self::List { length: items(cell).count(), bracketed: false }
        } else {
            Self::Text
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal)
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::List { .. })
    }

    /// How many numbers it holds.
    pub fn count(self) -> usize {
        match self {
            Self::List { length, .. } => length,
            _ => self.is_number().into(),
        }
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

/// Parses by way of `f64`, to round as the same number in a float64 array does.
fn number(text: &str, mark: DecimalMark) -> Option<f32> {
    let halves = if mark == DecimalMark::Point { None } else { text.split_once(',') };
    let parsed: f64 = match halves {
        Some((whole, fraction)) if !whole.is_empty() && !fraction.is_empty() => {
            [whole, fraction].join(".").parse().ok()?
        }
        _ if mark == DecimalMark::Comma && text.contains('.') => return None,
        _ => text.parse().ok()?,
    };
    Some(parsed as f32)
}

pub fn parse_number(cell: &[u8], mark: DecimalMark) -> Result<f32> {
    let cell = cell.trim_ascii();
    match str::from_utf8(cell).ok().and_then(|text| number(text, mark)) {
        Some(value) => Ok(value),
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
    let cell = String::from_utf8_lossy(cell.trim_ascii());
    let list = inside_brackets(&cell).unwrap_or(&cell);
    for item in items(list) {
        out.push(parse_number(item.as_bytes(), DecimalMark::Either)?);
    }
    Ok(())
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
