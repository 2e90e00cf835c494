//! The binary formats. Most are a header that says where a [`matrix::Matrix`] lies.

pub mod element;
pub mod faiss;
pub mod flat;
pub mod hdf5;
mod matrix;
pub mod npy;
pub mod parquet;
pub mod safetensors;
pub mod word2vec;

use std::io::{self, Read};

/// The next `N` bytes, for `from_le_bytes`.
pub fn take<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}
