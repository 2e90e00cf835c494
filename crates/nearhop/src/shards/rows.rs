//! Rows on their way to a shard. They travel as bytes, in pieces that can be joined end to end.

use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};

use crate::attributes::{AttributeTable, Attributes, Value, decode, encode};
use crate::base::{Error, Key, Result, require_text_key, reserve};

/// In place of the length of a string key.
const INTEGER: u64 = u64::MAX;
const NEGATIVE: u64 = INTEGER - 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KeyedRows {
    pub keys: Vec<Key>,
    pub vectors: Vec<f32>,
    /// Only rows that were read from pieces have any.
    #[serde(skip)]
    pub attributes: AttributeTable,
}

pub fn write_row(piece: &mut Vec<u8>, key: &Key, vector: &[f32], attributes: Attributes) -> Result<()> {
    let mut encoded = Vec::new();
    encode(&Value::Object(attributes.into_iter().collect()), &mut encoded);
    reserve(piece, 3 * size_of::<u64>() + key.as_text().map_or(0, str::len) + size_of_val(vector) + encoded.len())?;
    match key {
        Key::Negative(key) => piece.extend(bytemuck::bytes_of(&[NEGATIVE, key.cast_unsigned()])),
        Key::Int(key) => piece.extend(bytemuck::bytes_of(&[INTEGER, *key])),
        Key::Text(key) => piece.extend((key.len() as u64).to_le_bytes().iter().chain(key.as_bytes())),
    }
    piece.extend_from_slice(bytemuck::cast_slice(vector));
    piece.extend((encoded.len() as u64).to_le_bytes());
    piece.extend(encoded);
    Ok(())
}

fn read_word(piece: &mut impl Read) -> io::Result<u64> {
    let mut word = [0; 8];
    piece.read_exact(&mut word).map(|()| u64::from_le_bytes(word))
}

impl KeyedRows {
    pub fn read(pieces: impl IntoIterator<Item = impl BufRead>, dim: usize) -> Result<Self> {
        let mut rows = Self::default();
        let mut vector = vec![0.0; dim];
        let mut encoded = Vec::new();
        for mut piece in pieces {
            while !piece.fill_buf()?.is_empty() {
                let key = match read_word(&mut piece)? {
                    mark @ (INTEGER | NEGATIVE) => Key::from_bits(read_word(&mut piece)?, mark == NEGATIVE),
                    length => {
                        require_text_key(length as usize)?;
                        io::read_to_string(piece.by_ref().take(length))?.into()
                    }
                };
                piece.read_exact(bytemuck::cast_slice_mut(&mut vector))?;
                rows.push(key, &vector)?;
                encoded.clear();
                let length = read_word(&mut piece)?;
                piece.by_ref().take(length).read_to_end(&mut encoded)?;
                let Some(Value::Object(attributes)) = decode(&encoded) else {
                    return Err(Error::corrupt("a row's attributes did not arrive whole"));
                };
                rows.attributes.push(attributes)?;
            }
        }
        Ok(rows)
    }

    pub fn push(&mut self, key: Key, vector: &[f32]) -> Result<()> {
        reserve(&mut self.keys, 1)?;
        reserve(&mut self.vectors, vector.len())?;
        self.keys.push(key);
        self.vectors.extend_from_slice(vector);
        Ok(())
    }
}
