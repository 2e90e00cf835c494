use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use nearhop::{
    Add, AttributeTable, Condition, Effort, Error, Filter, Index, Key, Metric, Open, Search, Settings, Storage, Value,
};

use crate::common::*;

const DIM: usize = 16;

fn table(name: &str, values: impl IntoIterator<Item = usize>) -> AttributeTable {
    let mut table = AttributeTable::default();
    values.into_iter().for_each(|value| table.push([(name, Value::from(value as u64))]).unwrap());
    table
}

fn add(index: &Index, keys: Option<&[Key]>, rows: &[Vec<f32>], table: &AttributeTable) -> nearhop::Result<Vec<Key>> {
    index.add_with(&rows.concat(), Add { keys, attributes: Some(table), ..Add::default() })
}

/// One random call, and what it returns.
fn change(index: &Index, seed: u64) -> String {
    let mut random = Random::new(seed);
    let count = 1 + random.below(30);
    let keys: Vec<Key> = (0..count).map(|_| Key::Int(random.below(700) as u64)).collect();
    let held: Vec<Key> = keys.iter().filter(|key| index.contains(key)).cloned().collect();
    let mut values = |name, count| table(name, (0..count).map(|_| random.below(40)).collect::<Vec<_>>());
    match seed % 6 {
        0 | 1 => format!(
            "{:?}",
            add(index, Some(&keys), &Random::new(seed / 12).gaussian(count, DIM), &values("doc", count))
        ),
        2 => format!("{:?}", index.remove(&keys)),
        3 => format!("{:?}", index.remove_where(Filter::Where(&Condition::eq("doc", count as u64)))),
        4 => format!("{:?}", index.update(&held, &values("rank", held.len()))),
        _ => format!("{:?}", index.update(&keys, &values("doc", count))),
    }
}

/// The answer of every read that a transaction allows.
fn reads(index: &Index) -> String {
    let keys = index.keys();
    let queries = Random::new(0).gaussian(2, DIM).concat();
    let [low, ranked] = [Condition::lt("doc", 20), Condition::gt("rank", 5)];
    let each = [Filter::Where(&low), Filter::Where(&ranked)];
    let mut answers =
        format!("{:?}", (index.len(), &keys, index.get(&keys), index.attributes(&keys, None), index.metadata()));
    for filter in each {
        answers += &format!("{:?}", (index.count_where(filter), index.keys_where(filter)));
    }
    for filter in [None, Some(each[0]), Some(Filter::Each(&each))] {
        for group_by in [None, Some("doc")] {
            let options = Search { effort: Effort::Exact, filter, group_by, ..Search::default() };
            let found = [
                index.search_with(&queries, 7, &options),
                index.search_radius(&queries, 4.0, &options),
                index.similar(&keys[..2], 3, &options),
            ];
            answers += &format!("{:?}", found.map(|found| found.map(|found| (found.keys, found.distances))));
        }
    }
    answers
}

#[test]
fn a_transaction_reads_and_ends_as_the_same_calls_do_without_one() {
    let rows = Random::new(1).gaussian(600, DIM);
    let [plain, index] = [(); 2].map(|()| Index::new(DIM, Metric::L2).unwrap());
    for index in [&plain, &index] {
        add(index, None, &rows, &table("doc", (0..600).map(|row| row % 40))).unwrap();
    }
    for first in (0..120).step_by(12) {
        let before = reads(&index);
        let calls = || {
            for seed in first..first + 12 {
                assert_eq!(change(&index, seed), change(&plain, seed));
                assert!(reads(&index) == reads(&plain), "seed {seed}");
            }
            assert!(thread::scope(|scope| scope.spawn(|| reads(&index)).join().unwrap()) == before);
            nearhop::Result::Ok(())
        };
        index.transaction(calls).unwrap();
        index.check().unwrap();
        assert!(reads(&index) == reads(&plain));
    }
}

#[test]
fn an_error_or_a_panic_rolls_it_back() {
    let index = build(Metric::L2, &Random::new(2).gaussian(50, DIM));
    let before = index.to_bytes().unwrap();
    let remove = || index.remove(&keys(0..10));
    assert!(index.transaction(|| remove().and(index.get(&keys(0..1)))).is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| index.transaction(|| remove().map(|_| panic!())))).is_err());
    let ignoring_a_failed_part = || {
        let _ = index.transaction(|| remove().and(index.get(&keys(0..1))));
        nearhop::Result::Ok(())
    };
    assert!(index.transaction(ignoring_a_failed_part).unwrap_err().to_string().contains("none of it was committed"));
    assert!(
        index.transaction(|| remove().and(index.to_bytes())).unwrap_err().to_string().contains("inside a transaction")
    );
    assert!(index.to_bytes().unwrap() == before);
    assert_eq!(index.transaction(|| index.transaction(remove)).unwrap(), 10);
    assert_eq!(index.len(), 40);
}

#[test]
fn other_threads_and_handles_see_all_of_a_document_or_its_last_version() {
    const CHUNKS: usize = 300;
    let folder = tempfile::tempdir().unwrap();
    let options = Open { settings: Some(Settings::new(DIM, Metric::L2)), ..Open::default() };
    let [writer, follower] = [(); 2].map(|()| Index::open_with(folder.path().join("index"), options.clone()).unwrap());
    let mut random = Random::new(3);
    add(&writer, None, &random.gaussian(CHUNKS, DIM), &table("version", [0; CHUNKS])).unwrap();
    let any = Condition::exists("version");
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for index in [&writer, &follower] {
            scope.spawn(|| {
                while !is_done.load(SeqCst) {
                    let found = index.search(&[0.0; DIM], 50).unwrap().keys;
                    let version = |key: &Key| key.as_int().unwrap() as usize / CHUNKS;
                    assert!(found.len() == 50 && found.iter().all(|key| version(key) == version(&found[0])));
                    assert_eq!(index.count_where(Filter::Where(&any)).unwrap(), CHUNKS);
                    index.check().unwrap();
                }
            });
        }
        let replaced = (1..20).try_for_each(|version| {
            writer.transaction(|| {
                writer.remove_where(Filter::Where(&any))?;
                add(&writer, None, &random.gaussian(CHUNKS, DIM), &table("version", [version; CHUNKS])).map(drop)
            })
        });
        is_done.store(true, SeqCst);
        replaced.unwrap();
    });
}

#[test]
fn an_index_that_transactions_filled_and_replaced_meets_its_target() {
    let (rows, queries) = Random::new(4).embeddings(16_000, 200, 48);
    let index = Index::new(48, Metric::L2).unwrap();
    for rows in rows.chunks(8000) {
        let replace = || index.add_with(&rows.concat(), Add { keys: Some(&keys(0..8000)), ..Add::default() });
        index.transaction(replace).unwrap();
        index.check().unwrap();
        let measured = index.evaluate(Some(&queries.concat()), 10, Effort::Ef(60)).unwrap();
        assert!(measured.recall > 0.97 && index.stats().codes.is_some() && index.stats().nodes == 8000);
    }
    index.transaction(|| index.remove(&index.keys())).unwrap();
    assert_eq!(index.stats().memory.vectors, 0);
}

#[test]
fn an_update_does_not_round_a_vector_again() {
    let index = Index::with_settings(Settings { storage: Storage::I8, ..Settings::new(DIM, Metric::L2) }).unwrap();
    let keys = index.add(&Random::new(5).gaussian(100, DIM).concat()).unwrap();
    let stored = index.get(&keys).unwrap();
    index.transaction::<_, Error>(|| index.update(&keys, &table("rank", 0..100))).unwrap();
    assert_eq!(
        (index.get(&keys).unwrap(), index.count_where(Filter::Where(&Condition::lt("rank", 7))).unwrap()),
        (stored, 7)
    );
}
