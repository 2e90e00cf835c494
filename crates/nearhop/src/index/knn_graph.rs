//! The nearest neighbours of every stored vector.

use super::handle::Index;
use crate::base::{Key, Result, Workers, require, require_memory};
use crate::filter::Filter;
use crate::recall::depth_for_sample;
use crate::search::{Batch, Depth, Effort, Found, Neighbours, Own, Row, Search, Searcher, Work};
use crate::state::{Purpose, State};

/// The stored vectors that are copied out at a time to serve as queries, and their values.
const PART_ROWS: usize = 8192;
const PART_VALUES: usize = 1 << 21;

impl Index {
    /// The `k` nearest other vectors to every stored one, with rows in the order of [`keys`](Self::keys).
    ///
    /// It audits a sample of them, so no other search affects it. Writes wait until it is done; searches do not.
    pub fn knn_graph(&self, k: usize, options: &Search) -> Result<Neighbours> {
        require!(options.filter.and_then(Filter::queries).is_none(), "knn_graph takes one filter, not one per row");
        self.call(options, |options| {
            let graph = |state: &State, _| options.run(|workers| self.knn_graph_of(state, k, options, workers));
            // Its own searches must not give way to a writer that is waiting for it.
            self.shared.read_at_cost(|_| f64::MAX, graph)
        })
    }

    fn knn_graph_of(&self, state: &State, k: usize, options: &Search, workers: &Workers) -> Result<Neighbours> {
        let len = state.keys.len();
        let k = options.check(len, k, len)?;
        let batch =
            Batch { queries: &[], dim: self.dim, k: len.min(k + 1), filter: options.filter, own: &[], sharing: 0 };
        let part_rows = PART_VALUES.div_ceil(self.dim).min(PART_ROWS);
        let batch = Batch { sharing: part_rows.min(len), ..batch };
        let mut work = Work::default();
        let depth = match options.effort.or(self.recall) {
            Effort::Ef(ef) => Depth::Fixed(ef),
            Effort::Recall(recall) if len > 0 => {
                let sample = state.sample(part_rows, &mut state.random(Purpose::Evaluation))?;
                // Each row is sure to find itself, which must not count.
                let recall = 1.0 - (1.0 - recall) * k as f64 / (k + 1) as f64;
                with_queries(state, batch, &sample, |batch| depth_for_sample(self, batch, recall, workers, &mut work))?
            }
            _ => Depth::Exact,
        };

        // In order of node, consecutive queries tend to be near each other and to share cache.
        require_memory(len * (size_of::<(&Key, u32)>() + size_of::<(&Key, Row)>()))?;
        let mut keys = Vec::with_capacity(len);
        keys.extend(state.keys.iter());
        let mut rows: Vec<(&Key, Row)> = Vec::with_capacity(len);
        for part in keys.chunks(part_rows.min(batch.block_size())) {
            let nodes: Vec<u32> = part.iter().map(|&(_, node)| node).collect();
            let found = with_queries(state, batch, &nodes, |batch| {
                batch.require_memory(nodes.len())?;
                self.find(&batch, &batch.rows(), depth, workers, &mut work)
            })?;
            for (&(own, _), Found { mut row, .. }) in part.iter().zip(found) {
                row.retain(|(_, key)| key != own);
                row.truncate(k);
                rows.push((own, row));
            }
        }
        rows.sort_unstable_by_key(|&(own, _)| own);
        let mut all = Neighbours::with_room(len, k)?;
        rows.into_iter().try_for_each(|(_, row)| all.push(row))?;
        Ok(all.finish(k, work))
    }
}

/// Runs `search` on a batch whose queries are the vectors of `nodes`, each starting from its own.
fn with_queries<R>(state: &State, batch: Batch, nodes: &[u32], search: impl FnOnce(Batch) -> Result<R>) -> Result<R> {
    let own: Vec<_> = nodes.iter().map(|&node| Own::Start(node)).collect();
    search(Batch { queries: &state.vectors.read(nodes)?, own: &own, ..batch })
}
