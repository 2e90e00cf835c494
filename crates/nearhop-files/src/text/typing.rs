//! What a table's column of attributes holds. It is read in the first way that fits every one of its cells.

use chrono::{Datelike, NaiveDate, NaiveTime};
use nearhop::Value;

use crate::cell::DecimalMark;
use crate::error::{quoted, refuse};
use crate::{Error, Result};

/// In a column that is not text, these stand for no value.
const MISSING: [&str; 8] = ["nan", "na", "n/a", "#n/a", "null", "none", "nat", "\\n"];

const DATES: [&str; 15] = [
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%B %d %Y",
];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Integer,
    /// With this decimal mark, and perhaps the other one between thousands.
    Number(char),
    Boolean,
    IsoDate,
    /// In this format, perhaps with a time after it.
    Date(&'static str),
    /// A list or an object, as JSON or as Python prints it.
    Nested,
    Text,
}

impl Reading {
    /// An empty cell has no value.
    pub fn read(self, cell: &[u8], padded: bool) -> Result<Value> {
        let cell = if padded { cell.trim_ascii() } else { cell };
        let text = str::from_utf8(cell).map_err(|_| Error::new("the text is not UTF-8; save the file as UTF-8"))?;
        self.parse(text).ok_or_else(|| Error::new("the file changed while it was read"))
    }

    fn parse(self, cell: &str) -> Option<Value> {
        let text = cell.trim();
        match self {
            _ if text.is_empty() => Some(Value::Null),
            Self::Text => Some(cell.into()),
            _ if is_missing(text) => Some(Value::Null),
            Self::Integer => integer(text),
            Self::Number(mark) => number(text, mark),
            Self::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
            Self::IsoDate => Value::parse_date(text),
            Self::Date(format) => date(text, format),
            Self::Nested if !text.starts_with(['[', '{']) => None,
            Self::Nested => serde_json::from_str(text).ok().or_else(|| python_list(text)),
        }
    }
}

fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Codes such as `007` and `+4930123` are no numbers, since they would not come back as written.
fn is_code(text: &str) -> bool {
    matches!(text.as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..])
}

fn integer(text: &str) -> Option<Value> {
    text.parse::<i64>()
        .map(Value::from)
        .or_else(|_| text.parse::<u64>().map(Value::from))
        .ok()
        .filter(|_| !is_code(text))
}

fn number(text: &str, mark: char) -> Option<Value> {
    /// A float holds any integer of this many digits.
    const EXACT_DIGITS: usize = 15;
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let digits = whole.strip_prefix(['-', '\u{2212}']).unwrap_or(whole);
    let groups: Vec<&str> = digits.split(['.', ',', '\u{a0}', '\u{202f}']).collect();
    let is_grouped =
        (1..=3).contains(&groups[0].len()) && groups[0] != "0" && groups[1..].iter().all(|group| group.len() == 3);
    let is_long_integer =
        fraction.is_empty() && digits.len() > EXACT_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_code(text) || is_long_integer || groups.len() > 1 && !is_grouped {
        return None;
    }
    let sign = if digits.len() < whole.len() { "-" } else { "" };
    let point = if whole.len() < text.len() { "." } else { "" };
    [sign, &groups.concat(), point, fraction].concat().parse::<f64>().ok().map(Value::Float)
}

fn date(text: &str, format: &str) -> Option<Value> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
    // A version such as 1.2.10 is no date.
    let is_whole = date.year() >= 1000 && (format != "%d.%m.%y" || text.len() - rest.len() == "31.01.26".len());
    if rest.is_empty() {
        return is_whole.then_some(date.into());
    }
    let rest = rest.trim_start_matches(',').strip_prefix(' ').filter(|_| is_whole)?;
    TIMES.iter().find_map(|format| NaiveTime::parse_from_str(rest, format).ok()).map(|time| date.and_time(time).into())
}

/// `['a', 'b']`, or NumPy's `['a' 'b']`.
fn python_list(text: &str) -> Option<Value> {
    let mut rest = text.strip_prefix('[')?.strip_suffix(']')?.trim();
    let mut items = Vec::new();
    while let Some(quote) = rest.chars().next() {
        let (item, after) =
            rest.strip_prefix(['\'', '"'])?.split_once(quote).filter(|(item, _)| !item.contains('\\'))?;
        items.push(item);
        rest = after.strip_prefix(',').unwrap_or(after).trim_start();
    }
    Some(items.into())
}

/// The readings that have fitted a column so far.
pub struct Guess {
    readings: Vec<Reading>,
    /// Whether the vectors show which decimal mark the file has.
    knows_mark: bool,
    has_values: bool,
    /// A cell that they read differently, and the one that left only text. Each comes with its line.
    disputed: Option<(String, u64)>,
    spoiler: Option<(String, u64)>,
}

impl Guess {
    pub fn new(mark: DecimalMark) -> Self {
        let marks = if mark == DecimalMark::Comma { [',', '.'] } else { ['.', ','] };
        let mut readings = vec![Reading::Integer, Reading::Boolean, Reading::IsoDate, Reading::Nested];
        readings.extend(marks.map(Reading::Number).into_iter().chain(DATES.map(Reading::Date)));
        Self { readings, knows_mark: mark != DecimalMark::Either, has_values: false, disputed: None, spoiler: None }
    }

    pub fn is_settled(&self) -> bool {
        self.readings.is_empty()
    }

    pub fn see(&mut self, cell: &[u8], line: u64) {
        if self.is_settled() {
            return;
        }
        let text = String::from_utf8_lossy(cell.trim_ascii());
        if text.is_empty() || is_missing(&text) {
            return;
        }
        self.readings.retain(|reading| reading.parse(&text).is_some());
        if self.is_settled() && self.has_values {
            self.spoiler = Some((text.into_owned(), line));
        } else if self.disputed.as_ref().is_none_or(|(earlier, _)| !self.is_disputed(earlier))
            && self.is_disputed(&text)
        {
            self.disputed = Some((text.into_owned(), line));
        }
        self.has_values = true;
    }

    fn is_disputed(&self, text: &str) -> bool {
        match self.readings[..] {
            [Reading::Number(_), ..] if self.knows_mark => false,
            [first @ (Reading::Number(_) | Reading::Date(_)), second, ..] => first.parse(text) != second.parse(text),
            _ => false,
        }
    }

    pub fn finish(self, name: &str, notes: &mut Vec<String>) -> Result<Reading> {
        let name = quoted(name);
        if let Some((text, line)) = self.disputed.as_ref().filter(|(text, _)| self.is_disputed(text)) {
            let advice = match self.readings[0] {
                Reading::Date(_) => "may have the day or the month first; write dates as 2026-01-31",
                _ => "may have a decimal mark or a thousands separator; write numbers without the latter",
            };
            refuse!("in {name}, {} on line {line} {advice}", quoted(text));
        }
        if let Some((text, line)) = &self.spoiler {
            notes.push(format!("{name} is read as text because of {} on line {line}", quoted(text)));
        }
        Ok(self.readings.first().copied().filter(|_| self.has_values).unwrap_or(Reading::Text))
    }
}
