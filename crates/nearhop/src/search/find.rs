//! Answers from one state of an index: by a walk, by a scan of codes, or by an exact scan.

use super::finder::Finder;
use super::nearest::Nodes;
use super::plan::{Method, Planner};
use super::query_walk::QueryWalker;
use super::request::{Batch, Depth, Own};
use super::rows::{Found, Row, Work, keep_nearest};
use super::scan;
use crate::base::{Result, Workers, require_memory};
use crate::filter::Selection;
use crate::hnsw::interleave;
use crate::state::State;
use crate::store::Address;

/// Answers for some of a batch's `rows`, under its one filter. Those marked exact are empty, and left to
/// [`answer_by_scan`].
pub fn answer_from_graph(state: &State, batch: &Batch, rows: &[usize], depth: Depth) -> Result<(Vec<Found>, Work)> {
    let mut found = vec![Found { exact: true, ..Found::default() }; rows.len()];
    let mut work = Work::default();
    let Some(ef) = depth.beam().filter(|_| batch.k > 0) else { return Ok((found, work)) };
    let selection = Selection::new(state, batch.filter)?;
    let planner = Planner::new(state, &selection, batch);
    let method = planner.choose(depth);
    if method == Method::Scan && !depth.is_adaptive() {
        return Ok((found, work));
    }
    let queries = rows.iter().map(|&row| batch.query(row).to_vec());
    let mut probes = state.geometry().probes_for(queries, state.settings.metric.searching());
    if depth.is_adaptive() {
        found.iter_mut().zip(&probes).for_each(|(found, probe)| found.placement = probe.placement());
    }
    let own: Vec<_> = if batch.own.is_empty() { &[] } else { rows }.iter().map(|&row| batch.own(row)).collect();
    let hidden: Vec<_> = own.iter().map(|&own| hidden_nodes(state, own)).collect();
    let finder = Finder {
        state,
        selection: &selection,
        share: planner.share_kept() as f32,
        may_confine: matches!(method, Method::Walk { may_confine: true, .. }),
        region: Default::default(),
        k: batch.k,
        ef: ef.max(batch.k),
        depth,
        own,
        hidden,
    };

    let mut nearest = vec![None; rows.len()];
    if let Method::Walk { budget, .. } = method {
        let admits = |node| selection.admits(node);
        let mut walker = QueryWalker::new(&finder, &admits, budget, &mut probes, &mut nearest, &mut work);
        interleave(&mut walker, rows.len());
    }
    if matches!(method, Method::ScanCodes | Method::Walk { else_codes: true, .. }) && nearest.contains(&None) {
        finder.scan_codes(&mut probes, &mut nearest, &mut work)?;
    }
    for nodes in nearest.iter().flatten() {
        nodes.iter().for_each(|&(_, node)| state.keys.prefetch(node));
    }
    for (found, nodes) in found.iter_mut().zip(nearest) {
        found.row = keyed(state, &selection, &nodes.unwrap_or_default(), batch.k);
        found.exact = found.row.len() < batch.k;
    }
    state.vectors.intact().map(|()| (found, work))
}

/// The true answers for a batch's `rows`, under its one filter.
pub fn answer_by_scan(
    state: &State,
    batch: &Batch,
    rows: &[usize],
    workers: &Workers,
    work: &mut Work,
) -> Result<Vec<Row>> {
    let selection = Selection::new(state, batch.filter)?;
    let nodes = selection.nodes()?;
    require_memory(rows.len() * batch.dim * size_of::<f32>())?;
    work.count(true, nodes.len() * rows.len());
    let queries = rows.iter().map(|&row| batch.query(row)).collect::<Vec<_>>().concat();
    let hidden: Vec<_> = rows.iter().map(|&row| hidden_nodes(state, batch.own(row))).collect();
    let found = scan::scan(&state.geometry(), &nodes, queries, |at| batch.k + hidden[at].len(), workers)?;
    let row = |(mut nodes, hidden): (Nodes, &Vec<u32>)| {
        nodes.retain(|(_, node)| !hidden.contains(node));
        keyed(state, &selection, &nodes, batch.k)
    };
    state.vectors.intact().map(|()| found.into_iter().zip(&hidden).map(row).collect())
}

fn hidden_nodes(state: &State, own: Own) -> Vec<u32> {
    let Own::Hidden(keys) = own else { return Vec::new() };
    keys.iter().filter_map(|key| state.keys.node(key)).collect()
}

/// The nearest `k` eligible keys of `nodes`.
fn keyed(state: &State, selection: &Selection, nodes: &[(f32, u32)], k: usize) -> Row {
    let mut row = Row::with_capacity(k.min(nodes.len()));
    for &(distance, node) in nodes {
        let distance = state.settings.metric.report(distance);
        if row.get(k - 1).is_some_and(|last| last.0 < distance) {
            break;
        }
        if state.keys.is_shared(node) {
            row.extend(selection.keys(node).take(k).map(|key| (distance, key)));
        } else if selection.admits(node) {
            row.push((distance, state.keys.key_at(Address::first(node))));
        }
    }
    keep_nearest(&mut row, k);
    row
}
