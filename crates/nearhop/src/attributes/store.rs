//! The attributes of an index.

use strum::EnumCount;

use super::column::{Column, Terms};
use super::encoding::decode;
use super::postings::Postings;
use super::ranges::Ranges;
use super::record::{Field, Record};
use super::records::Records;
use super::schema::Schema;
use super::term::{Kind, Kinds, Term};
use super::value::{Attributes, Value};
use crate::base::{Error, Result, require_memory, reserve};
use crate::store::{Address, KeyEdit, Keys, Tier};

/// A value of more bytes than this is kept apart, where it can be left on disk, and no filter on others reads it.
const LONGEST_SHORT: usize = 96;
/// What a decoded value may take for each of its bytes, and its place in a map.
const DECODED_BYTES: usize = 2;
const ENTRY_BYTES: usize = 256;

/// The records are the truth, and the columns are a cache of them.
#[derive(Default)]
pub struct AttributeStore {
    schema: Schema,
    short: Records,
    long: Records,
    /// By attribute, tier and kind.
    columns: Vec<[[Column; Kind::COUNT]; 2]>,
}

impl AttributeStore {
    pub fn new(mut schema: Schema, [short, long]: [Records; 2]) -> Result<Self> {
        let mut store = Self { short, long, ..Self::default() };
        store.swap_schema(&mut schema).map(|()| store)
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The short values and the long ones.
    pub fn records(&self) -> [&Records; 2] {
        [&self.short, &self.long]
    }

    pub fn fields(&self, address: Address) -> impl Iterator<Item = Field<'_>> {
        // The long ones are not touched unless they are reached.
        self.records().into_iter().flat_map(move |records| records.fields(address))
    }

    /// Nothing may be made of it until [`Self::intact`] has passed.
    pub fn value(&self, address: Address, attribute: u32) -> Option<Value> {
        self.fields(address).find(|field| field.0 == attribute).and_then(|field| decode(field.1))
    }

    /// Starts reading a key's short values.
    pub fn prefetch(&self, address: Address) {
        self.short.prefetch(address);
    }

    pub fn intact(&self) -> Result<()> {
        self.long.intact()
    }

    /// A key's attributes: all of them, or those of these distinct numbers.
    pub fn read(&self, address: Address, only: Option<&[u32]>) -> Result<Attributes> {
        let wanted = self.fields(address).filter(|field| only.is_none_or(|only| only.contains(&field.0)));
        let entry = |(number, value): Field| {
            require_memory(ENTRY_BYTES + DECODED_BYTES * value.len())?;
            let entry = self.schema.name(number).map(str::to_owned).zip(decode(value));
            entry.ok_or_else(|| Error::corrupt("an attribute cannot be read"))
        };
        let attributes = wanted.take(only.map_or(usize::MAX, <[u32]>::len)).map(entry).collect();
        self.intact().and(attributes)
    }

    pub fn column(&self, attribute: u32, kind: Kind, tier: Tier) -> &Column {
        &self.columns[attribute as usize][tier as usize][kind as usize]
    }

    pub fn postings(&self, attribute: u32, kind: Kind, tier: Tier, keys: &Keys) -> Result<&Postings> {
        self.column(attribute, kind, tier).postings(self.terms(attribute, kind, tier, keys))
    }

    pub fn ranges(&self, attribute: u32, kind: Kind, tier: Tier, keys: &Keys) -> Result<&Ranges> {
        self.column(attribute, kind, tier).ranges(self.terms(attribute, kind, tier, keys))
    }

    fn terms(&self, attribute: u32, kind: Kind, tier: Tier, keys: &Keys) -> impl Terms {
        move |take: &mut dyn FnMut(Term, u32) -> Result<()>| {
            for row in keys.rows(tier).iter() {
                if let Some(value) = self.value(Address { tier, row }, attribute) {
                    kind.terms(&value).try_for_each(|term| take(term, row))?;
                }
            }
            self.intact()
        }
    }

    /// The new one must start with the names of the old.
    pub fn swap_schema(&mut self, schema: &mut Schema) -> Result<()> {
        let more = schema.len() - self.columns.len();
        reserve(&mut self.columns, more)?;
        self.columns.resize_with(schema.len(), Default::default);
        std::mem::swap(&mut self.schema, schema);
        Ok(())
    }

    /// The new ones must hold the same values at the same addresses.
    pub fn swap_records(&mut self, [short, long]: &mut [Records; 2]) {
        std::mem::swap(&mut self.short, short);
        std::mem::swap(&mut self.long, long);
    }

    /// The same for the long values alone.
    pub fn swap_long_records(&mut self, long: &mut Records) {
        std::mem::swap(&mut self.long, long);
    }

    /// Gets the memory for setting these records, below so many `rows` of each tier.
    pub fn reserve<'a>(&mut self, rows: [usize; 2], records: impl Iterator<Item = &'a Record>) -> Result<()> {
        if self.schema.is_empty() {
            return Ok(());
        }
        let mut count = 0;
        let mut bytes = 0;
        let mut long_bytes = 0;
        for record in records {
            count += 1;
            bytes += record.bytes();
            if record.fields().any(is_long) {
                long_bytes += record.bytes();
            }
        }
        self.short.reserve(rows, count, bytes.min(count * self.schema.len() * 2 * LONGEST_SHORT))?;
        self.long.reserve(rows, count, long_bytes)
    }

    /// Follows a key that has come, and gives it this record.
    pub fn insert(&mut self, edit: &KeyEdit, record: &Record) -> Result<()> {
        edit.swapped.inspect(|&to| self.relocate(edit.address, to));
        self.set(edit.address, record)
    }

    /// Follows a key that has gone.
    pub fn remove(&mut self, edit: &KeyEdit) {
        self.clear(edit.address);
        edit.swapped.inspect(|&from| self.relocate(from, edit.address));
    }

    fn clear(&mut self, address: Address) {
        if !self.schema.is_empty() {
            self.update_columns(address, Column::remove);
            self.short.clear(address);
            self.long.clear(address);
        }
    }

    /// It fails only if there was no [`Self::reserve`] for it.
    pub fn set(&mut self, address: Address, record: &Record) -> Result<()> {
        self.clear(address);
        if record.bytes() == 0 {
            return Ok(());
        }
        self.short.set(address, &record.fields().filter(|&field| !is_long(field)).collect::<Record>().0)?;
        self.long.set(address, &record.fields().filter(|&field| is_long(field)).collect::<Record>().0)?;
        self.update_columns(address, Column::insert);
        Ok(())
    }

    fn relocate(&mut self, from: Address, to: Address) {
        self.update_columns(from, Column::remove);
        self.short.relocate(from, to);
        self.long.relocate(from, to);
        self.update_columns(to, Column::insert);
    }

    fn update_columns(&mut self, address: Address, update: fn(&mut Column, Kind, &Value, u32)) {
        for (number, value) in self.short.fields(address).chain(self.long.fields(address)) {
            let Some(columns) = self.columns.get_mut(number as usize) else { continue };
            let columns = Kinds::all().iter().zip(&mut columns[address.tier as usize]);
            for (kind, column) in columns.filter(|(_, column)| column.has_postings() || column.has_ranges()) {
                decode(value).inspect(|value| update(column, kind, value, address.row));
            }
        }
    }

    /// Its memory, without what is mapped.
    pub fn bytes(&self) -> usize {
        let columns = self.columns.as_flattened().as_flattened();
        self.short.bytes() + self.long.bytes() + size_of_val(columns) + columns.iter().map(Column::bytes).sum::<usize>()
    }
}

fn is_long(field: Field) -> bool {
    field.1.len() > LONGEST_SHORT
}
