//! Small codes that stand in for the vectors during a walk.
//!
//! A vector is centred, projected on the data's leading components under a random rotation, and rounded to 4 bits.
//! A code is a whole number of cache lines. Its tail holds the centred vector's squared norm, and the scale that makes
//! a dot product with the code unbiased; for inner product, also the vector's own squared length.

mod basis;
mod codec;
mod fit;
mod noise;
mod partition;
mod regions;
mod table;

pub use codec::{Codec, Query, Shape, code_dims};
pub use fit::{Survey, survey};
pub use noise::Noise;
pub use partition::{Fanout, NearLists};
pub use table::Codes;
