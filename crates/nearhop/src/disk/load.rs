//! Reading an index's sections. Checksums catch accidents; the checks here keep even a forged file from causing a panic.

use std::fs::File;
use std::io::{Read, Seek};

use super::attributes::read_attributes;
use super::container::SectionReader;
use super::format::{Description, SavedShape};
use crate::base::{
    Error, Key, MAX_DIM, MAX_M, MAX_VECTORS, Result, Settings, require_memory, require_text_key, table_bytes, verify,
};
use crate::codes::{Codec, Codes, Shape};
use crate::graph::{Graph, Layer, MAX_LEVEL, Tree};
use crate::memory::{BLOCK, Line, Mapped, NodeSet};
use crate::simd::{PANEL, Panel};
use crate::state::{Calibration, Contents, History, State};
use crate::store::{Format, KeyRules, Keys, Vectors};

/// Counts below this can be added up without overflow.
const MOST_COUNT: u64 = 1 << 56;

/// Reads a file that has no log.
pub fn read_alone(source: impl Read + Seek) -> Result<State> {
    let (file, description) = SectionReader::open(source)?;
    verify!(!file.is_marked, "its latest changes are in a log, which these bytes lack");
    read_index(file, description, None)
}

/// With `map`, the vectors and the long attributes are left in that file.
pub fn read_index(
    mut file: SectionReader<impl Read + Seek>,
    description: Description,
    map: Option<&File>,
) -> Result<State> {
    let Description {
        settings,
        m,
        nodes,
        narrow,
        root,
        outliers,
        upper_layers,
        codes,
        calibration,
        history,
        metadata,
        ..
    } = description;
    settings.validate().map_err(Error::corrupt)?;
    let history = History::from(history);
    let calibration = Calibration::from(calibration);
    check_counts(&[history.added, history.removed, history.fit.added, history.fit.misfits])?;
    check_calibration(&calibration)?;
    verify!((2..=MAX_M).contains(&m) && nodes <= MAX_VECTORS && upper_layers <= MAX_LEVEL, "a count is out of range");
    verify!(root.is_some() == (nodes > 0), "it has no entry point");

    let vectors = read_vectors(&mut file, Format::new(&settings, narrow), nodes, map)?;
    let graph = Graph { root, outliers, ..read_graph(&mut file, m, nodes, upper_layers)? };
    graph.verify_bounds()?;
    let free = if file.has("free") { file.list("free", None)? } else { Vec::new() };
    let keys = read_keys(&mut file, nodes, &free, history.key_rules)?;
    let codes = codes.map(|SavedShape(shape)| read_codes(&mut file, &settings, shape, nodes)).transpose()?;
    let tuning = file.list("tuning_queries", None)?;
    settings.metric.check_rows(&tuning, settings.dim).map_err(Error::corrupt)?;
    let attributes = read_attributes(&mut file, &keys, map)?;
    file.finish()?;
    let contents =
        Contents { settings, graph, vectors, codes, keys, attributes, calibration, tuning, history, metadata };
    Ok(State::with_free_slots(contents, free))
}

pub fn check_counts(counts: &[u64]) -> Result<()> {
    verify!(counts.iter().all(|&count| count < MOST_COUNT), "a count is out of range");
    Ok(())
}

pub fn check_calibration(calibration: &Calibration) -> Result<()> {
    verify!(calibration.tuned_k != Some(0), "a count is out of range");
    check_counts(&[calibration.nodes as u64])
}

pub fn read_vectors(
    file: &mut SectionReader<impl Read + Seek>,
    format: Format,
    nodes: usize,
    map: Option<&File>,
) -> Result<Vectors> {
    let width = format.row_bytes();
    let checksums = file.list("vector_checksums", Some((nodes * width).div_ceil(BLOCK)))?;
    let Some(map) = map.filter(|_| nodes > 0) else {
        return Ok(Vectors::in_memory(format, file.table("vectors", width, nodes)?));
    };
    let section = file.take("vectors", width, Some(nodes))?;
    Ok(Vectors::in_file(format, Mapped::new(map, section.offset, nodes * width, checksums)?.into()))
}

fn read_graph(
    file: &mut SectionReader<impl Read + Seek>,
    m: usize,
    nodes: usize,
    upper_layers: usize,
) -> Result<Graph> {
    let mut graph = Graph { base: file.table("links", 2 * m, nodes)?, ..Graph::new(m) };
    for _ in 0..upper_layers {
        let members: Vec<u32> = file.list("layer_nodes", None)?;
        let rows = file.list("layer_links", Some(members.len() * m))?;
        require_memory(table_bytes::<(u32, u32)>(members.len()))?;
        graph.upper.push(Layer::from_rows(m, members, rows));
    }
    require_memory(nodes * Tree::NODE_BYTES)?;
    graph.tree = Tree::from_parents(file.list("parents", Some(nodes))?);
    let dense: Vec<u32> = file.list("tight", None)?;
    verify!(dense.iter().all(|&node| (node as usize) < nodes), "a mark is on no node");
    graph.dense = dense.into_iter().collect();
    Ok(graph)
}

fn read_keys(file: &mut SectionReader<impl Read + Seek>, nodes: usize, free: &[u32], rules: KeyRules) -> Result<Keys> {
    verify!(free.iter().all(|&slot| (slot as usize) < nodes), "a free slot is no node");
    let is_free: NodeSet = free.iter().copied().collect();
    let copies: Vec<u32> = file.list("copies", None)?;
    verify!(is_free.len() == free.len() && !copies.iter().any(|&node| is_free.contains(node)), "a free slot is in use");
    let numbers: Vec<u64> = file.list("keys", Some(nodes - free.len() + copies.len()))?;
    let bytes: Vec<u8> = file.list("key_text", None)?;
    let mut rest = str::from_utf8(&bytes).map_err(|_| Error::corrupt("a key is not UTF-8"))?;
    let mut key = |number: u64| {
        if rules.text != Some(true) {
            return Ok(Key::from_bits(number, rules.signed));
        }
        let split = rest.split_at_checked(number as usize);
        let (key, later) = split.ok_or_else(|| Error::corrupt("a key has the wrong length"))?;
        rest = later;
        require_text_key(key.len()).map(|()| Key::from(key))
    };
    let owners = (0..nodes as u32).filter(|&node| !is_free.contains(node)).chain(copies);
    Keys::from_distinct(nodes, numbers.into_iter().zip(owners).map(|(number, node)| Ok((key(number)?, node))))
}

fn read_codes(
    file: &mut SectionReader<impl Read + Seek>,
    settings: &Settings,
    shape: Shape,
    nodes: usize,
) -> Result<Codes> {
    let mean = file.list("mean", None)?;
    let codec = codec(settings, shape, mean, &file.list("projection", None)?, file.list("projection_steps", None)?)?;
    Ok(Codes { codec, rows: file.table("codes", shape.lines, nodes)? })
}

pub fn codec(
    settings: &Settings,
    shape: Shape,
    mean: Vec<f32>,
    lines: &[Line],
    steps: Vec<[f32; PANEL]>,
) -> Result<Codec> {
    verify!((1..=MAX_DIM / 64).contains(&shape.lines), "its codes have an impossible size");
    let depth = settings.dim.next_multiple_of(4);
    let fits = (mean.len(), lines.len(), steps.len()) == (settings.dim, 2 * shape.lines * depth, 2 * shape.lines);
    verify!(fits, "its projection has the wrong size");
    verify!(bytemuck::cast_slice::<_, u8>(lines).iter().all(|&byte| byte < 128), "its projection is out of range");
    require_memory(size_of_val(lines))?;
    let panels =
        lines.chunks_exact(depth).zip(steps).map(|(lines, steps)| Panel { lines: lines.to_vec(), steps }).collect();
    Ok(Codec::new(settings.metric, shape, mean, panels))
}
