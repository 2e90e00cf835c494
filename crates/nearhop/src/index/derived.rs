//! Searches that are built on the plain one.

use super::handle::Index;
use crate::base::{Result, require};
use crate::filter::Filter;
use crate::recall::depth_for_sample;
use crate::search::{Batch, Depth, Effort, Neighbours, Own, Row, Search, Searcher, Work, within_radius};
use crate::state::Purpose;

/// The stored vectors that are copied out at a time to serve as queries, and their values.
const GRAPH_PART_ROWS: usize = 8192;
const GRAPH_PART_VALUES: usize = 1 << 21;

impl Index {
    /// Every vector at most `radius` from one `query`, as a single row.
    pub fn search_radius(&self, query: &[f32], radius: f32, options: &Search) -> Result<Neighbours> {
        within_radius(query, self.dim, radius, |k| self.search_with(query, k, options))
    }

    /// The `k` nearest other vectors to every stored one, with rows in the order of [`keys`](Self::keys).
    ///
    /// It audits a sample of them, so no other search affects it. Writes wait until it is done; searches do not.
    pub fn knn_graph(&self, k: usize, options: &Search) -> Result<Neighbours> {
        require!(options.filter.and_then(Filter::queries).is_none(), "knn_graph takes one filter, not one per row");
        let turn = self.shared.turn()?;
        let state = turn.read();
        let len = state.keys.len();
        let k = options.check(len, k, len)?;
        let part_rows = GRAPH_PART_VALUES.div_ceil(self.dim).min(GRAPH_PART_ROWS);
        let batch = Batch {
            queries: &[],
            dim: self.dim,
            k: len.min(k + 1),
            filter: options.filter,
            own: &[],
            sharing: part_rows.min(len),
        };
        let gather = |nodes: &[u32]| {
            let queries = state.vectors.gather(nodes.iter().copied());
            let starts: Vec<_> = nodes.iter().map(|&node| Own::Start(node)).collect();
            state.vectors.intact().map(|()| (queries, starts))
        };
        options.run(|workers| {
            let mut work = Work::default();
            let depth = match options.effort.or(self.recall) {
                Effort::Ef(ef) => Depth::Fixed(ef),
                Effort::Recall(recall) if len > 0 => {
                    let (queries, own) = gather(&state.sample(part_rows, &mut state.random(Purpose::Evaluation)))?;
                    // Each row is sure to find itself, which must not count.
                    let recall = 1.0 - (1.0 - recall) * k as f64 / (k + 1) as f64;
                    depth_for_sample(self, Batch { queries: &queries, own: &own, ..batch }, recall, workers, &mut work)?
                }
                _ => Depth::Exact,
            };
            // In order of node, consecutive queries tend to be near each other and to share cache.
            let mut keys: Vec<_> = state.keys.sorted().into_iter().enumerate().collect();
            keys.sort_by_key(|&(_, (_, node))| node);
            let mut rows = vec![Row::new(); len];
            for part in keys.chunks(part_rows) {
                let (queries, own) = gather(&part.iter().map(|&(_, (_, node))| node).collect::<Vec<_>>())?;
                let batch = Batch { queries: &queries, own: &own, ..batch };
                for ((row, (own, _)), found) in
                    part.iter().zip(self.find(&batch, &batch.rows(), depth, workers, &mut work)?)
                {
                    rows[*row] = found.row.into_iter().filter(|(_, key)| key != own).take(k).collect();
                }
            }
            Ok(Neighbours::from_rows(rows.into_iter(), k, work))
        })
    }
}
