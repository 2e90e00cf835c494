//! The algorithm of Malkov and Yashunin. It knows no encoding, CPU or file: distances come from a [`Space`].

mod beam;
mod insert;
mod patience;
mod relinks;
mod repair;
mod select;
mod space;
mod visited;
mod walk;

pub use beam::{Beam, Width};
pub use insert::{Linker, NewNode, draw_level};
pub use repair::Sweep;
pub use space::Space;
pub use walk::{OwnNode, WalkPlan, interleave};
