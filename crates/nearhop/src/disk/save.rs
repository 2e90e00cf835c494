//! Writing an index's sections. Live nodes are numbered afresh, so nothing of a removed vector is written.

use std::io::{self, Write};

use super::attributes::write_attributes;
use super::container::SectionWriter;
use super::format::{Description, SavedShape};
use crate::base::Key;
use crate::graph::Numbering;
use crate::state::Contents;

/// The contents must have no removed node left in their graph.
pub fn write_index(contents: &Contents, numbering: &Numbering, out: impl Write) -> io::Result<()> {
    let Contents { graph, keys, .. } = contents;
    let mut file = SectionWriter::new(out, if contents.attributes.schema().is_empty() { 1 } else { 2 })?;
    let nodes = || numbering.old.iter().copied();

    file.mappable_section("vectors", "vector_checksums", nodes().map(|node| contents.vectors.row(node)))?;
    file.section("links", nodes().map(|node| numbering.of_all(graph.row(node, 0))))?;
    for layer in &graph.upper {
        file.section("layer_nodes", layer.nodes.iter().map(|&node| [numbering.of(node)]))?;
        file.section("layer_links", layer.rows.chunks(graph.m()).map(|row| numbering.of_all(row)))?;
    }
    file.section("parents", numbering.parents(&graph.tree).map(|parent| [parent]))?;
    file.section("tight", graph.dense.iter().map(|node| [numbering.of(node)]))?;

    let all = || keys.addresses().map(|address| keys.key_at(address));
    let copies = keys.addresses().skip(numbering.old.len());
    file.section("copies", copies.map(|address| [numbering.of(keys.node_at(address))]))?;
    file.section("keys", all().map(|key| [key.as_int().unwrap_or_else(|| key.as_text().map_or(0, str::len) as u64)]))?;
    file.section("key_text", all().filter_map(Key::as_text).map(str::as_bytes))?;

    if let Some(codes) = &contents.codes {
        file.section("mean", [&codes.codec.mean])?;
        file.section("projection", codes.codec.panels.iter().map(|panel| &panel.lines))?;
        file.section("projection_steps", codes.codec.panels.iter().map(|panel| panel.steps))?;
        file.section("codes", nodes().map(|node| codes.rows.row(node)))?;
    }
    file.section("tuning_queries", [&contents.tuning])?;
    write_attributes(&mut file, &contents.attributes, keys)?;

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
