//! Chooses where the vector, the key and the attributes are, by the same rules in every format that has names.

mod arrays;
mod choose;
mod column;
mod index_column;
pub mod names;
mod vector;

pub use arrays::{choose_arrays, matrix_shape};
pub use choose::Chosen;
pub use column::{Column, Columns, Holds, SAMPLE_ROWS};
pub use index_column::IndexCheck;
pub use vector::VectorColumns;
