//! The algorithm of Malkov and Yashunin. It knows no encoding, CPU or file: distances come from a [`Space`].

mod beam;
mod insert;
mod patience;
mod repair;
mod select;
mod visited;
mod walk;

pub use beam::{Admit, Beam, Width};
pub use insert::{Linker, Newcomer, draw_level};
pub use repair::Sweep;
pub use select::Relinks;
pub use walk::{Course, Own, interleave};

use crate::memory::Fetcher;

/// Distances from a probe, which stands for a query or a node, to many nodes at once.
pub trait Space: Sync {
    type Probe: Default;

    /// Starts reading what [`Self::score`] will need of a node.
    fn fetcher(&self, probe: &Self::Probe) -> Fetcher;

    /// Replaces `distances` with the distance to each node. They may be estimates.
    fn score(&self, probe: &mut Self::Probe, nodes: &[u32], upcoming: &[u32], distances: &mut Vec<f32>);

    /// Probes for nodes that are about to be inserted.
    fn probes(&self, nodes: &[u32]) -> Vec<Self::Probe>;

    /// Points a probe at a node as cheaply as possible, or for exact distances.
    fn aim(&self, probe: &mut Self::Probe, node: u32, exact: bool);

    /// If the probe's estimates are too coarse to find the nearest `k` in `beam`, makes them exact and returns true.
    fn sharpen(&self, probe: &mut Self::Probe, beam: &Beam, k: usize) -> bool;

    /// Whether the probe is so unlike the nodes that it has had to turn to exact distances.
    fn is_outlier(&self, probe: &Self::Probe) -> bool;
}
