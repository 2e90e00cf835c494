use nearhop::{Effort, Index, Metric, Settings};

use crate::assert_at_least;
use crate::common::*;

/// One at a time, since a batch this size is cheaper to scan.
fn recall_singly(index: &Index, queries: &[Vec<f32>], k: usize, effort: Effort) -> f64 {
    let truth = search(index, queries, k, Effort::Exact);
    let hits = queries.chunks(1).zip(truth.rows()).map(|(query, (_, nearest))| {
        search(index, query, k, effort).distances.iter().filter(|&&distance| distance <= nearest[k - 1]).count()
    });
    hits.sum::<usize>() as f64 / (k * queries.len()) as f64
}

fn weak(dim: usize) -> Settings {
    Settings { m: Some(6), ef_construction: 40, ..Settings::new(dim, Metric::Cosine) }
}

#[test]
fn targets_are_met_for_any_k_without_waste() {
    let (data, queries) = Random::new(1).embeddings(40_000, 1000, 48);
    let index = build_with(weak(48), &data);
    for k in [1, 3, 10, 100, 250] {
        for target in [0.8, 0.9, 0.99] {
            let queries = &queries[..if k < 100 { 1000 } else { 200 }];
            let least = target - if target < 0.99 { 0.02 } else { 0.01 };
            assert_at_least!(recall_singly(&index, queries, k, Effort::Recall(target)), least, "k {k}");
        }
    }
    let ef = index.ef_for(10, 0.9).unwrap();
    assert!(recall_singly(&index, &queries, 10, Effort::Ef(ef / 2)) < 0.9, "ef {ef} is more than twice what is needed");
    assert_eq!(index.ef_for(10, 1.0), None);
}

#[test]
fn the_target_holds_through_growth_removal_and_loading() {
    let (data, queries) = Random::new(2).embeddings(30_000, 400, 32);
    let index = Index::with_settings(Settings { recall: 0.9, ..weak(32) }).unwrap();
    for call in data.chunks(2500) {
        index.add(&call.concat()).unwrap();
        assert_at_least!(recall_singly(&index, &queries, 10, Effort::Target), 0.88, "at {}", index.len());
    }
    index.remove(&keys(0..20_000)).unwrap();
    assert_at_least!(recall_singly(&index, &queries, 10, Effort::Target), 0.88);
    let loaded = Index::from_bytes(&index.to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.ef_for(10, 0.9).unwrap(), index.ef_for(10, 0.9).unwrap());
}

#[test]
fn tuning_calibrates_on_queries_unlike_the_data() {
    let mut random = Random::new(3);
    let centres = random.units(300, 32);
    let data = random.around(&centres, 100, 0.1);
    let queries = random.units(1000, 32);
    let index = build_with(Settings { recall: 0.9, ..weak(32) }, &data[..20_000]);
    let calibrated =
        |index: &Index| recall_singly(index, &queries[500..], 10, Effort::Ef(index.ef_for(10, 0.9).unwrap()));
    assert!(calibrated(&index) < 0.8, "these queries are harder");
    index.tune(&queries[..500].concat(), 10).unwrap();
    assert_at_least!(calibrated(&index), 0.89);

    let index = Index::from_bytes(&index.to_bytes().unwrap()).unwrap();
    index.add(&data[20_000..].concat()).unwrap();
    assert_at_least!(calibrated(&index), 0.89);
    assert_at_least!(recall_singly(&index, &queries[500..], 10, Effort::Target), 0.89);
}

#[test]
fn evaluation_agrees_with_held_out_queries() {
    let (data, queries) = Random::new(4).embeddings(10_000, 500, 32);
    let index = build_with(weak(32), &data);
    let effort = Effort::Ef(16);
    let measured = recall(&index, &data, &queries, effort);
    let given = index.evaluate(Some(&queries.concat()), 10, effort).unwrap();
    assert!((given.recall - measured).abs() < 1e-3 && given.recall_low < measured && measured < given.recall_high);
    assert!(given.code_scores > 16.0 && given.p50_seconds <= given.p99_seconds);
    let stored = index.evaluate(None, 10, effort).unwrap();
    assert!((measured - 0.06..measured + 0.01).contains(&stored.recall), "{} against {measured}", stored.recall);
    assert_eq!(index.evaluate(None, 10, Effort::Exact).unwrap().recall_low, 1.0);
}
