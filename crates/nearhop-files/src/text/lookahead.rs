//! What only a table's last row can settle: the kind of its keys, and the types of its attributes.

use nearhop::Key;

use super::body::Body;
use super::keys::parse_key;
use super::layout::Layout;
use super::totals::is_summary_label;
use super::typing::{Guess, Reading};
use crate::Result;
use crate::cell::Look;
use crate::columns::{Holds, IndexCheck};
use crate::error::quoted;
use crate::stream::Stream;

#[derive(Clone, Copy, PartialEq)]
pub enum KeyKind {
    Integer,
    Text,
}

/// None if the table has no keys, or only an index that turns out not to hold any.
pub fn key_kind(stream: &Stream, layout: &Layout, notes: &mut Vec<String>) -> Result<Option<KeyKind>> {
    let Some(column) = layout.chosen.key else { return Ok(None) };
    if layout.words {
        return Ok(Some(KeyKind::Text));
    }
    let own = &layout.columns.all[column];
    // Bare text can only be keys, while numbers may count rows and a named column may hold classes.
    let is_doubtful = layout.chosen.key_is_index && (own.holds == Holds::Numbers || own.is_named);
    let mut index = is_doubtful.then(IndexCheck::default);
    let mut body = Body::open(stream, layout, column + 1)?;
    let mut integers = Integers::default();
    let mut first_text = None;
    while (first_text.is_none() || index.is_some()) && body.advance()? {
        let text = String::from_utf8_lossy(body.record.cell(column).trim_ascii());
        let key = parse_key(&text);
        if key.is_none() && integers.any && is_summary_label(text.as_bytes()) {
            continue;
        }
        if !text.is_empty() && first_text.is_none() && !key.as_ref().is_some_and(|key| integers.admit(key)) {
            first_text = Some((text.to_string(), body.record.line));
        }
        if let Some(index) = &mut index {
            index.see(key.or_else(|| (!text.is_empty()).then(|| Key::from(&*text))).as_ref());
        }
    }
    if index.is_some_and(|index| !index.holds_keys(&own.name, notes)) {
        return Ok(None);
    }
    let Some((text, line)) = first_text else { return Ok(Some(KeyKind::Integer)) };
    if integers.any || Look::of(text.as_bytes()).is_number() {
        notes.push(format!("the keys are read as text because of {} on line {line}", quoted(&text)));
    }
    Ok(Some(KeyKind::Text))
}

/// The integer keys so far.
#[derive(Default)]
struct Integers {
    any: bool,
    need_sign: bool,
    need_top_bit: bool,
}

impl Integers {
    /// Whether one type of integer holds this key too.
    fn admit(&mut self, key: &Key) -> bool {
        self.any = true;
        self.need_sign |= key.as_int().is_none();
        self.need_top_bit |= key.as_signed().is_none();
        !(self.need_sign && self.need_top_bit)
    }
}

/// How to read each of the `attributes`, which have a name and a column.
pub fn readings(
    stream: &Stream,
    layout: &Layout,
    attributes: &[(String, usize)],
    notes: &mut Vec<String>,
) -> Result<Vec<Reading>> {
    let mut body = Body::open(stream, layout, attributes.iter().map(|(_, column)| column + 1).max().unwrap_or(1))?;
    let mut guesses: Vec<_> = attributes.iter().map(|_| Guess::new(layout.decimal_mark)).collect();
    while !guesses.iter().all(Guess::is_settled) && body.advance()? {
        for (guess, (_, column)) in guesses.iter_mut().zip(attributes) {
            guess.see(body.record.cell(*column), body.record.line);
        }
    }
    guesses.into_iter().zip(attributes).map(|(guess, (name, _))| guess.finish(name, notes)).collect()
}
