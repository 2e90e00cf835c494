//! safetensors: the length of a JSON header, the header, then the tensors' bytes.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::bytes::take;
use super::element::Kind;
use super::matrix::{self, Matrix};
use crate::error::refuse;
use crate::input::Input;
use crate::{Error, Options, Result, columns};

pub(crate) fn open(path: &Path, options: &Options) -> Result<Input> {
    let mut file = File::open(path)?;
    let header_length = u64::from_le_bytes(take(&mut file)?);
    let metadata: Metadata = serde_json::from_reader(BufReader::new(file.take(header_length)))
        .map_err(|error| Error::new(format!("the safetensors header is damaged ({error})")))?;
    let mut tensors: Vec<_> = metadata.tensors().into_iter().collect();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let shaped = |fits: &dyn Fn(&[usize]) -> bool| -> (Vec<_>, Vec<_>) {
        tensors.iter().filter(|(_, tensor)| fits(&tensor.shape)).cloned().unzip()
    };
    let open_tensor = |tensor: &TensorInfo| {
        let start = header_length.saturating_add(8).saturating_add(tensor.data_offsets.0 as u64);
        let shape = (tensor.shape[0] as u64, tensor.shape.get(1).map_or(1, |&dim| dim as u64));
        Matrix::open(path, start, shape, kind_of(tensor.dtype)?)
    };

    let (names, matrices) = shaped(&|shape| shape.len() == 2);
    let vectors = matrices[columns::choose_vectors(&names, options.column.as_deref(), "two-dimensional tensor")?];
    let (names, lists) = shaped(&|shape| shape == &vectors.shape[..1]);
    let keys = columns::choose_keys(&names, options)?.map(|chosen| open_tensor(lists[chosen]));
    matrix::input(open_tensor(vectors)?, keys.transpose()?)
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
