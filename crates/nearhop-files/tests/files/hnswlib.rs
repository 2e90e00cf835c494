use std::collections::HashSet;
use std::fs;

use nearhop::{Add, Index, Key, Metric, Settings};
use nearhop_files::hnswlib::{self, Export};
use nearhop_files::{Options, Reader};

use crate::{assert_refused, random_values, survives_damage};

const DIM: usize = 8;
const M: usize = 4;

fn index(metric: Metric, values: &[f32], keys: Option<&[Key]>) -> Index {
    let index = Index::with_settings(Settings { m: Some(M), ..Settings::new(DIM, metric) }).unwrap();
    index.add_with(values, Add { keys, ..Add::default() }).unwrap();
    index
}

fn exported(index: &Index) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.bin");
    let export = Export::new(index).unwrap();
    export.save(&path).unwrap();
    let bytes = fs::read(path).unwrap();
    assert_eq!(bytes.len() as u64, export.file_size());
    bytes
}

#[test]
fn deleted_items_are_kept_by_read_and_left_out_by_the_reader() {
    let index = index(Metric::L2, &random_values(300 * DIM), None);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.bin");
    let mut export = Export::new(&index).unwrap();
    export.capacity = 1000;
    export.deleted = HashSet::from([7]);
    export.save(&path).unwrap();

    let saved = hnswlib::read(&path).unwrap();
    assert_eq!((saved.dim, saved.capacity, saved.m, saved.ef_construction), (DIM, 1000, M, 200));
    let keys: Vec<_> = saved.labels.iter().map(|&label| Key::Int(label)).collect();
    assert_eq!((keys.len(), saved.vectors), (300, index.get(&keys).unwrap()));
    assert!(saved.labels.iter().zip(saved.deleted).all(|(&label, deleted)| deleted == (label == 7)));

    let mut reader = Reader::open(&path, &Options::default()).unwrap();
    assert!(reader.metric(None).unwrap_err().to_string().contains("--metric"));
    let live = reader.take(usize::MAX).unwrap();
    let keys = live.keys.unwrap();
    assert_eq!((keys.len(), keys.contains(&Key::Int(7))), (299, false));
    assert_eq!(live.values, index.get(&keys).unwrap());
}

#[test]
fn every_copy_gets_a_slot_that_links_reach() {
    let rows = 3 * 400;
    let bytes = exported(&index(Metric::L2, &random_values(400 * DIM).repeat(3), None));
    let word = |offset: usize| u32::from_le_bytes(*bytes[offset..].first_chunk().unwrap()) as usize;
    let slots = word(16);
    let record = word(24);
    let entry = word(52);
    let mut reached = HashSet::from([entry]);
    let mut open = vec![entry];
    while let Some(slot) = open.pop() {
        let list = 96 + slot * record;
        assert!((1..=2 * M).contains(&word(list)));
        open.extend((1..=word(list)).map(|i| word(list + 4 * i)).filter(|&link| reached.insert(link)));
    }
    assert_eq!((slots, reached.len()), (rows, rows));
}

#[test]
fn text_keys_go_to_a_side_table_and_cosine_vectors_get_unit_length() {
    let keys = ["=a", "b\n", "7"].map(Key::from);
    let index = index(Metric::Cosine, &random_values(3 * DIM), Some(&keys));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.bin");
    Export::new(&index).unwrap().save(&path).unwrap();

    let table: Vec<String> = serde_json::from_slice(&fs::read(folder.path().join("a.bin.keys.json")).unwrap()).unwrap();
    let saved = hnswlib::read(&path).unwrap();
    assert_eq!(saved.labels.len(), 3);
    for (&label, unit) in saved.labels.iter().zip(saved.vectors.chunks(DIM)) {
        let original = index.get(&[table[label as usize].as_str().into()]).unwrap();
        let length = original.iter().map(|x| x * x).sum::<f32>().sqrt();
        assert!(unit.iter().zip(original).all(|(unit, x)| (unit * length - x).abs() < 1e-6));
    }
}

#[test]
fn an_empty_index_is_exported() {
    assert_refused("a.bin", exported(&Index::new(DIM, Metric::L2).unwrap()), "no vectors");
}

#[test]
fn damage_is_refused_and_never_panics() {
    let bytes = exported(&index(Metric::L2, &random_values(3 * DIM), None));
    assert_refused("a.bin", &bytes[..bytes.len() - 1], "cut short or damaged");
    assert_refused("a.bin", [&bytes[..], &[0]].concat(), "cut short or damaged");
    survives_damage("a.bin", &bytes);
}
