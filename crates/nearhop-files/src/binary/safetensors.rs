//! safetensors: the length of a JSON header, the header, then the tensors' bytes.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::bytes::take;
use super::element::Kind;
use super::matrix::{self, Matrix};
use crate::columns::{choose_arrays, matrix_shape};
use crate::error::refuse;
use crate::input::Input;
use crate::{Error, Options, Result};

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    let mut file = File::open(path)?;
    let header_length = u64::from_le_bytes(take(&mut file)?);
    let metadata: Metadata = serde_json::from_reader(BufReader::new(file.take(header_length)))
        .map_err(|error| Error::new(format!("the safetensors header is damaged ({error})")))?;
    let mut tensors: Vec<_> = metadata.tensors().into_iter().collect();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let shape = |tensor: &TensorInfo| tensor.shape.iter().map(|&length| length as u64).collect();
    let arrays: Vec<(String, Vec<u64>)> = tensors.iter().map(|(name, tensor)| (name.clone(), shape(tensor))).collect();
    let open_tensor = |at: usize| {
        let (tensor, shape) = (tensors[at].1, &arrays[at].1);
        let start = header_length.saturating_add(8).saturating_add(tensor.data_offsets.0 as u64);
        Matrix::open(path, start, matrix_shape(shape).unwrap_or((shape[0], 1)), kind_of(tensor.dtype)?)
    };
    let chosen = choose_arrays(&arrays, None, options)?;
    let keys = chosen.keys.map(open_tensor).transpose()?;
    let input = matrix::input(open_tensor(chosen.vectors)?, keys.map(|keys| Box::new(keys) as _))?;
    Ok(chosen.label(input))
}

fn kind_of(dtype: Dtype) -> Result<Kind> {
    Ok(match dtype {
        Dtype::F16 => Kind::F16,
        Dtype::BF16 => Kind::Bf16,
        Dtype::F32 => Kind::F32,
        Dtype::F64 => Kind::F64,
        Dtype::I8 => Kind::I8,
        Dtype::I16 => Kind::I16,
        Dtype::I32 => Kind::I32,
        Dtype::I64 => Kind::I64,
        Dtype::U8 | Dtype::BOOL => Kind::U8,
        Dtype::U16 => Kind::U16,
        Dtype::U32 => Kind::U32,
        Dtype::U64 => Kind::U64,
        other => refuse!("tensors of type {other:?} are not supported; save it as float16 or float32"),
    })
}
