use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use nearhop::Key;

use super::header::{DELETED_FLAG, HEADER_BYTES, Header, list_bytes};
use crate::binary::bytes::take;
use crate::binary::element::Kind;
use crate::error::refuse;
use crate::input::{FileMetric, Input, Source};
use crate::{Result, Vectors};

/// Everything in an hnswlib file but its links. The file does not record its metric.
#[derive(Clone, Debug)]
pub struct Saved {
    pub dim: usize,
    /// `max_elements`.
    pub capacity: u64,
    pub m: usize,
    pub ef_construction: u64,
    /// One per slot. After `replace_deleted` a label can stand twice; hnswlib then looks up the later slot.
    pub labels: Vec<u64>,
    /// One per slot.
    pub deleted: Vec<bool>,
    /// A row per slot.
    pub vectors: Vec<f32>,
}

/// Reads a whole file, deleted items included. [`Reader`](crate::Reader) streams the live ones.
pub fn read(path: impl AsRef<Path>) -> Result<Saved> {
    let path = path.as_ref();
    read_slots(path).map_err(|error| error.in_file(path))
}

fn read_slots(path: &Path) -> Result<Saved> {
    let mut slots = Slots::open(path)?;
    let Header { dim, capacity, m, ef_construction, .. } = slots.header;
    let vectors = Vec::with_capacity(slots.left as usize * dim);
    let mut saved = Saved { dim, capacity, m, ef_construction, labels: Vec::new(), deleted: Vec::new(), vectors };
    while let Some(slot) = slots.next()? {
        saved.labels.push(slot.label);
        saved.deleted.push(slot.deleted);
        Kind::F32.decode(slot.vector, &mut saved.vectors);
    }
    Ok(saved)
}

pub(crate) fn open(path: &Path) -> Result<Input> {
    let slots = Slots::open(path)?;
    let mut input = Input::new(slots.header.dim as u64, slots.left, slots)?;
    input.metric = FileMetric::Unknown("an hnswlib file does not record its metric".to_owned());
    Ok(input)
}

struct Slots {
    file: BufReader<File>,
    header: Header,
    left: u64,
    record: Vec<u8>,
}

struct Slot<'a> {
    label: u64,
    deleted: bool,
    vector: &'a [u8],
}

impl Slots {
    fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
        let header = Header::read(&mut file)?;
        if !has_right_length(&mut file, &header)? {
            refuse!("the hnswlib file is cut short or damaged: its length does not fit {} items", header.slots);
        }
        file.seek(SeekFrom::Start(HEADER_BYTES))?;
        Ok(Self { file, left: header.slots, record: vec![0; header.record_bytes()], header })
    }

    fn next(&mut self) -> Result<Option<Slot<'_>>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        self.file.read_exact(&mut self.record)?;
        let (vector, mut label) = self.record[self.header.vector_offset()..].split_at(4 * self.header.dim);
        Ok(Some(Slot {
            label: u64::from_le_bytes(take(&mut label)?),
            deleted: self.record[2] & DELETED_FLAG != 0,
            vector,
        }))
    }
}

/// Walks the upper layers, which must end where the file does. The format allows no other check.
fn has_right_length(file: &mut BufReader<File>, header: &Header) -> Result<bool> {
    let length = file.get_ref().metadata()?.len();
    let mut position = header.slots.saturating_mul(header.record_bytes() as u64).saturating_add(HEADER_BYTES);
    file.seek(SeekFrom::Start(position.min(length)))?;
    for _ in 0..header.slots {
        if length.saturating_sub(position) < 4 {
            return Ok(false);
        }
        let bytes = u32::from_le_bytes(take(file)?);
        if !(bytes as usize).is_multiple_of(list_bytes(header.m)) {
            return Ok(false);
        }
        file.seek_relative(bytes.into())?;
        position += 4 + u64::from(bytes);
    }
    Ok(position == length)
}

impl Source for Slots {
    fn read(&mut self, _limit: usize, into: &mut Vectors) -> Result<()> {
        while let Some(slot) = self.next()? {
            if !slot.deleted {
                into.keys_mut().push(Key::Int(slot.label));
                Kind::F32.decode(slot.vector, &mut into.values);
                break;
            }
        }
        Ok(())
    }
}
