//! Writing an index's sections. Live nodes are numbered afresh, so nothing of a removed vector is written.

use std::io::{self, Write};

use crc32fast::Hasher;

use super::container::SectionWriter;
use super::description::Description;
use crate::base::Key;
use crate::graph::NO_PARENT;
use crate::memory::BLOCK;
use crate::state::State;

/// The state must have no removed node left in its graph.
pub fn write_index(state: &State, out: impl Write) -> io::Result<()> {
    let State { graph, keys, .. } = state;
    let mut file = SectionWriter::new(out)?;
    let numbers = state.numbering();
    let nodes = || keys.live().iter();
    let renumber = |nodes: &[u32]| nodes.iter().map(|&node| numbers[node as usize]).collect::<Vec<_>>();

    let mut checksums = BlockChecksums::default();
    file.section("vectors", nodes().map(|node| state.vectors.row(node)).inspect(|row| checksums.update(row)))?;
    file.section("vector_checksums", [checksums.finish()])?;

    file.section("links", nodes().map(|node| renumber(graph.row(node, 0))))?;
    for layer in &graph.upper {
        file.section("layer_nodes", [renumber(&layer.nodes)])?;
        file.section("layer_links", [renumber(&layer.rows)])?;
    }
    file.section(
        "parents",
        nodes().map(|node| [graph.tree.parent(node).map_or(NO_PARENT, |parent| numbers[parent as usize])]),
    )?;
    file.section("tight", graph.dense.iter().map(|node| [numbers[node as usize]]))?;

    // Each node's first key, then the keys of copies.
    let copies = || {
        nodes().filter(|&node| keys.is_shared(node)).flat_map(|node| keys.of(node).skip(1).map(move |key| (key, node)))
    };
    let all = || nodes().filter_map(|node| keys.of(node).next()).chain(copies().map(|(key, _)| key));
    file.section("copies", copies().map(|(_, node)| [numbers[node as usize]]))?;
    file.section("keys", all().map(|key| [key.as_int().unwrap_or_else(|| key.as_text().map_or(0, str::len) as u64)]))?;
    file.section("key_text", all().filter_map(Key::as_text).map(str::as_bytes))?;

    if let Some(codes) = &state.codes {
        file.section("mean", [&codes.codec.mean])?;
        file.section("projection", codes.codec.panels.iter().map(|panel| &panel.lines))?;
        file.section("projection_steps", codes.codec.panels.iter().map(|panel| panel.steps))?;
        file.section("codes", nodes().map(|node| codes.rows.row(node)))?;
    }
    file.section("tuning_queries", [&state.tuning])?;

    file.finish(Description {
        settings: state.settings.clone(),
        m: graph.m(),
        nodes: state.nodes(),
        narrow: state.vectors.format.narrow,
        root: graph.root.map(|root| numbers[root as usize]),
        outliers: renumber(&graph.outliers),
        upper_layers: graph.upper.len(),
        codes: state.codes.as_ref().map(|codes| codes.codec.shape),
        calibration: state.calibration.clone(),
        history: state.history,
        metadata: state.metadata.clone(),
    })
}

/// A checksum for each block of a stream, by which a mapped file is verified as it is read.
#[derive(Default)]
struct BlockChecksums {
    done: Vec<u32>,
    current: Hasher,
    filled: usize,
}

impl BlockChecksums {
    fn update(&mut self, mut bytes: &[u8]) {
        while let Some((last, rest)) = bytes.split_at_checked(BLOCK - self.filled) {
            self.current.update(last);
            self.done.push(std::mem::take(&mut self.current).finalize());
            bytes = rest;
            self.filled = 0;
        }
        self.current.update(bytes);
        self.filled += bytes.len();
    }

    fn finish(mut self) -> Vec<u32> {
        self.done.extend((self.filled > 0).then(|| self.current.finalize()));
        self.done
    }
}
