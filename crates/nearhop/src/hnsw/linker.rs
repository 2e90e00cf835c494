use super::heuristics::Heuristics;
use super::select::Selector;
use super::space::Space;
use crate::graph::Graph;

/// The settings of insertion and repair, and the graph and distances that they read.
pub struct Linker<'a, S> {
    pub graph: &'a Graph,
    pub space: S,
    pub heuristics: Heuristics,
    /// The paper's efConstruction.
    pub ef: usize,
}

impl<S: Space> Linker<'_, S> {
    pub(super) fn selector(&self) -> Selector<'_, S> {
        Selector::new(&self.space, self.heuristics.diversity)
    }
}
