//! The number types that files store, and their conversion to `f32` and to keys.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use nearhop::Key;

use crate::Result;
use crate::error::refuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    F16,
    Bf16,
    F32,
    F64,
    /// NumPy's `longdouble` on x86: 80 bits, padded to 16 bytes.
    F80,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl Kind {
    /// From NumPy's letter for the class of number, and its size in bytes.
    pub fn from_code(class: char, size: u32) -> Option<Self> {
        Some(match (class, size) {
            ('f', 2) => Self::F16,
            ('f', 4) => Self::F32,
            ('f', 8) => Self::F64,
            ('f', 16) if cfg!(target_arch = "x86_64") => Self::F80,
            ('i', 1) => Self::I8,
            ('i', 2) => Self::I16,
            ('i', 4) => Self::I32,
            ('i', 8) => Self::I64,
            ('u' | 'b', 1) => Self::U8,
            ('u', 2) => Self::U16,
            ('u', 4) => Self::U32,
            ('u', 8) => Self::U64,
            _ => return None,
        })
    }

    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F80 => 16,
        }
    }

    /// Turns big-endian numbers into little-endian ones.
    pub fn swap_bytes(self, bytes: &mut [u8]) {
        bytes.chunks_exact_mut(self.size()).for_each(<[u8]>::reverse);
    }

    /// Appends little-endian numbers to `out`.
    pub fn decode(self, bytes: &[u8], out: &mut Vec<f32>) {
        fn each<const N: usize>(bytes: &[u8], out: &mut Vec<f32>, convert: impl Fn([u8; N]) -> f32) {
            out.extend(bytes.as_chunks().0.iter().map(|&number| convert(number)));
        }
        match self {
            Self::F16 => {
                append_halves(&bytes.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b)).collect::<Vec<_>>(), out)
            }
            Self::Bf16 => each(bytes, out, |b| bf16::from_le_bytes(b).to_f32()),
            Self::F32 => each(bytes, out, f32::from_le_bytes),
            Self::F64 => each(bytes, out, |b| f64::from_le_bytes(b) as f32),
            Self::F80 => each(bytes, out, |b| from_extended(u128::from_le_bytes(b))),
            Self::I8 => each(bytes, out, |b| i8::from_le_bytes(b).into()),
            Self::I16 => each(bytes, out, |b| i16::from_le_bytes(b).into()),
            Self::I32 => each(bytes, out, |b| i32::from_le_bytes(b) as f32),
            Self::I64 => each(bytes, out, |b| i64::from_le_bytes(b) as f32),
            Self::U8 => each(bytes, out, |b| u8::from_le_bytes(b).into()),
            Self::U16 => each(bytes, out, |b| u16::from_le_bytes(b).into()),
            Self::U32 => each(bytes, out, |b| u32::from_le_bytes(b) as f32),
            Self::U64 => each(bytes, out, |b| u64::from_le_bytes(b) as f32),
        }
    }

    /// One little-endian integer as a key.
    pub fn key(self, bytes: &[u8]) -> Result<Key> {
        let unsigned = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Ok(Key::Int(unsigned)),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                let unused = 64 - 8 * self.size();
                Ok(Key::signed((unsigned << unused) as i64 >> unused))
            }
            _ => refuse!("keys are integers or text, not floating-point numbers"),
        }
    }
}

/// A 64-bit significand with its point after the first bit, 15 bits of exponent, and the sign.
fn from_extended(bits: u128) -> f32 {
    let exponent = (bits >> 64) as i32 & 0x7fff;
    let magnitude = bits as u64 as f64 * 2f64.powi(exponent - 16383 - 63);
    (if bits >> 79 & 1 == 1 { -magnitude } else { magnitude }) as f32
}

/// With the CPU's own conversion, where it has one.
pub fn append_halves(halves: &[f16], out: &mut Vec<f32>) {
    let start = out.len();
    out.resize(start + halves.len(), 0.0);
    halves.convert_to_f32_slice(&mut out[start..]);
}
