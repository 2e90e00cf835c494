//! One key's attributes as bytes: for each, its number in a schema, and the length and bytes of its value.

use super::encoding::{append, take};

/// An attribute's number, and its encoded value.
pub type Field<'a> = (u32, &'a [u8]);

#[derive(Clone, Default)]
pub struct Record(pub Vec<u8>);

pub fn fields(mut record: &[u8]) -> impl Iterator<Item = Field<'_>> + Clone {
    std::iter::from_fn(move || take(&mut record))
}

pub fn append_field((number, value): Field, record: &mut Vec<u8>) {
    append(&(number, value.len()), record);
    record.extend_from_slice(value);
}

impl Record {
    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        fields(&self.0)
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

impl<'a> FromIterator<Field<'a>> for Record {
    fn from_iter<I: IntoIterator<Item = Field<'a>>>(fields: I) -> Self {
        let mut record = Vec::new();
        fields.into_iter().for_each(|field| append_field(field, &mut record));
        Self(record)
    }
}
