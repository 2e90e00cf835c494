//! The links between nodes, layer by layer, and what must always be true of them.

mod edit;
mod health;
mod layer;
mod links;
mod numbering;
mod spanning;
mod sweep;
mod tree;

pub use edit::{Insertion, NewNode, Relinks};
pub use layer::Layer;
pub use links::{Graph, MAX_LEVEL};
pub use numbering::Numbering;
pub use spanning::add_tree_link;
pub use sweep::{Extent, Sweep};
pub use tree::Tree;
