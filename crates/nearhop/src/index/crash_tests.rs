//! A power cut, and a failure, at every write, sync and rename of seeded histories.
//!
//! In these tests the log and the rows in memory have small limits, so that checkpoints and spills are frequent.
//! `NEARHOP_HISTORIES` sets how many histories are tried.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::add::Add;
use super::backing::Open;
use super::handle::Index;
use crate::attributes::{AttributeTable, Attributes, Value};
use crate::base::{Error, Key, Metric, Result, Settings};
use crate::disk::simulation::{Folder, failing_at, watched};

const DIM: usize = 24;
const CALLS: usize = 24;
const NAME: &str = "index";

#[derive(Clone, Default, PartialEq)]
struct Model {
    rows: BTreeMap<Key, (Vec<f32>, Attributes)>,
    metadata: BTreeMap<String, String>,
}

impl Model {
    fn of(index: &Index) -> Self {
        index.check().unwrap();
        let keys = index.keys();
        let vectors = index.get(&keys).unwrap();
        let rows = vectors.chunks(DIM).map(<[f32]>::to_vec).zip(index.attributes(&keys, None).unwrap());
        Self { rows: keys.into_iter().zip(rows).collect(), metadata: index.metadata() }
    }
}

enum Call {
    Add(Vec<Key>, Vec<f32>, AttributeTable),
    Remove(Vec<Key>),
    Update(Vec<Key>, AttributeTable),
    Metadata(BTreeMap<String, String>),
    Tune(Vec<f32>),
    Checkpoint,
    /// Of a loaded copy, over the open index.
    Save,
    Transaction(Vec<Call>),
}

impl Call {
    /// Makes the same change to the `model`.
    fn random(model: &mut Model, random: &mut Pcg64, is_nested: bool) -> Self {
        let count = [1, 1, 3, 10, 40, 700][random.random_range(0..6)];
        let held: Vec<Key> =
            model.rows.keys().filter(|_| random.random_range(0..model.rows.len()) < count).cloned().collect();
        let mut table = AttributeTable::default();
        let mut attribute = |name: &str, random: &mut Pcg64| {
            let value = Value::from("x".repeat(random.random_range(0..130)));
            table.push([(name, &value)]).unwrap();
            (name.to_owned(), value)
        };
        match random.random_range(0..if is_nested { 8 } else { 13 }) {
            0..4 => {
                // Whole numbers are kept as bytes, until a fraction comes.
                let step = if random.random_bool(0.2) { 0.5 } else { 1.0 };
                let keys: Vec<Key> = (0..count).map(|_| Key::Int(random.random_range(0..1500))).collect();
                let mut vectors = Vec::new();
                for key in &keys {
                    let values = if random.random_bool(0.1) { 1 } else { 100 };
                    let vector: Vec<f32> = (0..DIM).map(|_| random.random_range(0..values) as f32 * step).collect();
                    vectors.extend(&vector);
                    model.rows.insert(key.clone(), (vector, [attribute("text", random)].into()));
                }
                Self::Add(keys, vectors, table)
            }
            4 | 5 => {
                model.rows.retain(|key, _| held.binary_search(key).is_err());
                Self::Remove(held)
            }
            6 => {
                held.iter().for_each(|key| model.rows.get_mut(key).unwrap().1.extend([attribute("note", random)]));
                Self::Update(held, table)
            }
            7 => {
                model.metadata.insert("version".into(), random.random::<u32>().to_string());
                Self::Metadata(model.metadata.clone())
            }
            8 => Self::Checkpoint,
            9 if random.random() => Self::Save,
            9 => Self::Tune((0..3 * DIM).map(|_| random.random()).collect()),
            _ => Self::Transaction((0..3).map(|_| Self::random(model, random, true)).collect()),
        }
    }

    fn make(&self, index: &Index) -> Result<()> {
        match self {
            Self::Add(keys, vectors, table) => {
                index.add_with(vectors, Add { keys: Some(keys), attributes: Some(table), ..Add::default() }).map(drop)
            }
            Self::Remove(keys) => index.remove(keys).map(drop),
            Self::Update(keys, table) => index.update(keys, table),
            Self::Metadata(metadata) => index.set_metadata(metadata.clone()),
            Self::Tune(queries) => index.tune(queries, 3),
            Self::Checkpoint => index.checkpoint(),
            Self::Save => Index::load(index.path().unwrap())?.save(index.path().unwrap()),
            Self::Transaction(calls) => index.transaction(|| calls.iter().try_for_each(|call| call.make(index))),
        }
    }
}

fn open(folder: &Path, mmap: bool) -> Index {
    let settings = Some(Settings::new(DIM, Metric::L2));
    Index::open_with(folder.join(NAME), Open { settings, mmap, ..Open::default() }).unwrap()
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("NEARHOP_HISTORIES").map_or(4, |count| count.parse().unwrap())
}

/// What survives is one of the `allowed`, and takes further commits.
fn survives(folder: &mut Folder, allowed: &[Model], random: &mut Pcg64) {
    for chance in [0.0, 0.5, 0.9, 1.0] {
        let copy = folder.after_power_cut(chance, random);
        let index = open(copy.path(), random.random());
        let mut model = Model::of(&index);
        assert!(allowed.contains(&model));
        model.metadata.insert("recovered".into(), String::new());
        index.set_metadata(model.metadata.clone()).unwrap();
        assert!(Model::of(&open(copy.path(), false)) == model);
    }
}

#[test]
fn a_power_cut_at_any_step_keeps_every_acknowledged_call_and_no_part_of_another() {
    for seed in seeds() {
        let mut random = Pcg64::seed_from_u64(seed);
        let place = tempfile::tempdir().unwrap();
        let folder = Rc::new(RefCell::new(Folder::new(place.path())));
        let cut = |allowed: [Model; 2], random: &mut Pcg64| {
            let mut random = Pcg64::from_rng(random);
            move |folder: &mut Folder| survives(folder, &allowed, &mut random)
        };
        let mut model = Model::default();
        let writers = watched(&folder, cut(Default::default(), &mut random), || {
            [false, true].map(|mmap| open(place.path(), mmap))
        });
        for _ in 0..CALLS {
            let before = model.clone();
            let call = Call::random(&mut model, &mut random, false);
            let writer = &writers[random.random_range(0..2)];
            watched(&folder, cut([before, model.clone()], &mut random), || call.make(writer).unwrap());
            survives(&mut folder.borrow_mut(), std::slice::from_ref(&model), &mut random);
        }
        watched(&folder, cut([model.clone(), model], &mut random), || writers[0].close().unwrap());
    }
}

#[test]
fn a_failure_at_any_step_leaves_disk_and_memory_as_they_were() {
    let mut failures = 0;
    for seed in seeds() {
        let mut random = Pcg64::seed_from_u64(seed);
        let place = tempfile::tempdir().unwrap();
        let [writer, reader] = [seed % 2 == 0, seed % 4 < 2].map(|mmap| open(place.path(), mmap));
        let mut model = Model::default();
        for _ in 0..2 * CALLS {
            let before = model.clone();
            let call = Call::random(&mut model, &mut random, false);
            for step in 0.. {
                let (outcome, has_failed) = failing_at(step, || call.make(&writer));
                assert!(outcome.as_ref().err().is_none_or(|error| has_failed && matches!(error, Error::Io(_))));
                let expected = if outcome.is_ok() { &model } else { &before };
                for index in [&writer, &reader, &open(place.path(), false)] {
                    assert!(Model::of(index) == *expected, "seed {seed}, step {step}");
                }
                if outcome.is_ok() {
                    break;
                }
                failures += 1;
            }
        }
        drop(writer);
        assert!(std::fs::read_dir(&place).unwrap().count() <= 2, "only the file and its log are left");
    }
    assert!(failures > 100);
}
