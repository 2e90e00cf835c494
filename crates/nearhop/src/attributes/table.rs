//! Attributes on their way into an index.

use std::borrow::Borrow;

use super::encoding::{decode, encode};
use super::record::{Field, Record, append_field, fields};
use super::schema::Schema;
use super::term::Kind;
use super::value::{Attributes, Value};
use crate::base::{Error, MAX_ATTRIBUTE_BYTES, MAX_DEPTH, MAX_NAME_BYTES, Result, require_memory, reserve};

/// The most that a value's tag, length and number add to its bytes.
const VALUE_OVERHEAD: usize = 32;

/// A row of attributes for each row of an [`add`](crate::Add) or an [`update`](crate::Index::update).
///
/// ```
/// use nearhop::{AttributeTable, Value};
///
/// let mut table = AttributeTable::default();
/// table.push([("tenant", Value::from("acme")), ("price", Value::from(9.5))])?;
/// table.push([("tags", Value::from(vec!["new", "sale"]))])?;
/// assert_eq!(table.len(), 2);
/// # Ok::<(), nearhop::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct AttributeTable {
    schema: Schema,
    /// The rows' records end to end, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// For each attribute, the number of rows when it was last given.
    last_rows: Vec<usize>,
}

impl AttributeTable {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Appends a row. One that is past the [limits](crate::limits) gives [`Error::Row`], and is left out.
    pub fn push(&mut self, row: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Value>)>) -> Result<()> {
        reserve(&mut self.ends, 1)?;
        let start = self.bytes.len();
        let mut scratch = Vec::new();
        let pushed =
            row.into_iter().try_for_each(|(name, value)| self.push_field(name.as_ref(), value.borrow(), &mut scratch));
        match pushed {
            Ok(()) => self.ends.push(self.bytes.len()),
            Err(_) => {
                self.bytes.truncate(start);
                self.last_rows.clear();
            }
        }
        pushed
    }

    fn push_field(&mut self, name: &str, value: &Value, scratch: &mut Vec<u8>) -> Result<()> {
        let row = self.len();
        let bad = |problem: String| {
            let name: String = name.chars().take(64).collect();
            Error::Row { row, problem: format!("has an attribute {name:?} {problem}") }
        };
        if name.is_empty() || name.starts_with('$') || name.len() > MAX_NAME_BYTES {
            return Err(bad(format!("whose name is empty, starts with $, or is over {MAX_NAME_BYTES} bytes")));
        }
        let most_bytes = most_bytes(value, MAX_DEPTH).map_err(bad)?;
        require_memory(2 * most_bytes.min(2 * MAX_ATTRIBUTE_BYTES))?;
        scratch.clear();
        scratch.reserve(most_bytes.min(MAX_ATTRIBUTE_BYTES));
        encode(if value.is_missing() { &Value::Null } else { value }, scratch);
        if scratch.len() > MAX_ATTRIBUTE_BYTES + VALUE_OVERHEAD {
            return Err(bad(format!("of {} bytes, over the limit of {MAX_ATTRIBUTE_BYTES}", scratch.len())));
        }
        let number = self.schema.note(name, Kind::all_of(value))?;
        self.last_rows.resize(self.schema.len(), usize::MAX);
        if std::mem::replace(&mut self.last_rows[number as usize], row) == row {
            return Err(bad("twice".into()));
        }
        reserve(&mut self.bytes, scratch.len() + VALUE_OVERHEAD)?;
        append_field((number, scratch), &mut self.bytes);
        Ok(())
    }

    /// The attributes of a row, with any that it unsets. None past the last row.
    pub fn row(&self, row: usize) -> Option<Attributes> {
        let entry = |(number, value): Field| Some((self.schema.name(number)?.to_owned(), decode(value)?));
        (row < self.len()).then(|| self.fields(row).filter_map(entry).collect())
    }

    /// About what its rows take in an index, before any is filtered on.
    pub fn index_bytes(&self) -> usize {
        // A short and a long record each have a start and a length.
        self.bytes.len() + self.len() * 2 * (size_of::<u64>() + 1)
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    fn record(&self, row: usize) -> &[u8] {
        &self.bytes[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    fn fields(&self, row: usize) -> impl Iterator<Item = Field<'_>> + Clone {
        fields(self.record(row))
    }

    /// The number in `schema` of each of its attributes. None for one that has never had a value.
    pub(crate) fn numbers_in(&self, schema: &Schema) -> Vec<Option<u32>> {
        self.schema.iter().map(|(name, _)| schema.find(name).map(|(number, _)| number)).collect()
    }

    /// The `old` fields with a row's changes, under the `numbers` of [`Self::numbers_in`].
    pub(crate) fn merged<'a>(
        &'a self,
        row: usize,
        numbers: &[Option<u32>],
        old: impl Iterator<Item = Field<'a>>,
    ) -> Result<Record> {
        let new = self.fields(row).filter_map(|(number, value)| Some((numbers[number as usize]?, value)));
        let mut all: Vec<Field> = new.chain(old).collect();
        all.sort_by_key(|field| field.0);
        all.dedup_by_key(|field| field.0);
        all.retain(|field| field.1 != NULL);
        let bytes = all.iter().map(|field| field.1.len() + VALUE_OVERHEAD / 4).sum();
        require_memory(bytes + size_of::<Record>())?;
        let mut record = Vec::with_capacity(bytes);
        all.into_iter().for_each(|field| append_field(field, &mut record));
        Ok(Record(record))
    }
}

/// The encoding of [`Value::Null`].
const NULL: [u8; 1] = [0];

/// An upper bound on the encoded size, or what is wrong with the value.
fn most_bytes(value: &Value, depth: usize) -> std::result::Result<usize, String> {
    let inner =
        |value| most_bytes(value, depth.checked_sub(1).ok_or_else(|| format!("that nests over {MAX_DEPTH} deep"))?);
    let own = match value {
        Value::Int(number) if !Value::INTEGERS.contains(number) => {
            Err("with an integer that needs more than 64 bits".into())
        }
        Value::Text(text) => Ok(text.len()),
        Value::List(items) => items.iter().map(inner).sum(),
        Value::Object(members) => members.iter().map(|(name, value)| Ok(name.len() + inner(value)?)).sum(),
        _ => Ok(0),
    };
    own.map(|bytes| bytes + VALUE_OVERHEAD)
}

impl std::fmt::Debug for AttributeTable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("AttributeTable").field("len", &self.len()).finish_non_exhaustive()
    }
}
