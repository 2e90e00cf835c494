//! The sections that hold attributes. An index that has never had any has none of them.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use super::container::{SectionReader, SectionWriter};
use crate::attributes::{AttributeStore, Records, Schema};
use crate::base::{Error, MAX_NAMES, Result, require_memory, verify};
use crate::memory::{BLOCK, Mapped, Rows};
use crate::store::{Keys, TIERS};

const NAMES: &str = "attribute_names";
/// For the short values and for the long: the records, a checksum for each block of them, and where each key's starts.
const SECTIONS: [[&str; 3]; 2] =
    [["short_records", "short_checksums", "short_starts"], ["long_records", "long_checksums", "long_starts"]];
/// What a byte of the names may come to once they are parsed.
const PARSED_BYTES: usize = 16;

pub fn write_attributes(file: &mut SectionWriter<impl Write>, store: &AttributeStore, keys: &Keys) -> io::Result<()> {
    if store.schema().is_empty() {
        return Ok(());
    }
    file.section(NAMES, [serde_json::to_vec(store.schema())?])?;
    for (records, [bytes, checksums, starts]) in store.records().into_iter().zip(SECTIONS) {
        let all = || keys.addresses().map(|address| records.framed(address));
        file.mappable_section(bytes, checksums, all())?;
        let start = |next: &mut u64, record: &[u8]| {
            let start = std::mem::replace(next, *next + record.len() as u64);
            Some([if record.is_empty() { 0 } else { start }])
        };
        file.section(starts, all().scan(1, start))?;
    }
    Ok(())
}

/// With `map`, the long values are left in that file.
pub fn read_attributes(
    file: &mut SectionReader<impl Read + Seek>,
    keys: &Keys,
    map: Option<&File>,
) -> Result<AttributeStore> {
    if !file.has(NAMES) {
        return Ok(AttributeStore::default());
    }
    let schema = parse_schema(&file.list(NAMES, None)?)?;
    AttributeStore::new(schema, [read_records(file, SECTIONS[0], keys, None)?, read_long_records(file, keys, map)?])
}

pub fn parse_schema(names: &[u8]) -> Result<Schema> {
    require_memory(PARSED_BYTES * names.len())?;
    let schema: Schema = serde_json::from_slice(names)
        .map_err(|error| Error::corrupt(format!("its attribute names are wrong: {error}")))?;
    verify!((1..=MAX_NAMES).contains(&schema.len()), "it has an impossible number of attribute names");
    Ok(schema)
}

pub fn read_long_records(
    file: &mut SectionReader<impl Read + Seek>,
    keys: &Keys,
    map: Option<&File>,
) -> Result<Records> {
    if file.has(SECTIONS[1][0]) { read_records(file, SECTIONS[1], keys, map) } else { Ok(Records::default()) }
}

fn read_records(
    file: &mut SectionReader<impl Read + Seek>,
    [bytes, checksums, starts]: [&str; 3],
    keys: &Keys,
    map: Option<&File>,
) -> Result<Records> {
    let len = file.bytes_of(bytes)?;
    let checksums = file.list(checksums, Some(len.div_ceil(BLOCK)))?;
    let listed: Vec<u64> = file.list(starts, Some(keys.len()))?;
    verify!(listed.iter().all(|&start| start <= len as u64), "an attribute lies outside its section");
    let mut starts = [Vec::new(), Vec::new()];
    if len > 0 {
        let rows = TIERS.map(|tier| keys.rows(tier).bits().len());
        require_memory((rows[0] + rows[1]) * size_of::<u64>())?;
        starts = rows.map(|rows| vec![0; rows]);
        keys.addresses().zip(listed).for_each(|(at, start)| starts[at.tier as usize][at.row as usize] = start);
    }
    Ok(match map.filter(|_| len > 0) {
        Some(map) => {
            let offset = file.take(bytes, 1, None)?.offset;
            Records::new(starts, Some(Mapped::new(map, offset, len, checksums)?), Rows::new(1))
        }
        None => Records::new(starts, None, file.table(bytes, 1, len)?),
    })
}
