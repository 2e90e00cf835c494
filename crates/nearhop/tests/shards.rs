//! A folder of shards behaves as one index.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use nearhop::internal::{Answer, Searchable, Visit};
use nearhop::{
    Add, Effort, Error, Filter, Index, Key, KeySet, Manifest, Metric, Neighbours, Partition, Search, Settings,
    ShardBuilder, ShardedIndex, Storage,
};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tempfile::tempdir;

/// Long enough that a shard of 512 rows has codes.
const DIM: usize = 20;
const PARTITIONS: [Partition; 2] = [Partition::Hash, Partition::Region];

/// Rows around 40 centres of unequal weight. The seed changes the rows, not the centres.
fn clustered(rows: usize, seed: u64) -> Vec<f32> {
    let mut fixed = Pcg64::seed_from_u64(0);
    let mut random = Pcg64::seed_from_u64(seed);
    let centres: Vec<f32> = (0..40 * DIM).map(|_| fixed.random_range(-1.0..1.0)).collect();
    let row = |_| {
        let centre = &centres[(40.0 * random.random::<f32>().powi(2)) as usize * DIM..][..DIM];
        centre.iter().map(|value| value + random.random_range(-0.9..0.9)).collect::<Vec<_>>()
    };
    (0..rows).flat_map(row).collect()
}

fn start(folder: &Path, metric: Metric, shards: usize, partition: Partition) -> nearhop::Result<ShardBuilder> {
    ShardBuilder::new(folder, Settings { ef_construction: 64, ..Settings::new(DIM, metric) }, shards, partition)
}

fn build(mut builder: ShardBuilder, vectors: &[f32], keys: Option<&[Key]>) -> Manifest {
    builder.add(vectors, keys).unwrap();
    builder.finish(None, None).unwrap()
}

fn small(folder: &Path, seed: u64) {
    build(start(folder, Metric::L2, 3, Partition::Hash).unwrap(), &clustered(300, seed), None);
}

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

fn shard_file(folder: &Path, number: usize) -> PathBuf {
    folder.join(files(folder).into_keys().filter(|name| name.starts_with("shard-")).nth(number).unwrap())
}

fn with(effort: Effort, filter: Option<Filter>) -> Search {
    Search { effort, filter, ..Search::default() }
}

fn answer(found: nearhop::Result<Neighbours>) -> (usize, Vec<Key>, Vec<f32>) {
    found.map(|found| (found.k, found.keys, found.distances)).unwrap()
}

fn recall(found: &Neighbours, truth: &Neighbours) -> f64 {
    let hits = found.rows().zip(truth.rows()).map(|(a, b)| a.0.iter().filter(|key| b.0.contains(key)).count());
    hits.sum::<usize>() as f64 / truth.keys.len() as f64
}

#[test]
fn exact_search_equals_that_of_one_index() {
    // Copies make ties across shards, and repeated keys put a key's rows in different regions.
    let vectors = [clustered(900, 1), clustered(300, 1), clustered(200, 2)].concat();
    let queries = [clustered(40, 3), clustered(5, 1)].concat();
    for (metric, text) in [(Metric::L2, false), (Metric::Cosine, true), (Metric::Ip, false)] {
        let key = |number: u64| if text { Key::from(format!("é{number}")) } else { Key::Int(u64::MAX - number) };
        let keys: Vec<Key> = (0..1400).map(|row| key(row % 1200)).collect();
        let whole = Index::new(DIM, metric).unwrap();
        whole.add_with(&vectors, Add { keys: Some(&keys), ..Add::default() }).unwrap();
        let sets: Vec<KeySet> = (0..45).map(|at| (at..at + 12).map(|number| key(7 * number)).collect()).collect();
        let each = sets.iter().collect::<Vec<_>>();
        let odd = |key: &Key| key.to_string().ends_with(['1', '3']);
        let filters =
            [Filter::Allow(&sets[0]), Filter::Deny(&sets[0]), Filter::AllowEach(&each), Filter::Predicate(&odd)];

        for partition in PARTITIONS {
            let folder = tempdir().unwrap();
            build(start(folder.path(), metric, 5, partition).unwrap(), &vectors, Some(&keys));
            let sharded = ShardedIndex::load_mapped(&folder).unwrap();
            assert_eq!(sharded.keys(), whole.keys());
            assert_eq!(sharded.get(&keys).unwrap(), whole.get(&keys).unwrap());
            for filter in filters.map(Some).into_iter().chain([None]) {
                let exact = with(Effort::Exact, filter);
                for k in [1, 10, 5000] {
                    let expected = answer(whole.search_with(&queries, k, &exact));
                    assert_eq!(answer(sharded.search_with(&queries, k, &exact)), expected);
                    assert_eq!(sharded.search_with(&queries, k, &with(Effort::Target, filter)).unwrap().k, expected.0);
                }
            }
            let query = &queries[..DIM];
            let exact = with(Effort::Exact, None);
            let radius = whole.search_with(query, 70, &exact).unwrap().distances[69];
            let within = |index: &dyn Searchable| answer(index.search_radius(query, radius, &exact));
            assert_eq!(within(&sharded), within(&whole));
        }
    }
}

#[test]
fn the_recall_target_holds_and_regions_save_visits() {
    let vectors = clustered(24_000, 1);
    let queries = clustered(500, 2);
    let rare: KeySet = (0..24_000).step_by(20).map(Key::Int).collect();
    let cases = [Metric::L2, Metric::Cosine, Metric::Ip].map(|metric| (metric, Partition::Region));
    for (metric, partition) in cases.into_iter().chain([(Metric::L2, Partition::Hash)]) {
        let folder = tempdir().unwrap();
        let manifest = build(start(folder.path(), metric, 8, partition).unwrap(), &vectors, None);
        let index = ShardedIndex::load(&folder).unwrap();
        assert!(index.stats().shards.iter().all(|shard| shard.vectors < 3000 * 14 / 10), "{metric} is uneven");
        let work = index.search_with(&queries, 10, &with(Effort::Ef(20), None)).unwrap().work;
        assert!(work.code_scores > 0 && work.exact_distances < 500 * 24_000 / 10, "it must walk on codes: {work:?}");
        for (k, filter) in [(1, None), (10, None), (40, None), (10, Some(Filter::Allow(&rare)))] {
            let truth = index.search_with(&queries, k, &with(Effort::Exact, filter)).unwrap();
            for target in [0.8, 0.95, 0.99] {
                let found = index.search_with(&queries, k, &with(Effort::Recall(target), filter)).unwrap();
                let recall = recall(&found, &truth);
                assert!(recall >= target - 0.005, "{metric} by {partition}, k = {k}: {recall} for {target}");
            }
        }

        // The same search, with the shards held elsewhere.
        let shards: Vec<Index> = (0..8).map(|shard| manifest.load_shard(&folder, shard, false).unwrap()).collect();
        let options = with(Effort::Ef(20), None);
        let mut visited = 0;
        let remote = manifest.scatter(&queries, 10, &options, |visits| {
            let ask = |Visit { shard, effort, rows, .. }: &Visit| {
                visited += rows.len();
                let queries: Vec<f32> = rows.iter().flat_map(|row| &queries[row * DIM..][..DIM]).copied().collect();
                Answer::find(&shards[*shard], &queries, 10, *effort, &Search::default())
            };
            visits.iter().map(ask).collect()
        });
        assert_eq!(answer(remote), answer(index.search_with(&queries, 10, &options)));
        let visits = visited as f64 / 500.0;
        let expected = manifest.mean_visits(10, 0.99);
        assert!((visits - expected).abs() < 0.4, "{metric}: {visits} visits, but {expected} were measured");
        assert_eq!(manifest.mean_visits(10, 0.9) < 4.0, partition == Partition::Region);

        let truth = index.search_with(&queries, 10, &with(Effort::Exact, None)).unwrap();
        let measured = index.evaluate(Some(&queries), 10, Effort::Ef(20)).unwrap().recall;
        assert!((measured - recall(&index.search_with(&queries, 10, &options).unwrap(), &truth)).abs() < 1e-3);
    }
}

#[test]
fn shards_with_projected_codes_meet_the_target_in_every_storage() {
    const LONG: usize = 200;
    let mut random = Pcg64::seed_from_u64(1);
    let mixing: Vec<f32> = (0..LONG * DIM).map(|_| random.random_range(-1.0..1.0)).collect();
    let lengthen = |rows: Vec<f32>| -> Vec<f32> {
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        rows.chunks(DIM).flat_map(|row| mixing.chunks(DIM).map(move |weights| dot(row, weights))).collect()
    };
    let vectors = lengthen(clustered(12_000, 1));
    let queries = lengthen(clustered(300, 2));
    let half: KeySet = (0..12_000).step_by(2).map(Key::Int).collect();
    let cases = [(Metric::Cosine, Storage::F32), (Metric::Ip, Storage::F16), (Metric::L2, Storage::I8)];
    for ((metric, storage), partition) in cases.into_iter().zip(PARTITIONS.into_iter().cycle()) {
        let folder = tempdir().unwrap();
        let settings = Settings { storage, ef_construction: 64, ..Settings::new(LONG, metric) };
        build(ShardBuilder::new(folder.path(), settings, 3, partition).unwrap(), &vectors, None);
        let index = ShardedIndex::load_mapped(&folder).unwrap();
        assert!(index.stats().shards.iter().all(|shard| shard.codes.as_ref().is_some_and(|codes| codes.dims < LONG)));
        for filter in [None, Some(Filter::Allow(&half))] {
            let mut hits = 0.0;
            let mut code_scores = 0;
            for query in queries.chunks(LONG) {
                let found = index.search_with(query, 10, &with(Effort::Target, filter)).unwrap();
                hits += recall(&found, &index.search_with(query, 10, &with(Effort::Exact, filter)).unwrap());
                code_scores += found.work.code_scores;
            }
            assert!(hits / 300.0 >= 0.98 && code_scores > 300 * 100, "{metric}: {hits} of 300, on {code_scores} codes");
        }
    }
}

#[test]
fn threads_and_batches_do_not_change_the_bytes() {
    let vectors = clustered(3000, 1);
    for partition in PARTITIONS {
        let built = |threads, batch: usize| {
            let folder = tempdir().unwrap();
            let mut builder = start(folder.path(), Metric::Cosine, 3, partition).unwrap();
            vectors.chunks(batch * DIM).for_each(|batch| builder.add(batch, None).unwrap());
            builder.finish(Some(threads), None).unwrap();
            files(folder.path())
        };
        assert!(built(1, 3000) == built(3, 77));
    }
}

#[test]
fn shards_may_be_empty() {
    for (partition, rows) in PARTITIONS.into_iter().flat_map(|partition| [0, 1, 3, 60].map(|rows| (partition, rows))) {
        let folder = tempdir().unwrap();
        let vector = clustered(1, 1);
        build(start(folder.path(), Metric::L2, 6, partition).unwrap(), &vector.repeat(rows), None);
        let index = ShardedIndex::load(&folder).unwrap();
        let expected: Vec<Key> = (0..rows.min(10) as u64).map(Key::Int).collect();
        assert_eq!(index.search(&clustered(1, 2), 10).unwrap().keys, expected);
        assert_eq!(answer(index.search(&[], 10)), (expected.len(), vec![], vec![]));
        assert_eq!(index.evaluate(None, 10, Effort::Target).ok().map(|found| found.recall), (rows > 0).then_some(1.0));
    }
}

#[test]
fn a_missing_damaged_or_foreign_file_is_an_error() {
    let folder = tempdir().unwrap();
    let other = tempdir().unwrap();
    small(folder.path(), 1);
    small(other.path(), 2);
    let refused = |path: &Path, bytes: Option<Vec<u8>>, problem: &str| {
        let original = fs::read(path).unwrap();
        bytes.map_or_else(|| fs::remove_file(path), |bytes| fs::write(path, bytes)).unwrap();
        let mapped = ShardedIndex::load_mapped(&folder).and_then(|index| index.check());
        for outcome in [ShardedIndex::load(&folder).map(drop), mapped] {
            let Err(Error::Corrupt(message)) = outcome else { panic!("{problem}: {outcome:?}") };
            let name = path.file_name().unwrap().to_str().unwrap();
            assert!(message.contains(problem) && message.contains(name), "{message}");
        }
        fs::write(path, original).unwrap();
    };
    let shard = shard_file(folder.path(), 1);
    let mut bytes = fs::read(&shard).unwrap();
    refused(&shard, None, "is missing");
    refused(&shard, Some(bytes[..bytes.len() / 2].to_vec()), "cut short");
    refused(&shard, fs::read(shard_file(other.path(), 1)).ok(), "not the file");
    bytes[200] ^= 1;
    refused(&shard, Some(bytes), "checksum");

    let manifest = folder.path().join("manifest.json");
    let text = fs::read_to_string(&manifest).unwrap();
    refused(&manifest, None, "did not finish");
    refused(&manifest, Some(text[..text.len() / 2].into()), "is wrong");
    refused(&manifest, Some(text.replace("0.99", "0.59").into()), "checksum");
    refused(&manifest, Some(text.replace("shards\": 1", "shards\": 2").into()), "version 2");
    ShardedIndex::load(&folder).unwrap();
}

#[test]
fn a_build_replaces_the_old_index_only_when_it_finishes() {
    let folder = tempdir().unwrap();
    let fresh = tempdir().unwrap();
    small(folder.path(), 1);
    fs::write(folder.path().join("shard-notes.nearhop"), "mine").unwrap();
    let before = files(folder.path());

    let mut builder = start(folder.path(), Metric::L2, 4, Partition::Region).unwrap();
    builder.add(&clustered(2000, 2), None).unwrap();
    let second = start(folder.path(), Metric::L2, 4, Partition::Hash);
    assert!(second.is_err_and(|error| error.to_string().contains("another build")));
    let mut stop = |done, total| {
        assert_eq!(ShardedIndex::load(&folder).unwrap().len(), 300);
        if 2 * done > total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert!(matches!(builder.finish(None, Some(&mut stop)), Err(Error::Interrupted { added: 0 })));
    assert!(files(folder.path()) == before);

    // As a killed build leaves it.
    fs::create_dir(folder.path().join(".nearhop-draft")).unwrap();
    fs::write(folder.path().join(".nearhop-draft/hash-0.rows"), "torn").unwrap();
    small(folder.path(), 2);
    small(fresh.path(), 2);
    fs::remove_file(folder.path().join("shard-notes.nearhop")).unwrap();
    assert!(files(folder.path()) == files(fresh.path()));
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let scratch = tempdir().unwrap();
    let folder = scratch.path().join("new");
    let file = scratch.path().join("manifest.json");
    fs::write(&file, "{}").unwrap();
    for (path, shards) in [(&*folder, 0), (&folder, nearhop::limits::MAX_SHARDS + 1), (&file, 2), (scratch.path(), 2)] {
        assert!(matches!(start(path, Metric::L2, shards, Partition::Hash), Err(Error::Invalid(_))));
    }
    drop(start(&folder, Metric::L2, 2, Partition::Hash).unwrap());
    assert_eq!(files(scratch.path()), [("manifest.json".to_owned(), b"{}".to_vec())].into());

    let mut builder = start(&folder, Metric::L2, 2, Partition::Hash).unwrap();
    let mut rows = clustered(40, 1);
    builder.add(&rows, None).unwrap();
    assert!(matches!(builder.add(&rows[..DIM], Some(&["a".into()])), Err(Error::KeyKind(_))));
    assert!(matches!(builder.add(&rows, Some(&[Key::Int(1)])), Err(Error::Invalid(_))));
    rows[33 * DIM] = f32::NAN;
    assert!(matches!(builder.add(&rows, None), Err(Error::Row { row: 33, .. })));
    assert_eq!(builder.finish(None, None).unwrap().vectors(), 40);

    let index = ShardedIndex::load(&folder).unwrap();
    assert!(matches!(index.search(&rows, 1), Err(Error::Row { row: 33, .. })));
    assert!(matches!(index.get(&[Key::Int(40)]), Err(Error::MissingKey(_))));
    assert!(matches!(index.get(&["a".into()]), Err(Error::KeyKind(_))));
    for (k, effort) in [(0, Effort::Target), (1, Effort::Ef(0)), (1, Effort::Recall(f64::NAN))] {
        assert!(matches!(index.search_with(&rows[..DIM], k, &with(effort, None)), Err(Error::Invalid(_))));
    }
}

#[test]
fn the_audit_judges_the_merged_answer() {
    const WIDE: usize = 40;
    let mut random = Pcg64::seed_from_u64(1);
    let mut noise = |count: usize| (0..count * WIDE).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
    let centres = noise(400);
    let vectors: Vec<f32> = noise(40_000).iter().zip(centres.iter().cycle()).map(|(a, b)| 0.6 * a + b).collect();
    // Their neighbours lie in several regions.
    let queries = noise(1000);
    for partition in PARTITIONS {
        let folder = tempdir().unwrap();
        let settings = Settings { m: Some(8), ef_construction: 48, recall: 0.9, ..Settings::new(WIDE, Metric::L2) };
        build(ShardBuilder::new(folder.path(), settings, 4, partition).unwrap(), &vectors, None);
        let index = ShardedIndex::load_mapped(&folder).unwrap();
        let truth = index.search_with(&queries, 10, &with(Effort::Exact, None)).unwrap();
        assert!(recall(&index.search_with(&queries, 10, &with(Effort::Ef(20), None)).unwrap(), &truth) < 0.85);
        let pass = || {
            let hits = queries.chunks(WIDE).zip(truth.rows()).map(|(query, (truth, _))| {
                index.search(query, 10).unwrap().keys.iter().filter(|key| truth.contains(key)).count()
            });
            hits.sum::<usize>() as f64 / truth.keys.len() as f64
        };
        let recalls = [pass(), pass(), pass()];
        assert!(recalls[0] >= 0.88 && (0.88..0.95).contains(&recalls[2]), "by {partition}: {recalls:?}");
        let stats = index.stats();
        let observed = stats.observed_recall.unwrap().recall;
        assert!((observed - recalls.iter().sum::<f64>() / 3.0).abs() < 0.03, "{observed} against {recalls:?}");
        assert!(stats.shards.iter().all(|shard| shard.codes.is_some() && shard.observed_recall.is_none()));
    }
}
