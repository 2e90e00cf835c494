//! The binary formats. Most are a header that says where a [`matrix::Matrix`] lies.

pub mod bytes;
pub mod element;
pub mod faiss;
pub mod flat;
pub mod hdf5;
mod matrix;
pub mod npy;
pub mod npz;
pub mod safetensors;
pub mod word2vec;
