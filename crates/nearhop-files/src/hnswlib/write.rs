use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::slice;

use nearhop::internal::replace_file;
use nearhop::stats::{Topology, TopologyNode};
use nearhop::{Index, Key, Metric};

use super::header::{DELETED_FLAG, HEADER_BYTES, Header, list_bytes};
use crate::{Error, Result};

/// An index's graph as a file that hnswlib loads and searches.
///
/// Integer keys become labels. Text keys are labelled 0, 1, 2, ... and listed in a [side table](Self::key_table).
pub struct Export<'a> {
    /// The file's `max_elements`; never less than the number of keys, which is the default.
    pub capacity: u64,
    /// Labels to mark as deleted. They are still written and linked, so `unmark_deleted` brings them back.
    pub deleted: HashSet<u64>,
    index: &'a Index,
    graph: Topology,
    /// hnswlib needs a slot per key, and exact copies share a node. This is each node's first slot.
    first_slots: Vec<u32>,
    slots: u32,
}

impl<'a> Export<'a> {
    /// Takes the graph as it is now. The index must not change before [`save`](Self::save).
    pub fn new(index: &'a Index) -> Result<Self> {
        let graph = index.topology()?;
        let mut first_slots = Vec::with_capacity(graph.nodes.len());
        let mut slots = 0;
        for node in &graph.nodes {
            first_slots.push(slots);
            slots += node.keys.len() as u32;
        }
        Ok(Self { capacity: slots.into(), deleted: HashSet::new(), index, graph, first_slots, slots })
    }

    /// The exact number of bytes that `save` writes.
    pub fn file_size(&self) -> u64 {
        let header = self.header();
        let upper_lists: usize = self.graph.nodes.iter().map(|node| upper_layers(node).len()).sum();
        HEADER_BYTES + header.slots * (header.record_bytes() as u64 + 4) + (upper_lists * list_bytes(header.m)) as u64
    }

    /// Where `save` lists keys that cannot be labels, as a JSON array indexed by label. `None` if they all can.
    pub fn key_table(&self, path: &Path) -> Option<PathBuf> {
        self.has_key_table().then(|| path.with_added_extension("keys.json"))
    }

    /// Replaces the file, and its side table if there is one, each atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let saved = replace_file(path, |file| {
            let mut out = BufWriter::with_capacity(1 << 18, file);
            self.write_graph(&mut out)?;
            out.flush()?;
            // Inside the graph's replacement, so that failing to write either leaves both as they were.
            self.key_table(path).map_or(Ok(()), |table| {
                replace_file(&table, |file| file.write_all(&serde_json::to_vec(&self.keys().collect::<Vec<_>>())?))
            })
        });
        saved.map_err(|error| Error::from(error).in_file(path))
    }

    fn has_key_table(&self) -> bool {
        self.keys().any(|key| key.as_int().is_none())
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        self.graph.nodes.iter().flat_map(|node| &node.keys)
    }

    fn header(&self) -> Header {
        let entry = self.graph.entry.map(|node| node as usize);
        Header {
            capacity: self.capacity.max(self.slots.into()),
            slots: self.slots.into(),
            dim: self.index.dim(),
            top_layer: entry.map_or(-1, |node| upper_layers(&self.graph.nodes[node]).len() as i32),
            entry: entry.map_or(u32::MAX, |node| self.first_slots[node]),
            m: self.graph.m,
            m0: 2 * self.graph.m,
            ef_construction: self.index.settings().ef_construction as u64,
        }
    }

    fn write_graph(&self, out: &mut impl Write) -> io::Result<()> {
        let header = self.header();
        header.write(out)?;
        let has_key_table = self.has_key_table();
        for (node, &first) in self.graph.nodes.iter().zip(&self.first_slots) {
            let vector = self.vector(node)?;
            let links = self.to_slots(node.links.first().map_or(&[], Vec::as_slice));
            let copies = node.keys.len() as u32;
            for (slot, key) in (first..).zip(&node.keys) {
                let label = key.as_int().filter(|_| !has_key_table).unwrap_or(slot.into());
                let flags = if self.deleted.contains(&label) { DELETED_FLAG } else { 0 };
                write_list(out, &links_of_copy(&links, first, copies, slot, header.m0), header.m0, flags)?;
                out.write_all(vector.as_flattened())?;
                out.write_all(&label.to_le_bytes())?;
            }
        }
        for node in &self.graph.nodes {
            let layers = upper_layers(node);
            out.write_all(&((layers.len() * list_bytes(header.m)) as u32).to_le_bytes())?;
            for links in layers {
                write_list(out, &self.to_slots(links), header.m, 0)?;
            }
            // Further copies live on layer 0 alone.
            for _ in 1..node.keys.len() {
                out.write_all(&0u32.to_le_bytes())?;
            }
        }
        Ok(())
    }

    fn to_slots(&self, nodes: &[u32]) -> Vec<u32> {
        nodes.iter().map(|&node| self.first_slots[node as usize]).collect()
    }

    /// hnswlib's cosine is an inner product of stored unit vectors.
    fn vector(&self, node: &TopologyNode) -> io::Result<Vec<[u8; 4]>> {
        let key = node.keys.first().map_or(&[][..], slice::from_ref);
        let mut vector = self.index.get(key).map_err(io::Error::other)?;
        if self.index.metric() == Metric::Cosine {
            let length = vector.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
            // Unit vectors keep their bits, so that saving and loading again and again changes nothing.
            if (length - 1.0).abs() > 1e-6 {
                vector.iter_mut().for_each(|x| *x = (f64::from(*x) / length) as f32);
            }
        }
        Ok(vector.into_iter().map(f32::to_le_bytes).collect())
    }
}

fn upper_layers(node: &TopologyNode) -> &[Vec<u32>] {
    node.links.get(1..).unwrap_or_default()
}

/// The copies of a vector form a ring, and each has their node's links.
///
/// In a full list the last link gives way to the next copy, except in the last copy, which keeps it. So whatever was
/// reachable stays so.
fn links_of_copy(links: &[u32], first: u32, copies: u32, slot: u32, places: usize) -> Vec<u32> {
    let mut links = links.to_vec();
    if slot + 1 < first + copies {
        links.truncate(places - 1);
        links.push(slot + 1);
    } else if copies > 1 && links.len() < places {
        links.push(first);
    }
    links
}

fn write_list(out: &mut impl Write, links: &[u32], places: usize, flags: u8) -> io::Result<()> {
    if links.len() > places {
        return Err(io::Error::other("a node has more links than hnswlib's format has room for"));
    }
    let mut words = vec![[0; 4]; 1 + places];
    words[0] = (links.len() as u32 | u32::from(flags) << 16).to_le_bytes();
    words[1..].iter_mut().zip(links).for_each(|(word, link)| *word = link.to_le_bytes());
    out.write_all(words.as_flattened())
}
