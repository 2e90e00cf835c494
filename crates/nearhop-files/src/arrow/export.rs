//! An index's keys, vectors and attributes as Parquet.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::Arc;

use arrow_array::{Array, FixedSizeListArray, Float32Array};
use arrow_schema::{DataType, Field, Schema};
use nearhop::internal::Searchable;
use nearhop::{Attributes, Key, Value};
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;

use super::write::{ColumnType, ParquetWriter};
use crate::Result;

/// The entry of the file's metadata that lets a build from it use the same metric.
pub const METRIC: &str = "nearhop.metric";
const KEY: &str = "key";
const VECTOR: &str = "vector";
/// The values that are read from the index at a time, and at most so many rows.
const PART_VALUES: usize = 1 << 20;
const PART_ROWS: usize = 4096;

/// Writes the columns `key` and `vector`, and one for each attribute, in order of key. Returns the number of rows.
pub fn export_parquet(index: &dyn Searchable, out: impl Write + Send) -> Result<usize> {
    let keys = index.keys();
    let parts = || keys.chunks(PART_VALUES.div_ceil(index.dim()).min(PART_ROWS));
    // Parquet states its types before any row.
    let mut types: BTreeMap<String, ColumnType> = BTreeMap::new();
    for part in parts() {
        for (name, value) in index.attributes(part, None)?.into_iter().flatten() {
            let kind = types.entry(name).or_default();
            *kind = std::mem::take(kind).widened(&value);
        }
    }
    let key_type = ColumnType::of_keys(index.key_type());
    let item = Arc::new(Field::new_list_field(DataType::Float32, false));
    let leading = |part: &[Key]| -> Result<Vec<Arc<dyn Array>>> {
        let own: Vec<Value> = part.iter().map(Value::from).collect();
        let values = Arc::new(Float32Array::from(index.get(part)?));
        let vectors = FixedSizeListArray::try_new(item.clone(), index.dim() as i32, values, None)?;
        Ok(vec![key_type.array(&own.iter().collect::<Vec<_>>()), Arc::new(vectors)])
    };
    let fields = [KEY, VECTOR]
        .into_iter()
        .zip(leading(&[])?)
        .map(|(name, array)| Field::new(name, array.data_type().clone(), false));
    let metadata = HashMap::from([(METRIC.to_owned(), index.settings().metric.to_string())]);
    let schema = Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata);
    // Floats seldom repeat, so a dictionary of them only costs time.
    let floats = ColumnPath::new([VECTOR, "list", "item"].map(String::from).into());
    let properties = WriterProperties::builder().set_column_dictionary_enabled(floats, false);
    let columns: Vec<_> = types.iter().map(|(name, kind)| (column_name(name, &types), kind.clone())).collect();

    let mut writer = ParquetWriter::with_schema(out, &columns, schema, properties)?;
    let cells = |mut own: Attributes| types.keys().map(|name| own.remove(name).into()).collect();
    for part in parts() {
        writer
            .write_after(leading(part)?, &index.attributes(part, None)?.into_iter().map(cells).collect::<Vec<_>>())?;
    }
    writer.finish().map(|()| keys.len())
}

/// An attribute whose name is taken gets `attribute.` before it.
fn column_name(attribute: &str, all: &BTreeMap<String, ColumnType>) -> String {
    let mut name = attribute.to_owned();
    while [KEY, VECTOR].contains(&&*name) || name != attribute && all.contains_key(&name) {
        name.insert_str(0, "attribute.");
    }
    name
}
