//! Where distances come from.

use super::beam::{Admit, Beam};
use crate::memory::Fetcher;

/// Distances from a probe, which stands for a query or a node, to many nodes at once.
pub trait Space: Sync {
    type Probe: Default + Send;

    /// Starts reading what [`Self::score`] will need of a node.
    fn fetcher(&self, probe: &Self::Probe) -> Fetcher;

    /// Replaces `distances` with the distance to each node. They may be estimates.
    fn score(&self, probe: &mut Self::Probe, nodes: &[u32], upcoming: &[u32], distances: &mut Vec<f32>);

    /// Scores `nodes`, none of which the beam has seen, and offers them to it.
    fn offer_all(&self, probe: &mut Self::Probe, nodes: &[u32], admit: Admit, beam: &mut Beam) {
        beam.offer_all(nodes, admit, |nodes, upcoming, distances| self.score(probe, nodes, upcoming, distances));
    }

    /// Points a probe at a node as cheaply as possible, or for exact distances.
    fn point_at(&self, probe: &mut Self::Probe, node: u32, exact: bool);

    /// If the probe's estimates are too coarse to find the nearest `k` in `beam`, makes them exact and returns true.
    fn make_exact_if_coarse(&self, probe: &mut Self::Probe, beam: &Beam, k: usize) -> bool;

    /// Whether the probe is so unlike the nodes that it has had to turn to exact distances.
    fn is_outlier(&self, probe: &Self::Probe) -> bool;
}
