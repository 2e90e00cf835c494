//! Rows on their way to a shard. They travel as bytes, in pieces that can be joined end to end.

use std::io::{self, BufRead, Read};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Key, Result};

/// In place of the length of a string key.
const INTEGER: u64 = u64::MAX;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KeyedRows {
    pub keys: Vec<Key>,
    pub vectors: Vec<f32>,
}

pub fn write_row(piece: &mut Vec<u8>, key: &Key, vector: &[f32]) {
    match key {
        Key::Int(key) => piece.extend(bytemuck::bytes_of(&[INTEGER, *key])),
        Key::Text(key) => piece.extend((key.len() as u64).to_le_bytes().iter().chain(key.as_bytes())),
    }
    piece.extend_from_slice(bytemuck::cast_slice(vector));
}

fn read_word(piece: &mut impl Read) -> io::Result<u64> {
    let mut word = [0; 8];
    piece.read_exact(&mut word).map(|()| u64::from_le_bytes(word))
}

impl KeyedRows {
    pub fn read(pieces: impl IntoIterator<Item = impl BufRead>, dim: usize) -> Result<Self> {
        let mut rows = Self::default();
        let mut vector = vec![0.0; dim];
        for mut piece in pieces {
            while !piece.fill_buf()?.is_empty() {
                let key = match read_word(&mut piece)? {
                    INTEGER => Key::Int(read_word(&mut piece)?),
                    length => io::read_to_string(piece.by_ref().take(length))?.into(),
                };
                piece.read_exact(bytemuck::cast_slice_mut(&mut vector))?;
                rows.push(key, &vector);
            }
        }
        Ok(rows)
    }

    pub fn push(&mut self, key: Key, vector: &[f32]) {
        self.keys.push(key);
        self.vectors.extend_from_slice(vector);
    }

    /// In order, the rows whose key no later row has.
    pub fn latest(&self) -> Vec<usize> {
        let last: HashMap<&Key, usize> = self.keys.iter().zip(0..).collect();
        (0..self.keys.len()).filter(|&row| last[&self.keys[row]] == row).collect()
    }
}

/// Whether keys are strings, given whether each of several is. All must agree.
pub fn one_kind(kinds: impl IntoIterator<Item = bool>) -> Result<Option<bool>> {
    let mut kinds = kinds.into_iter();
    let first = kinds.next();
    if kinds.any(|kind| Some(kind) != first) {
        return Err(Error::KeyKind("the keys must be all integers or all strings".into()));
    }
    Ok(first)
}
