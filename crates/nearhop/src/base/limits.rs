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
/// The most bytes in one value of an attribute.
pub const MAX_ATTRIBUTE_BYTES: usize = 16 << 20;
/// The most attribute names in one index.
pub const MAX_NAMES: usize = 65_536;
/// The most bytes in an attribute's name.
pub const MAX_NAME_BYTES: usize = 1024;
/// How deep conditions may nest, and lists and objects within a value.
pub const MAX_DEPTH: usize = 64;
/// The most comparisons in one condition.
pub const MAX_COMPARISONS: usize = 10_000;
/// The most values in one condition, counting those that it lists.
pub const MAX_OPERANDS: usize = 1_000_000;
