//! Candidates for the links of a large wave's rows, which spare them most of their walks.

use hashbrown::HashMap;

use crate::base::{Result, Rule, Workers};
use crate::codes::{Codes, Fanout, NearLists};
use crate::hnsw::Near;
use crate::memory::{Line, Rows};
use crate::state::State;

/// That of a row which has none yet.
const NO_NODE: u32 = u32::MAX;
/// The codes that a thread copies at a time.
const TASK_CODES: usize = 8192;

/// None where the settings ask for more or less than the products are known to give.
pub fn fanout(state: &State) -> Option<Fanout> {
    let settings = &state.settings;
    // Wider codes make the products dearer, and their data needs more of them.
    let is_narrow = state.codes.as_ref().is_some_and(|codes| codes.rows.width() == 1);
    let is_usual = settings.design.rule == Rule::Tuned && (100..=200).contains(&settings.ef_construction);
    let fanout = match state.graph.m() {
        12..=16 => Fanout { groups: 7, leaves: 2, neighbours: 4, leaf_codes: 200 },
        17..=32 => Fanout { groups: 10, leaves: 3, neighbours: 4, leaf_codes: 300 },
        _ => return None,
    };
    (is_narrow && is_usual).then_some(fanout)
}

pub struct Candidates {
    lists: NearLists,
    /// The node of each row of the wave, and then the nodes that came before it.
    nodes: Vec<u32>,
}

impl Candidates {
    /// For a wave with these `codes`, which is linked in this `order`.
    pub fn new(
        state: &State,
        stored: &Codes,
        codes: Rows<Line>,
        order: &[u32],
        fanout: Fanout,
        workers: &Workers,
    ) -> Result<Self> {
        let mut nodes = vec![NO_NODE; order.len()];
        nodes.extend(state.linked());
        let mut rows = Rows::zeroed(1, nodes.len())?;
        workers.try_map(rows.all_mut().chunks_mut(TASK_CODES).enumerate(), |(task, part)| {
            for (code, at) in part.iter_mut().zip(task * TASK_CODES..) {
                *code = order.get(at).map_or_else(|| stored.rows.row(nodes[at]), |&row| codes.row(row))[0];
            }
        })?;
        drop(codes);
        Ok(Self { lists: Codes { codec: stored.codec.clone(), rows }.near_lists(fanout, workers)?, nodes })
    }

    /// Notes the `nodes` that the rows at these `positions` of the wave have been given.
    pub fn note(&mut self, positions: &[usize], nodes: &[u32]) {
        positions.iter().zip(nodes).for_each(|(&position, &node)| self.nodes[position] = node);
    }

    /// For a round whose new `nodes` are at these `positions` of the wave: what is near the one at each place.
    pub fn for_round(&self, state: &State, positions: Vec<usize>, nodes: &[u32]) -> impl Fn(usize) -> Near + Sync {
        let places: HashMap<u32, usize> = nodes.iter().copied().zip(0..).collect();
        move |place| {
            let mut near = Near { linked: self.lists.of(positions[place]), earlier: Vec::new() };
            near.linked.iter_mut().for_each(|listed| *listed = self.nodes[*listed as usize]);
            near.linked.retain(|&node| node != NO_NODE);
            // These are in the round, or came before the wave and have been removed since.
            near.earlier.extend(near.linked.extract_if(.., |node| !state.is_linked(*node)));
            near.earlier.sort_unstable();
            near.earlier.dedup();
            near.earlier.retain(|node| places.get(node).is_some_and(|&other| other < place));
            near
        }
    }
}
