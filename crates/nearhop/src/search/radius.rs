//! Search by radius, as searches for ever more neighbours.

use super::rows::{Neighbours, Work};
use crate::base::{Result, require};

/// It first asks for this many neighbours, and for three times more until it has passed the radius.
const FIRST_K: usize = 16;

/// The row of everything within `radius` of a `query`, whose nearest `k` are given by `search`.
pub fn within_radius(
    query: &[f32],
    dim: usize,
    radius: f32,
    search: impl Fn(usize) -> Result<Neighbours>,
) -> Result<Neighbours> {
    require!(query.len() == dim, "a search by radius takes one query of {dim} values, not {}", query.len());
    require!(!radius.is_nan(), "the radius must be a number");
    let mut work = Work::default();
    let mut k = FIRST_K;
    loop {
        let mut found = search(k)?;
        work += found.work;
        let within = found.distances.partition_point(|&distance| distance <= radius);
        // The far end of a row is its least reliable part, so the radius must fall short of it.
        if within <= k - k / 4 || found.k < k {
            found.keys.truncate(within);
            found.distances.truncate(within);
            return Ok(Neighbours { k: within, lengths: vec![within], work, ..found });
        }
        k *= 3;
    }
}
