use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use nearhop::{Add, Effort, Index, Metric, Search, Settings};

use crate::common::*;

#[test]
fn saved_bytes_do_not_depend_on_threads() {
    let (data, changed) = Random::new(1).embeddings(12_000, 2000, 150);
    let bytes = |threads, seed| {
        let index =
            Index::with_settings(Settings { seed, ef_construction: 50, ..Settings::new(150, Metric::Cosine) }).unwrap();
        index.add_with(&data.concat(), Add { threads: Some(threads), ..Add::default() }).unwrap();
        index
            .add_with(
                &changed.concat(),
                Add { attributes: None, threads: Some(threads), keys: Some(&keys(0..2000)), progress: None },
            )
            .unwrap();
        index.to_bytes().unwrap()
    };
    let one = bytes(1, 0);
    assert!(one == bytes(2, 0) && one == bytes(5, 0) && one != bytes(1, 1));
}

/// Every version of a key's vector lies at a distance from the origin that only that key has, so a reader can tell a
/// torn vector, or one under the wrong key.
#[test]
fn readers_see_whole_vectors_while_writers_change_the_index() {
    let index = Index::with_settings(Settings { ef_construction: 32, ..Settings::new(24, Metric::L2) }).unwrap();
    let length = |key: usize| 1.0 + key as f32 / 1000.0;
    let write = |random: &mut Random, start: usize, count: usize| {
        let vectors: Vectors =
            random.units(count, 24).iter().zip(start..).map(|(unit, key)| scaled(unit, length(key))).collect();
        put(&index, &keys(start..start + count), &vectors);
    };
    write(&mut Random::new(0), 0, 500);
    let done = AtomicBool::new(false);
    let reads = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for effort in [Effort::Ef(20), Effort::Target, Effort::Exact] {
            let index = &index;
            let done = &done;
            let reads = &reads;
            scope.spawn(move || {
                while !done.load(Relaxed) {
                    let found = index.search_with(&[0.0; 24 * 8], 10, &Search { effort, ..Search::default() }).unwrap();
                    assert_eq!(found.k, 10);
                    assert!(
                        found
                            .keys
                            .iter()
                            .zip(found.distances)
                            .all(|(key, far)| (far - length(number(key))).abs() < 1e-4)
                    );
                    reads.fetch_add(1, Relaxed);
                    std::thread::yield_now();
                }
            });
        }
        let writers = [1, 2].map(|seed| {
            let index = &index;
            let write = &write;
            scope.spawn(move || {
                let mut random = Random::new(seed);
                for _ in 0..12 {
                    let start = random.below(3000);
                    let doomed = 100 + random.below(3000);
                    write(&mut random, start, 700);
                    index.remove(&keys(doomed..doomed + 400)).unwrap();
                    Index::from_bytes(&index.to_bytes().unwrap()).unwrap().check().unwrap();
                }
            })
        });
        let outcomes = writers.map(|writer| writer.join());
        done.store(true, Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert!(reads.into_inner() > 0);
    index.check().unwrap();
}
