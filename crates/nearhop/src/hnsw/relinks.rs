use crate::graph::Graph;

/// New rows, worked out while searches go on, to be written in one short step.
#[derive(Default)]
pub struct Relinks {
    /// Each row's node, layer, and end in `links`.
    rows: Vec<(u32, usize, usize)>,
    links: Vec<u32>,
    pub(super) dense: Vec<u32>,
}

impl Relinks {
    pub(super) fn push(&mut self, node: u32, layer: usize, links: &[u32]) {
        self.links.extend_from_slice(links);
        self.rows.push((node, layer, self.links.len()));
    }

    pub fn apply(&self, graph: &mut Graph) {
        let mut start = 0;
        for (at, &(node, layer, end)) in self.rows.iter().enumerate() {
            if let Some(&(ahead, 0, _)) = self.rows.get(at + 8) {
                graph.prefetch(ahead, 0);
            }
            graph.set_links(node, layer, &self.links[start..end]);
            start = end;
        }
        for &node in &self.dense {
            graph.dense.insert(node);
        }
    }
}
