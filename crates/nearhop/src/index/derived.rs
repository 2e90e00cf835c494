//! Searches that are built on the plain one.

use super::search::Row;
use super::{Index, Neighbours, Search, Work};
use crate::error::require;
use crate::hnsw::Own;
use crate::{Filter, Result};

/// A search by radius first asks for this many neighbours, and for three times more until it has passed the radius.
const FIRST_K: usize = 16;
/// The values of stored vectors that are copied out at a time to serve as queries.
const GRAPH_PART_VALUES: usize = 1 << 21;

impl Index {
    /// Every vector at most `radius` from one `query`, as a single row.
    pub fn search_radius(&self, query: &[f32], radius: f32, options: &Search) -> Result<Neighbours> {
        require!(
            query.len() == self.dim,
            "a search by radius takes one query of {} values, not {}",
            self.dim,
            query.len()
        );
        require!(!radius.is_nan(), "the radius must be a number");
        let (mut k, mut work) = (FIRST_K, Work::default());
        loop {
            let mut found = self.search_with(query, k, options)?;
            work += found.work;
            let within = found.distances.partition_point(|&distance| distance <= radius);
            // The far end of a row is its least reliable part, so the radius must fall short of it.
            if within <= k - k / 4 || found.k < k {
                found.keys.truncate(within);
                found.distances.truncate(within);
                return Ok(Neighbours { k: within, work, ..found });
            }
            k *= 3;
        }
    }

    /// The `k` nearest other vectors to every stored one, with rows in the order of [`keys`](Self::keys).
    ///
    /// Writes wait until it is done; searches do not.
    pub fn knn_graph(&self, k: usize, options: &Search) -> Result<Neighbours> {
        require!(!matches!(options.filter, Some(Filter::AllowEach(_))), "knn_graph takes one filter, not one per row");
        let turn = self.shared.turn()?;
        let k = self.check_request(self.len(), k, options)?;
        // In order of node, consecutive queries tend to be near each other and to share cache.
        let mut keys: Vec<_> = turn.read().keys.sorted().into_iter().enumerate().collect();
        keys.sort_by_key(|&(_, (_, node))| node);
        let (mut rows, mut work) = (vec![Row::new(); keys.len()], Work::default());
        for part in keys.chunks(GRAPH_PART_VALUES.div_ceil(self.dim).min(8192)) {
            let queries = turn.read().vectors.gather(part.iter().map(|&(_, (_, node))| node));
            turn.read().vectors.intact()?;
            let starts: Vec<_> = part.iter().map(|&(_, (_, node))| Own::Start(node)).collect();
            let found = self.search_from(&queries, &starts, k + 1, options)?;
            work += found.work;
            for ((row, (own, _)), (keys, distances)) in part.iter().zip(found.rows()) {
                rows[*row] =
                    distances.iter().copied().zip(keys.iter().cloned()).filter(|(_, key)| key != own).collect();
            }
        }
        Ok(Neighbours::from_rows(rows, k, work))
    }
}
