//! Writing an index's sections. Nothing of a removed vector is written.

use std::io::{self, Write};

use super::attributes::write_attributes;
use super::container::SectionWriter;
use super::format::{Description, SavedShape};
use crate::base::Key;
use crate::graph::Numbering;
use crate::memory::Line;
use crate::state::{Contents, State};

/// The state must have no removed node left in its graph. A checkpoint has the id of its last `commit`, and a
/// `numbering` that keeps the free slots.
pub fn write_index(state: &State, numbering: &Numbering, commit: Option<u64>, out: impl Write) -> io::Result<()> {
    let contents: &Contents = state;
    let Contents { graph, keys, vectors, .. } = contents;
    let free = if numbering.old.len() > state.nodes() { state.sweep().free() } else { &[] };
    let version = if contents.attributes.schema().is_empty() && !contents.history.key_rules.signed { 1 } else { 2 };
    let mut file = SectionWriter::new(out, if free.is_empty() { version } else { 3 })?;
    let nodes = || numbering.old.iter().copied();
    let is_live = |node| keys.live().contains(node);

    let no_vector = vec![0; vectors.row_bytes()];
    let vector = |node| if is_live(node) { vectors.row(node) } else { &no_vector };
    file.mappable_section("vectors", "vector_checksums", nodes().map(vector))?;
    // New checksums would vouch for a damaged row.
    vectors.intact().map_err(io::Error::other)?;
    if !free.is_empty() {
        file.section("free", [free])?;
    }
    file.section("links", nodes().map(|node| numbering.of_all(graph.row(node, 0))))?;
    for layer in &graph.upper {
        file.section("layer_nodes", layer.nodes.iter().map(|&node| [numbering.of(node)]))?;
        file.section("layer_links", layer.rows.chunks(graph.m()).map(|row| numbering.of_all(row)))?;
    }
    file.section("parents", numbering.parents(&graph.tree).map(|parent| [parent]))?;
    file.section("tight", graph.dense.iter().map(|node| [numbering.of(node)]))?;

    let number = |key: Key| key.bits().unwrap_or_else(|| key.as_text().map_or(0, str::len) as u64);
    let copies = keys.addresses().skip(state.nodes());
    file.section("copies", copies.map(|address| [numbering.of(keys.node_at(address))]))?;
    file.section("keys", keys.addresses().map(|address| [number(keys.key_at(address))]))?;
    file.section("key_text", keys.addresses().filter_map(|address| keys.text_at(address)).map(str::as_bytes))?;

    if let Some(codes) = &contents.codes {
        file.section("mean", [&codes.codec.mean])?;
        file.section("projection", codes.codec.panels.iter().map(|panel| &panel.lines))?;
        file.section("projection_steps", codes.codec.panels.iter().map(|panel| panel.steps))?;
        let no_code = vec![Line::ZERO; codes.rows.width()];
        file.section("codes", nodes().map(|node| if is_live(node) { codes.rows.row(node) } else { &no_code }))?;
    }
    file.section("tuning_queries", [&contents.tuning])?;
    write_attributes(&mut file, &contents.attributes, keys)?;
    contents.attributes.intact().map_err(io::Error::other)?;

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
        commit,
    })
}
