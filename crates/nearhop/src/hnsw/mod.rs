//! The algorithm of Malkov and Yashunin. It knows no encoding, CPU or file: distances come from a [`Space`].

mod back_links;
mod beam;
mod bridges;
mod heuristics;
mod insert;
mod interleave;
mod linker;
mod parents;
mod patience;
mod repair;
mod select;
mod space;
mod visited;
mod walk;

pub use beam::{Beam, Width};
pub use heuristics::Heuristics;
pub use insert::{Near, NewNodes};
pub use interleave::{Next, Walker, interleave};
pub use linker::Linker;
pub use space::Space;
pub use walk::{OwnNode, Walk, WalkPlan};
