//! Looking inside an index.

use super::handle::Index;
use super::stats::Stats;
use crate::attributes::Records;
use crate::base::{Error, Key, Result, require_memory, verify};
use crate::memory::NodeSet;

/// A whole graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Topology {
    /// The most links on an upper layer; layer 0 holds twice as many.
    pub m: usize,
    /// A node on the top layer.
    pub entry: Option<u32>,
    /// Links are positions in this list.
    pub nodes: Vec<TopologyNode>,
}

/// A node of a [`Topology`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopologyNode {
    /// More than one where vectors are exact copies.
    pub keys: Vec<Key>,
    /// Its links on each of its layers, from 0 up.
    pub links: Vec<Vec<u32>>,
}

impl Index {
    /// Describes the index. This takes a pass over the graph.
    pub fn stats(&self) -> Stats {
        let _ = self.refresh();
        Stats { observed_recall: self.auditor.observed(), ..self.read_all(Stats::of) }
    }

    /// Fails with [`Error::Corrupt`] if an invariant or a checksum is broken, or if any vector cannot be reached.
    pub fn check(&self) -> Result<()> {
        self.refresh()?;
        self.read_all(|state| {
            let linked: NodeSet = state.linked().collect();
            state.graph.verify(&linked, state.heuristics().spanning_tree)?;
            let mut scratch = Vec::new();
            for node in state.keys.live().iter() {
                let leads_here = |key: Key| state.keys.node(&key) == Some(node);
                verify!(state.keys.of(node).all(leads_here), "a key leads to the wrong node");
                let finite = state.vectors.values(node, &mut scratch).iter().all(|value| value.is_finite());
                state.vectors.intact()?;
                verify!(finite, "a stored vector is not finite");
            }
            state.keys.addresses().try_for_each(|address| state.attributes.read(address, None).map(drop))
        })
    }

    /// Verifies all of a mapped file.
    pub(crate) fn check_mapped(&self) -> Result<()> {
        self.read_all(|state| {
            let attributes = state.attributes.records().into_iter().filter_map(Records::mapped);
            attributes.chain(state.vectors.mapped().map(|mapped| &**mapped)).try_for_each(|mapped| {
                mapped.read(0..mapped.unverified().len());
                mapped.intact()
            })
        })
    }

    /// The smallest key of each node that the key's node links to on layer 0.
    pub fn links(&self, key: &Key) -> Result<Vec<Key>> {
        self.refresh()?;
        let state = self.shared.read();
        let node = state.keys.node(key).ok_or_else(|| Error::MissingKey(key.clone()))?;
        Ok(state.graph.links(node, 0).iter().filter_map(|&link| state.keys.of(link).next()).collect())
    }

    /// A copy of the graph.
    pub fn topology(&self) -> Result<Topology> {
        self.read_swept(&mut |state| {
            let graph = &state.graph;
            let numbering = state.numbering()?;
            // Each list is an allocation of its own.
            require_memory(2 * (graph.bytes() + state.keys.len() * size_of::<TopologyNode>()))?;
            let node = |&node: &u32| TopologyNode {
                keys: state.keys.of(node).collect(),
                links: (0..=graph.level(node)).map(|layer| numbering.of_all(graph.links(node, layer))).collect(),
            };
            let entry = numbering.of_all(graph.entry_points(0, 0).1).pop();
            Ok(Topology { m: graph.m(), entry, nodes: numbering.old.iter().map(node).collect() })
        })
    }
}
