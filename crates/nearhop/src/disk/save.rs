//! Writing an index's sections. Live nodes are numbered afresh, so nothing of a removed vector is written.

use std::io::{self, Write};

use crc32fast::Hasher;

use super::container::SectionWriter;
use super::format::{Description, SavedShape};
use crate::base::Key;
use crate::graph::Numbering;
use crate::memory::BLOCK;
use crate::state::Contents;

/// The contents must have no removed node left in their graph.
pub fn write_index(contents: &Contents, numbering: &Numbering, out: impl Write) -> io::Result<()> {
    let Contents { graph, keys, .. } = contents;
    let mut file = SectionWriter::new(out)?;
    let nodes = || numbering.old.iter().copied();

    let mut checksums = BlockChecksums::default();
    file.section("vectors", nodes().map(|node| contents.vectors.row(node)).inspect(|row| checksums.update(row)))?;
    file.section("vector_checksums", [checksums.finish()])?;

    file.section("links", nodes().map(|node| numbering.of_all(graph.row(node, 0))))?;
    for layer in &graph.upper {
        file.section("layer_nodes", layer.nodes.iter().map(|&node| [numbering.of(node)]))?;
        file.section("layer_links", layer.rows.chunks(graph.m()).map(|row| numbering.of_all(row)))?;
    }
    file.section("parents", numbering.parents(&graph.tree).map(|parent| [parent]))?;
    file.section("tight", graph.dense.iter().map(|node| [numbering.of(node)]))?;

    // Each node's first key, then the keys of copies.
    let copies = || {
        nodes().filter(|&node| keys.is_shared(node)).flat_map(|node| keys.of(node).skip(1).map(move |key| (key, node)))
    };
    let all = || nodes().filter_map(|node| keys.of(node).next()).chain(copies().map(|(key, _)| key));
    file.section("copies", copies().map(|(_, node)| [numbering.of(node)]))?;
    file.section("keys", all().map(|key| [key.as_int().unwrap_or_else(|| key.as_text().map_or(0, str::len) as u64)]))?;
    file.section("key_text", all().filter_map(Key::as_text).map(str::as_bytes))?;

    if let Some(codes) = &contents.codes {
        file.section("mean", [&codes.codec.mean])?;
        file.section("projection", codes.codec.panels.iter().map(|panel| &panel.lines))?;
        file.section("projection_steps", codes.codec.panels.iter().map(|panel| panel.steps))?;
        file.section("codes", nodes().map(|node| codes.rows.row(node)))?;
    }
    file.section("tuning_queries", [&contents.tuning])?;

    file.finish(Description {
        settings: contents.settings.clone(),
        m: graph.m(),
        nodes: numbering.old.len(),
        narrow: contents.vectors.format.narrow,
        root: graph.root.map(|root| numbering.of(root)),
        outliers: numbering.of_all(&graph.outliers),
        upper_layers: graph.upper.len(),
        codes: contents.codes.as_ref().map(|codes| SavedShape(codes.codec.shape)),
        calibration: contents.calibration.clone().into(),
        history: contents.history.into(),
        metadata: contents.metadata.clone(),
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
