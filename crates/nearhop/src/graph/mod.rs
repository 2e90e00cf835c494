//! The links between nodes, layer by layer, and what must always be true of them.

mod health;
mod layer;
mod links;
mod spanning;
mod tree;

pub use layer::Layer;
pub use links::{Graph, MAX_LEVEL};
pub use tree::{NO_PARENT, Tree};
