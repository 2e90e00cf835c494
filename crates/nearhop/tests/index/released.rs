//! Saved indexes must open in every later release. Release 0.1.0 wrote those in `tests/version-1`.

use std::path::{Path, PathBuf};

use nearhop::internal::Searchable;
use nearhop::{Effort, Index, Key, Metric, Partition, Search, ShardedIndex, Storage};

use crate::common::*;

const METRICS: [Metric; 3] = [Metric::L2, Metric::Cosine, Metric::Ip];
const STORAGES: [Storage; 3] = [Storage::F32, Storage::F16, Storage::I8];

fn saved(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1").join(name)
}

fn fixture_row(row: usize) -> Vec<f32> {
    (1..=17).map(|at| ((row + 1) * (at * at * at + 7) % 1103) as f32 / 8.0).collect()
}

/// The rows of the files that are named after their settings.
fn centred_rows(count: usize) -> Vectors {
    (0..count).map(|row| fixture_row(row).iter().map(|value| value / 16.0 - 4.0).collect()).collect()
}

fn names(kind: &str, count: usize) -> Vec<Key> {
    let name = |row| if kind == "text" { Key::from(format!("é{row}")) } else { Key::Int(u64::MAX - row) };
    (0..count as u64).map(name).collect()
}

fn assert_whole(index: &dyn Searchable, metric: Metric, storage: Storage, keys: &[Key]) {
    index.check().unwrap();
    let settings = index.settings();
    assert_eq!((settings.metric, settings.storage, settings.seed, index.len()), (metric, storage, 7, keys.len()));
    let rows = centred_rows(keys.len());
    let stored = index.get(keys).unwrap();
    assert!(stored.iter().zip(rows.concat()).all(|(stored, given)| (stored - given).abs() <= rounding_of(storage)));
    for (query, effort) in rows.iter().zip([Effort::Exact, Effort::Target, Effort::Ef(600)]) {
        let nearest = stored.chunks(query.len()).map(|row| distance(metric, query, row)).fold(f64::MAX, f64::min);
        let found = index.search_with(query, 1, &Search { effort, ..Search::default() }).unwrap();
        assert!((f64::from(found.distances[0]) - nearest).abs() < 1e-3, "{metric} {storage} {effort:?}");
    }
}

#[test]
fn files_of_every_metric_storage_and_kind_of_key_open() {
    for (metric, storage) in METRICS.into_iter().flat_map(|metric| STORAGES.map(|storage| (metric, storage))) {
        // From 512 rows there are codes and a calibration.
        for (kind, count) in [("integer", 520), ("text", 40)] {
            let path = saved(&format!("{metric}-{storage}-{kind}.nearhop"));
            let keys = names(kind, count);
            for index in [Index::load(&path).unwrap(), Index::load_mapped(&path).unwrap()] {
                assert_whole(&index, metric, storage, &keys);
                assert_eq!(index.metadata()["model"], "fixture");
                assert_eq!(index.stats().codes.is_some() && !index.stats().curves.is_empty(), count > 512);

                index.remove(&keys[count - 5..]).unwrap();
                put(&index, &names(kind, count + 5)[count - 5..], &centred_rows(count + 5)[count - 5..]);
                let again = Index::from_bytes(&index.to_bytes().unwrap()).unwrap();
                assert_whole(&again, metric, storage, &names(kind, count + 5));
            }
        }
    }
}

#[test]
fn folders_of_every_metric_storage_and_kind_of_key_open() {
    for (at, metric) in METRICS.into_iter().enumerate() {
        for (shift, kind) in ["integer", "text"].into_iter().enumerate() {
            let storage = STORAGES[(at + shift) % 3];
            let path = saved(&format!("{metric}-{storage}-{kind}.shards"));
            for index in [ShardedIndex::load(&path).unwrap(), ShardedIndex::load_mapped(&path).unwrap()] {
                assert_whole(&index, metric, storage, &names(kind, 40));
                assert_eq!(index.manifest().partition(), [Partition::Hash, Partition::Region][(at + shift) % 2]);
            }
        }
    }
}

/// It holds `i → fixture_row(i)` for `i` below 1,100, with row 0 again under the key "copy".
#[test]
fn saved_codes_and_copies_still_serve() {
    let path = &saved("copies.nearhop");
    for index in [Index::load(path).unwrap(), Index::load_mapped(path).unwrap()] {
        index.check().unwrap();
        assert_eq!((index.len(), index.metadata()["model"].as_str()), (1101, "fixture"));
        let rows: Vectors = (0..1100).map(fixture_row).collect();
        let names: Vec<Key> = (0..1100).map(|row| Key::from(row.to_string())).collect();
        assert_eq!(index.get(&names).unwrap(), rows.concat());
        let found = search(&index, &rows, 1, Effort::Ef(64));
        assert!(found.keys.iter().zip(&names).filter(|(found, name)| found == name).count() > 1090);
        assert!(found.work.exact_distances < found.work.code_scores / 4, "the saved codes still serve");
        assert_eq!(search(&index, &rows[..1], 2, Effort::Target).keys, [Key::from("0"), Key::from("copy")]);
    }
}

#[test]
fn saved_regions_still_route() {
    let index = ShardedIndex::load(saved("circle.shards")).unwrap();
    index.check().unwrap();
    let keys = keys(0..300);
    let vectors = index.get(&keys).unwrap();
    assert_eq!(vectors[2..4], [0.7f64.cos() as f32, 0.7f64.sin() as f32]);
    assert_eq!((index.search(&vectors, 1).unwrap().keys, index.manifest().partition()), (keys, Partition::Region));
}

/// The file has rows 0 to 499 less every tenth, with free slots. Its log has an entry of every kind, and brings it to rows
/// 50 to 599. Each has the attribute `row`, which for row 599 was then set to text.
#[test]
fn a_file_with_a_log_opens() {
    let path = &saved("../version-3/logged.nearhop");
    for index in [Index::load(path).unwrap(), Index::load_mapped(path).unwrap()] {
        index.check().unwrap();
        assert_eq!((index.keys(), index.metadata()["model"].as_str()), (keys(50..600), "fixture"));
        assert_eq!(index.get(&index.keys()).unwrap(), (50..600).flat_map(fixture_row).collect::<Vec<_>>());
        let rows = index.attributes(&keys(598..600), None).unwrap();
        assert_eq!([&rows[0]["row"], &rows[1]["row"]], [&598.into(), &"last".into()]);
        assert!(index.stats().tuned && index.stats().codes.is_some());
    }
}
