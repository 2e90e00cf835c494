//! Answers from one state of an index: by a walk, by a scan of codes, or by an exact scan.

use super::nearest::Nearest;
use super::plan::{Method, Planner};
use super::request::{Batch, Depth, Own};
use super::rerank::rerank;
use super::rows::{Found, Row, Work, keep_nearest};
use super::scan;
use crate::base::{Result, Workers};
use crate::codes::Noise;
use crate::filter::Selection;
use crate::hnsw::{Beam, OwnNode, Space, WalkPlan, Width, interleave};
use crate::state::{Probe, State};

/// A scan of codes has no walk to pay for, so its beam is this many times wider.
const SCAN_WIDENING: usize = 4;
/// It scores this many at a time, while the next are fetched.
const SCAN_PART: usize = 32;

/// Of the places in a typical beam beyond the first k, an adaptive one has at least this share...
const LEAST_SPARE: f32 = 0.4;
/// ...and at most this many times as many. Deep walks get less room, so that their time is bounded.
const MOST_SPARE: usize = 5;
const MOST_EXTRA_PLACES: usize = 600;
/// From this beam on, the upper layers get a beam too, of one place for every so many. That finds far clusters.
const DEEP_BEAM: usize = 256;
const PLACES_PER_UPPER_PLACE: usize = 16;

/// A beam of at least this many may be in the wrong cluster if its ends are closer to each other than this share of
/// the way to the query.
const LEAST_CLUSTER: usize = 10;
const DENSE_CLUSTER: f32 = 0.3;

/// Nodes with their exact distances, nearest first.
type Nodes = Vec<(f32, u32)>;

/// Answers for some of a batch's `rows`, under its one filter. Those marked exact are empty, and left to
/// [`answer_by_scan`].
pub fn answer_from_graph(state: &State, batch: &Batch, rows: &[usize], depth: Depth) -> Result<(Vec<Found>, Work)> {
    let mut found = vec![Found { exact: true, ..Found::default() }; rows.len()];
    let mut work = Work::default();
    let Some(ef) = depth.beam().filter(|_| batch.k > 0) else { return Ok((found, work)) };
    let selection = Selection::new(state, batch.filter)?;
    let method = Planner::new(state, &selection, batch).choose(depth);
    let adaptive = !matches!(depth, Depth::Fixed(_));
    if method == Method::Scan && !adaptive {
        return Ok((found, work));
    }
    let queries = rows.iter().map(|&row| batch.query(row).to_vec());
    let mut probes = state.geometry().probes_for(queries, state.settings.metric.searching());
    if adaptive {
        found.iter_mut().zip(&probes).for_each(|(found, probe)| found.placement = probe.placement());
    }
    let own: Vec<_> = if batch.own.is_empty() { &[] } else { rows }.iter().map(|&row| batch.own(row)).collect();
    let hidden: Vec<_> = own.iter().map(|&own| hidden_nodes(state, own)).collect();
    let finder = Finder {
        state,
        selection: &selection,
        k: batch.k,
        ef: ef.max(batch.k),
        adaptive,
        thorough: matches!(depth, Depth::Thorough(_)),
        own,
        hidden,
    };

    let mut nearest = vec![None; rows.len()];
    if let Method::Walk { budget, .. } = method {
        finder.walk(&mut probes, budget, &mut nearest, &mut work);
    }
    if matches!(method, Method::ScanCodes | Method::Walk { else_codes: true, .. }) && nearest.contains(&None) {
        finder.scan_codes(&mut probes, &mut nearest, &mut work);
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
    let nodes = selection.nodes();
    work.count(true, nodes.len() * rows.len());
    let queries = rows.iter().flat_map(|&row| batch.query(row)).copied().collect();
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
        row.extend(selection.keys(node).take(k).map(|key| (distance, key.clone())));
    }
    keep_nearest(&mut row, k);
    row
}

/// Approximate search for queries that share a thread.
struct Finder<'a> {
    state: &'a State,
    selection: &'a Selection<'a>,
    k: usize,
    ef: usize,
    adaptive: bool,
    thorough: bool,
    /// For each query, or for none.
    own: Vec<Own<'a>>,
    hidden: Vec<Vec<u32>>,
}

impl Finder<'_> {
    /// Walks for each probe, and gives up on a walk that computes more distances of either kind than its `budget`.
    fn walk(&self, probes: &mut [Probe], budget: Work, nearest: &mut [Option<Nodes>], work: &mut Work) {
        let state = self.state;
        let geometry = self.state.geometry();
        let admits = |node| self.selection.admits(node);
        let admit = (self.selection.is_filtered() || !state.graph.removed.is_empty()).then_some(&admits as _);
        let deep = self.adaptive && self.ef >= DEEP_BEAM;
        let upper_ef = if deep { self.ef / PLACES_PER_UPPER_PLACE } else { 1 };
        let width = self.width();
        let plan = |(job, probe): (usize, &Probe)| WalkPlan {
            graph: &state.graph,
            width: Width { origin: geometry.origin(probe), ..width },
            level: 0,
            upper_ef,
            admit,
            tuned: state.is_tuned(),
            stops_early: false,
            from_outliers: false,
            own: match self.own.get(job) {
                Some(Own::Hidden(_)) => OwnNode::Hidden(&self.hidden[job]),
                Some(&Own::Start(node)) if !deep => OwnNode::Start(node),
                _ => OwnNode::None,
            },
        };
        let mut plans: Vec<WalkPlan> = probes.iter().enumerate().map(plan).collect();
        let entry_layer = state.graph.entry_points(0, state.is_tuned()).0;

        interleave(probes.len(), |walk, job, first| {
            let probe = &mut probes[job];
            let plan = &mut plans[job];
            if first {
                walk.start(plan, &geometry, probe);
            }
            let most = if probe.exact { budget.exact_distances } else { budget.code_scores } as usize;
            if walk.scored <= most && walk.step(plan, &geometry, probe) {
                return true;
            }
            let scored = std::mem::take(&mut walk.scored);
            work.count(probe.exact, scored);
            if scored > most {
                return false;
            }
            if walk.layer > 0 {
                walk.enter(plan, walk.layer - 1);
                return true;
            }
            let (nodes, noise) = self.rerank(probe, &walk.beam, work);
            if plan.level < entry_layer && !deep && self.may_be_in_wrong_cluster(noise, &walk.beam) {
                // Greedy descent can miss a cluster that few links lead to. The full beam on every layer finds it.
                plan.level = entry_layer;
                walk.start(plan, &geometry, probe);
            } else if nodes.is_none() {
                probe.exact = true;
                if scored as u64 > budget.exact_distances / 2 {
                    // The same walk on the vectors would cost about as much as a scan of them.
                    return false;
                }
                plan.from_outliers = geometry.is_outlier(probe);
                walk.restart_layer(plan);
            } else {
                nearest[job] = nodes;
            }
            nearest[job].is_none()
        });
    }

    /// An adaptive beam reaches as far beyond its k-th distance as `ef` places do in a typical neighbourhood. So it is
    /// narrow where the nearest stand out, and wide where many are about as near.
    fn width(&self) -> Width {
        let Self { k, ef, .. } = *self;
        if !self.adaptive {
            return Width::fixed(ef);
        }
        let spare = ef - k;
        Width {
            least: k + (LEAST_SPARE * spare as f32).ceil() as usize,
            most: (k + MOST_SPARE * spare).min(ef + MOST_EXTRA_PLACES),
            k,
            slack: self.state.geometry().typical_gap() * (ef as f32 / k as f32).ln(),
            origin: 0.0,
        }
    }

    /// Whether the walk ended in a dense group that the query is far outside of.
    fn may_be_in_wrong_cluster(&self, noise: Option<Noise>, beam: &Beam) -> bool {
        let (Some(noise), Some(codes)) = (noise, &self.state.codes) else { return false };
        beam.admitted() >= LEAST_CLUSTER
            && !self.selection.is_filtered()
            && codes.cosine_distance(beam.node(0), beam.node(beam.admitted() - 1))
                < DENSE_CLUSTER * noise.cosine_distance
    }

    /// Scores every admitted code for each probe that has no answer yet.
    fn scan_codes(&self, probes: &mut [Probe], nearest: &mut [Option<Nodes>], work: &mut Work) {
        let admitted = self.selection.nodes();
        let geometry = self.state.geometry();
        let width = (SCAN_WIDENING * self.ef).min(self.ef + MOST_EXTRA_PLACES);
        let mut distances = Vec::new();
        for (job, (probe, nearest)) in probes.iter_mut().zip(nearest).enumerate() {
            if nearest.is_some() || probe.exact {
                continue;
            }
            let hidden = self.hidden.get(job).map_or(&[][..], Vec::as_slice);
            let mut candidates = Nearest::new(width);
            let upcoming = admitted.chunks(SCAN_PART).skip(1).chain([&[][..]]);
            for (nodes, upcoming) in admitted.chunks(SCAN_PART).zip(upcoming) {
                geometry.score(probe, nodes, upcoming, &mut distances);
                for (&distance, node) in distances.iter().zip(nodes) {
                    if distance <= candidates.bound() && !hidden.contains(node) {
                        candidates.push(distance, *node);
                    }
                }
            }
            let beam = Beam::of(&candidates.into_sorted(), width);
            work.count(false, admitted.len());
            *nearest = self.rerank(probe, &beam, work).0;
        }
    }

    fn rerank(&self, probe: &mut Probe, beam: &Beam, work: &mut Work) -> (Option<Nodes>, Option<Noise>) {
        let reranked = rerank(&self.state.geometry(), probe, beam, self.k, self.thorough);
        work.count(true, reranked.read);
        (reranked.nearest.map(Nearest::into_sorted), reranked.noise)
    }
}
