//! Reading an index's sections. Checksums catch accidents; the checks here keep even a forged file from causing a panic.

use std::fs::File;
use std::io::{Read, Seek};

use super::container::SectionReader;
use super::description::Description;
use crate::base::{Error, Key, MAX_DIM, MAX_M, MAX_VECTORS, Result, Settings, verify};
use crate::codes::{Codec, Codes, Shape};
use crate::graph::{Graph, Layer, MAX_LEVEL, Tree};
use crate::memory::{BLOCK, Line, Mapped};
use crate::simd::{PANEL, Panel};
use crate::state::State;
use crate::store::{Format, Keys, Vectors};

/// With `map`, the vectors are left in that file.
pub fn read_index(source: impl Read + Seek, map: Option<&File>) -> Result<State> {
    let (mut file, description) = SectionReader::open::<Description>(source)?;
    let Description { settings, m, nodes, narrow, root, outliers, upper_layers, codes, calibration, history, metadata } =
        description;
    settings.validate().map_err(Error::corrupt)?;
    let counts = [history.added, history.removed, history.fitted_at, history.misfits, calibration.nodes as u64];
    let sane = counts.iter().all(|&count| count < 1 << 56) && calibration.tuned_k != Some(0);
    verify!(
        sane && (2..=MAX_M).contains(&m) && nodes <= MAX_VECTORS && upper_layers <= MAX_LEVEL,
        "a count is out of range"
    );

    let vectors = Vectors::new(Format::new(&settings, narrow));
    let mut state = State { vectors, calibration, history, metadata, ..State::new(settings) };
    read_vectors(&mut file, &mut state.vectors, nodes, map)?;
    state.graph = Graph { root, outliers, ..read_graph(&mut file, m, nodes, upper_layers)? };
    state.graph.verify_bounds()?;
    state.keys = read_keys(&mut file, nodes, history.key_rules.text == Some(true))?;
    state.codes = codes.map(|shape| read_codes(&mut file, &state.settings, shape, nodes)).transpose()?;
    state.tuning = file.list("tuning_queries", None)?;
    state.settings.metric.check_rows(&state.tuning, state.settings.dim).map_err(Error::corrupt)?;
    verify!(root.is_some() == (nodes > 0), "it has no entry point");
    file.finish().map(|()| state)
}

fn read_vectors(
    file: &mut SectionReader<impl Read + Seek>,
    vectors: &mut Vectors,
    nodes: usize,
    map: Option<&File>,
) -> Result<()> {
    let width = vectors.rows.width();
    let mapped = match map.filter(|_| nodes > 0) {
        Some(map) => Some((map, file.next("vectors", width, Some(nodes))?)),
        None => file.table("vectors", width, nodes).map(|rows| vectors.rows = rows).map(|()| None)?,
    };
    let checksums = file.list("vector_checksums", Some((nodes * width).div_ceil(BLOCK)))?;
    vectors.mapped =
        mapped.map(|(map, section)| Mapped::new(map, section.offset, nodes * width, checksums)).transpose()?;
    Ok(())
}

fn read_graph(
    file: &mut SectionReader<impl Read + Seek>,
    m: usize,
    nodes: usize,
    upper_layers: usize,
) -> Result<Graph> {
    let mut graph = Graph { base: file.table("links", 2 * m, nodes)?, ..Graph::new(m) };
    for _ in 0..upper_layers {
        let members = file.list("layer_nodes", None)?;
        let rows = file.list("layer_links", Some(members.len() * m))?;
        graph.upper.push(Layer::from_rows(m, members, rows));
    }
    graph.tree = Tree::from_parents(file.list("parents", Some(nodes))?);
    let dense: Vec<u32> = file.list("tight", None)?;
    verify!(dense.iter().all(|&node| (node as usize) < nodes), "a mark is on no node");
    graph.dense = dense.into_iter().collect();
    Ok(graph)
}

fn read_keys(file: &mut SectionReader<impl Read + Seek>, nodes: usize, text: bool) -> Result<Keys> {
    let copies: Vec<u32> = file.list("copies", None)?;
    let numbers: Vec<u64> = file.list("keys", Some(nodes + copies.len()))?;
    let bytes: Vec<u8> = file.list("key_text", None)?;
    let mut rest = str::from_utf8(&bytes).map_err(|_| Error::corrupt("a key is not UTF-8"))?;
    let mut keys = Keys::default();
    keys.install(keys.grown_table(nodes));
    for (number, node) in numbers.into_iter().zip((0..nodes as u32).chain(copies)) {
        let key = if text {
            let split = usize::try_from(number).ok().and_then(|len| rest.split_at_checked(len));
            let key;
            (key, rest) = split.ok_or_else(|| Error::corrupt("a key has the wrong length"))?;
            Key::from(key)
        } else {
            Key::Int(number)
        };
        verify!((node as usize) < nodes && keys.insert(key, node).is_none(), "a key is repeated or belongs to no node");
    }
    Ok(keys)
}

fn read_codes(
    file: &mut SectionReader<impl Read + Seek>,
    settings: &Settings,
    shape: Shape,
    nodes: usize,
) -> Result<Codes> {
    verify!((1..=MAX_DIM / 64).contains(&shape.lines), "its codes have an impossible size");
    let mean = file.list("mean", Some(settings.dim))?;
    let depth = settings.dim.next_multiple_of(4);
    let lines: Vec<Line> = file.list("projection", Some(2 * shape.lines * depth))?;
    let steps: Vec<[f32; PANEL]> = file.list("projection_steps", Some(2 * shape.lines))?;
    verify!(bytemuck::cast_slice::<_, u8>(&lines).iter().all(|&byte| byte < 128), "its projection is out of range");
    let panels =
        lines.chunks_exact(depth).zip(steps).map(|(lines, steps)| Panel { lines: lines.to_vec(), steps }).collect();
    Ok(Codes {
        codec: Codec::new(settings.metric, shape, mean, panels),
        rows: file.table("codes", shape.lines, nodes)?,
    })
}
