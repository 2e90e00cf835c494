use std::collections::BTreeMap;
use std::ops::ControlFlow;

use nearhop::{Add, Design, Effort, Error, Filter, Index, Key, KeySet, Metric, Rule, Search, Settings};

use crate::assert_at_least;
use crate::common::*;

/// Runs random operations on an index and on a dictionary, which must agree after each.
fn behaves_like_a_dictionary(seed: u64) {
    let mut random = Random::new(seed);
    let dim = [3, 20, 130][random.below(3)];
    let metric = [Metric::L2, Metric::Cosine, Metric::Ip][seed as usize % 3];
    let design = Design { rule: if seed % 7 == 6 { Rule::Diverse } else { Rule::Tuned }, ..Design::default() };
    let settings = Settings {
        m: Some([2, 4, 12][random.below(3)]),
        ef_construction: 24,
        seed,
        design,
        ..Settings::new(dim, metric)
    };
    let key = |at: usize| if seed.is_multiple_of(2) { Key::Int(at as u64) } else { Key::from(format!("é{at}")) };
    let mut index = Index::with_settings(settings).unwrap();
    let mut model = BTreeMap::<Key, Vec<f32>>::new();
    let common = random.gaussian(30, dim);

    for _ in 0..60 {
        let count = [1, 5, 100, 1500][random.below(4)];
        let keys: Vec<Key> = (0..count).map(|_| key(random.below(3000))).collect();
        match random.below(12) {
            0..=5 => {
                let mut vectors = random.gaussian(count, dim);
                vectors.iter_mut().step_by(9).for_each(|vector| vector.clone_from(&common[random.below(30)]));
                put(&index, &keys, &vectors);
                model.extend(keys.into_iter().zip(vectors));
            }
            6..=8 => assert_eq!(index.remove(&keys).unwrap(), keys.iter().filter_map(|key| model.remove(key)).count()),
            9 => {
                let doomed: Vec<Key> = model.keys().skip(random.below(3)).cloned().collect();
                assert_eq!(index.remove(&doomed).unwrap(), doomed.iter().filter_map(|key| model.remove(key)).count());
            }
            _ => index = Index::from_bytes(&index.to_bytes().unwrap()).unwrap(),
        }
        index.check().unwrap();
        assert_eq!(index.keys(), model.keys().cloned().collect::<Vec<_>>());
        assert_eq!(index.get(&index.keys()).unwrap(), model.values().flatten().copied().collect::<Vec<_>>());

        let chosen: KeySet = (0..[5, 2000][random.below(2)]).map(|_| key(random.below(3000))).collect();
        let query = random.gaussian(1, dim).remove(0);
        let mode = random.below(3);
        let filter = [None, Some(Filter::Allow(&chosen)), Some(Filter::Deny(&chosen))][mode];
        let eligible = |key: &Key| mode == 0 || chosen.contains(key) == (mode == 1);
        let mut truth: Vec<f64> =
            model.iter().filter(|one| eligible(one.0)).map(|one| distance(metric, &query, one.1)).collect();
        truth.sort_by(f64::total_cmp);
        for effort in [Effort::Exact, Effort::Ef(3000), Effort::Ef(8), Effort::Target] {
            let found = index.search_with(&query, 8, &Search { effort, filter, ..Search::default() }).unwrap();
            assert_eq!(found.k, truth.len().min(8));
            let complete = effort == Effort::Exact || effort == Effort::Ef(3000) && design.rule == Rule::Tuned;
            for (rank, (key, &found)) in found.keys.iter().zip(&found.distances).enumerate() {
                assert!(eligible(key) && (f64::from(found) - distance(metric, &query, &model[key])).abs() < 1e-3);
                assert!(!complete || (f64::from(found) - truth[rank]).abs() < 1e-3, "{effort:?}");
            }
        }
    }
}

#[test]
fn random_operations_match_a_dictionary() {
    let seeds = std::env::var("NEARHOP_TEST_SEEDS").map_or(14, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        behaves_like_a_dictionary(seed);
    }
}

#[test]
fn turnover_keeps_recall_and_reuses_space() {
    let (data, queries) = Random::new(1).embeddings(30_000, 300, 32);
    let settings = Settings { m: Some(8), ef_construction: 60, ..Settings::new(32, Metric::L2) };
    let index = build_with(settings.clone(), &data[..5000]);
    for start in (5000..30_000).step_by(100) {
        index.remove(&keys(start - 5000..start - 4900)).unwrap();
        index.add(&data[start..start + 100].concat()).unwrap();
    }
    index.check().unwrap();
    let fresh = build_with(settings, &data[25_000..]);
    let found = search(&index, &queries, 10, Effort::Ef(24));
    let as_fresh = recall(&fresh, &data[25_000..], &queries, Effort::Ef(24));
    assert_at_least!(recall_among(Metric::L2, &data, |row| row >= 25_000, &queries, &found), as_fresh - 0.015);
    assert!(index.stats().memory.total() as f64 <= 1.1 * fresh.stats().memory.total() as f64);
}

#[test]
fn removing_most_of_an_index_leaves_a_good_graph() {
    let (data, queries) = Random::new(2).embeddings(20_000, 100, 32);
    let index = build(Metric::L2, &data);
    index.remove(&keys(1000..20_000)).unwrap();
    index.check().unwrap();
    assert_at_least!(recall(&index, &data[..1000], &queries, Effort::Ef(32)), 0.98);
}

#[test]
fn a_removed_vector_is_not_in_the_next_saved_file() {
    let data = Random::new(3).gaussian(3000, 24);
    let index = build(Metric::L2, &data);
    let holds = |row: usize| {
        let needle: Vec<u8> = data[row][..4].iter().flat_map(|value| value.to_le_bytes()).collect();
        index.to_bytes().unwrap().windows(needle.len()).any(|window| window == needle)
    };
    assert!(holds(7) && holds(8));
    index.remove(&[Key::Int(7)]).unwrap();
    put(&index, &[Key::Int(8)], &[vec![1.0; 24]]);
    assert!(!holds(7) && !holds(8) && holds(9));
}

#[test]
fn merging_replaces_shared_keys() {
    let index = build(Metric::L2, &[vec![0.0], vec![1.0]]);
    let other = Index::new(1, Metric::L2).unwrap();
    put(&other, &keys(1..3), &[vec![10.0], vec![20.0]]);
    index.merge(&other).unwrap();
    assert_eq!(index.get(&keys(0..3)).unwrap(), [0.0, 10.0, 20.0]);
    assert!(index.merge(&Index::new(1, Metric::Ip).unwrap()).is_err());
}

#[test]
fn a_stopped_add_leaves_a_valid_index_that_says_what_it_holds() {
    let data = Random::new(4).gaussian(6000, 20);
    let index = Index::new(20, Metric::L2).unwrap();
    let mut late = 0;
    let mut stop_midway = |done, total| {
        assert!(total == 6000 && index.len() == done && index.add(&data[0]).is_err());
        // The third report after that comes from the middle of a round.
        late += usize::from(done >= 3000);
        if late < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let outcome = index.add_with(&data.concat(), Add { progress: Some(&mut stop_midway), ..Add::default() });
    assert!(
        matches!(outcome, Err(Error::Interrupted { added }) if added == index.len() && (3000..4000).contains(&added))
    );
    index.check().unwrap();
    for key in index.keys() {
        assert_eq!(index.get(std::slice::from_ref(&key)).unwrap(), data[number(&key)]);
    }
    put(&index, &keys(0..6000), &data);
    assert_eq!((index.len(), index.stats().nodes), (6000, 6000));
}
