//! The nearest neighbours of every stored vector.

use super::handle::Index;
use crate::base::{Key, Result, Workers, require_memory};
use crate::filter::{Filter, Selection};
use crate::recall::depth_for_sample;
use crate::search::{Batch, Depth, Effort, Found, Neighbours, Row, Search, Searcher, Work};
use crate::state::{Purpose, State, sample};

/// The stored vectors that are copied out at a time to serve as queries, and their values.
const PART_ROWS: usize = 8192;
const PART_VALUES: usize = 1 << 21;

impl Index {
    /// The `k` nearest other vectors to every stored one, with rows in the order of [`keys`](Self::keys).
    ///
    /// It audits a sample of them, so no other search affects it. Writes wait until it is done; searches do not.
    pub fn knn_graph(&self, k: usize, options: &Search) -> Result<Neighbours> {
        self.knn_graph_of(None, k, options)
    }

    /// The same among the keys that pass `filter`, with rows in the order of [`keys_where`](Self::keys_where).
    pub fn knn_graph_where(&self, filter: Filter, k: usize, options: &Search) -> Result<Neighbours> {
        options.check_plain("knn_graph")?;
        let both = [filter, options.filter.unwrap_or(Filter::All(&[]))];
        self.knn_graph_of(Some(filter), k, &Search { filter: Some(Filter::All(&both)), ..*options })
    }

    fn knn_graph_of(&self, members: Option<Filter>, k: usize, options: &Search) -> Result<Neighbours> {
        options.check_plain("knn_graph")?;
        self.read_at_length(options, |state, options| {
            options.check_names(state.schema())?;
            options.run(|workers| self.find_graph(state, &Selection::new(state, members)?, k, options, workers))
        })
    }

    fn find_graph(
        &self,
        state: &State,
        members: &Selection,
        k: usize,
        options: &Search,
        workers: &Workers,
    ) -> Result<Neighbours> {
        // In order of node, consecutive queries tend to be near each other and to share cache.
        let nodes = members.nodes()?;
        let len = members.count();
        let k = options.check(len, k, state.keys.len())?;
        let batch = Batch { dim: self.dim, k: state.keys.len().min(k + 1), filter: options.filter, ..Batch::default() };
        let part_rows = PART_VALUES.div_ceil(self.dim).min(PART_ROWS);
        let batch = Batch { sharing: part_rows.min(len), ..batch };
        let mut work = Work::default();
        let depth = match options.effort.or(self.recall).with_one_sure(k) {
            Effort::Ef(ef) => Depth::Fixed(ef),
            Effort::Recall(recall) if len > 0 => {
                let sample = sample(&nodes, part_rows, &mut state.random(Purpose::Evaluation))?;
                batch.around(state, &sample, |batch| depth_for_sample(self, batch, len, recall, workers, &mut work))?
            }
            _ => Depth::Exact,
        };

        require_memory(len * (size_of::<(Key, u32)>() + size_of::<(&Key, Row)>()))?;
        let mut keys = Vec::with_capacity(len);
        keys.extend(nodes.iter().flat_map(|&node| members.keys(node).map(move |key| (key, node))));
        let mut rows: Vec<(&Key, Row)> = Vec::with_capacity(len);
        for part in keys.chunks(part_rows.min(batch.block_size())) {
            let nodes: Vec<u32> = part.iter().map(|&(_, node)| node).collect();
            let found = batch.around(state, &nodes, |batch| {
                batch.require_memory(nodes.len())?;
                self.find(&batch, &batch.rows(), depth, workers, &mut work)
            })?;
            for ((own, _), Found { mut row, .. }) in part.iter().zip(found) {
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
