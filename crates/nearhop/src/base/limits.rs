//! The largest sizes that an index takes.

/// The most values in a vector.
pub const MAX_DIM: usize = 16_384;
/// The largest `m`.
pub const MAX_M: usize = 256;
/// The most vectors in one index.
pub const MAX_VECTORS: usize = 1_000_000_000;
/// The widest beam. A search with a larger `ef` is answered exactly.
pub const MAX_EF: usize = 16_384;
/// The largest absolute value in a vector, which keeps squared distances within float32.
pub const MAX_VALUE: f32 = 1e15;
