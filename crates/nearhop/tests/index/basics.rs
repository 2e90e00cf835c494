use nearhop::internal::{Design, Rule};
use nearhop::limits::MAX_DIM;
use nearhop::{Add, Effort, Error, Index, Key, Metric, Search, Settings};

use crate::assert_at_least;
use crate::common::*;

const METRICS: [Metric; 3] = [Metric::L2, Metric::Cosine, Metric::Ip];

#[test]
fn every_metric_and_dimension_gives_exact_distances() {
    for (dim, count) in
        [(1, 1500), (2, 1500), (7, 1500), (33, 1500), (113, 1500), (300, 1500), (1100, 1100), (MAX_DIM, 200)]
    {
        let (data, queries) = Random::new(dim as u64).embeddings(count, 20, dim);
        for metric in METRICS {
            let index = build(metric, &data);
            index.check().unwrap();
            let found = search(&index, &queries, 10, Effort::Ef(100));
            assert_at_least!(recall_among(metric, &data, |_| true, &queries, &found), 0.97, "{metric} {dim}");
            for (query, (keys, distances)) in queries.iter().zip(found.rows()) {
                assert!(distances.is_sorted());
                for (key, &found) in keys.iter().zip(distances) {
                    let expected = distance(metric, query, &data[number(key)]);
                    assert!((f64::from(found) - expected).abs() < 1e-5 * (1.0 + expected.abs()), "{found} {expected}");
                }
            }
        }
    }
}

#[test]
fn tiny_indexes_answer_exactly() {
    let index = Index::new(1, Metric::L2).unwrap();
    assert_eq!(index.search(&[0.0, 1.0], 3).unwrap().k, 0);
    index.add(&[5.0]).unwrap();
    index.add(&[2.0]).unwrap();
    let found = index.search(&[0.0, 9.0], usize::MAX).unwrap();
    assert_eq!((found.k, found.distances), (2, vec![2.0, 5.0, 4.0, 7.0]));
    assert_eq!(found.keys, [1, 0, 0, 1].map(Key::Int));
}

#[test]
fn a_batch_of_exact_searches_equals_single_ones() {
    let mut random = Random::new(1);
    let centres = random.units(5, 40);
    let offset: Vectors = random.around(&[vec![1000.0; 40]], 3000, 1.0);
    let lattice: Vectors =
        random.gaussian(3000, 40).iter().map(|row| row.iter().map(|value| value.signum()).collect()).collect();
    let uneven = random.gaussian(3000, 40);
    for data in [random.around(&centres, 600, 1e-4), offset, lattice, random.uneven(uneven)] {
        let queries: Vectors = data.iter().step_by(43).cloned().collect();
        for metric in METRICS {
            let index = build_with(Settings { ef_construction: 16, ..Settings::new(40, metric) }, &data);
            let batch = search(&index, &queries, 25, Effort::Exact);
            for (query, (keys, distances)) in queries.chunks(1).zip(batch.rows()) {
                let single = search(&index, query, 25, Effort::Exact);
                assert_eq!((&single.keys[..], &single.distances[..]), (keys, distances), "{metric}");
            }
            assert_at_least!(recall_among(metric, &data, |_| true, &queries, &batch), 0.99, "{metric}");
        }
    }
}

#[test]
fn ties_go_by_key() {
    let corners: Vectors = (0..400)
        .map(|at| (0..200).map(|axis| if axis == at / 2 { [1.0, -1.0][at % 2] } else { 0.0 }).collect())
        .collect();
    let index = Index::new(200, Metric::L2).unwrap();
    put(&index, &keys(0..400).into_iter().rev().collect::<Vec<_>>(), &corners);
    assert_eq!(search(&index, &[vec![0.0; 200]], 5, Effort::Exact).keys, keys(0..5));
}

#[test]
fn a_given_ef_walks_and_batches_agree_with_single_queries() {
    let (data, queries) = Random::new(2).embeddings(5000, 100, 48);
    let index = build(Metric::Cosine, &data);
    let batch = search(&index, &queries, 10, Effort::Ef(20));
    assert!(batch.work.code_scores > 0 && batch.work.code_scores + batch.work.exact_distances < 100 * 1500);
    let singles: Vec<Key> =
        queries.chunks(1).flat_map(|query| search(&index, query, 10, Effort::Ef(20)).keys).collect();
    assert_eq!(batch.keys, singles);
}

#[test]
fn bad_input_is_refused_whole_and_names_the_row() {
    let index = build(Metric::Cosine, &[vec![1.0, 2.0]]);
    let before = index.to_bytes().unwrap();
    for (bad, words) in [(f32::NAN, "NaN"), (f32::NEG_INFINITY, "infinity"), (1e30, "limit"), (0.0, "zero vector")] {
        let rows = [1.0, 1.0, 0.0, bad];
        for error in [index.add(&rows).unwrap_err(), index.search(&rows, 1).unwrap_err()] {
            assert!(matches!(error, Error::Row { row: 1, .. }) && error.to_string().contains(words), "{error}");
        }
    }
    let with_keys = |keys: &[Key]| index.add_with(&[1.0, 0.0, 0.0, 1.0], Add { keys: Some(keys), ..Add::default() });
    assert!(matches!(index.add(&[1.0, 2.0, 3.0]), Err(Error::Invalid(_))));
    assert!(matches!(with_keys(&[Key::Int(1)]), Err(Error::Invalid(_))));
    assert!(matches!(with_keys(&[Key::Int(1), Key::from("a")]), Err(Error::KeyKind(_))));
    assert!(matches!(index.get(&[Key::Int(9)]), Err(Error::MissingKey(Key::Int(9)))));
    assert!(index.search(&[1.0, 1.0], 0).is_err());
    for effort in [Effort::Ef(0), Effort::Recall(1.5), Effort::Recall(f64::NAN)] {
        assert!(index.search_with(&[1.0, 1.0], 1, &Search { effort, ..Search::default() }).is_err());
    }
    assert_eq!(index.to_bytes().unwrap(), before);
    assert!(Index::new(0, Metric::L2).is_err() && Index::new(MAX_DIM + 1, Metric::L2).is_err());
}

#[test]
fn no_key_is_reserved() {
    let index = Index::new(1, Metric::L2).unwrap();
    let odd = [0, 1 << 48, 2 << 48, (1 << 63) + 1, u64::MAX].map(Key::Int);
    put(&index, &odd, &[vec![0.0], vec![1.0], vec![2.0], vec![3.0], vec![4.0]]);
    let loaded = Index::from_bytes(&index.to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.search(&[0.0], 5).unwrap().keys, odd);
    assert!(loaded.add(&[5.0]).is_err(), "no automatic key is left");
}

#[test]
fn levels_follow_the_papers_distribution() {
    let data = Random::new(3).gaussian(40_000, 3);
    let stats = build_with(Settings { ef_construction: 16, ..Settings::new(3, Metric::L2) }, &data).stats();
    for (layer, expected) in [(1, 2500.0f64), (2, 156.0)] {
        assert!((stats.layers[layer].nodes as f64 - expected).abs() < 4.0 * expected.sqrt(), "{:?}", stats.layers);
    }
}

#[test]
fn the_diversity_rule_on_five_points() {
    let points = [[1.0, 0.0], [1.2, 0.3], [1.1, -0.4], [-0.2, 1.5], [-1.6, -0.5], [0.0, 0.0]].map(Vec::from);
    for (rule, expected) in [(Rule::Diverse, [0, 3, 4]), (Rule::Nearest, [0, 2, 1])] {
        let design = Design { rule, single_layer: true, exact_distances: true, one_at_a_time: true, keep_order: true };
        let index = build_with(Settings { m: Some(3), design, ..Settings::new(2, Metric::L2) }, &points);
        assert_eq!(index.links(&Key::Int(5)).unwrap(), expected.map(Key::Int));
    }
}

#[test]
fn m_grows_only_on_hard_data() {
    let mut random = Random::new(4);
    let easy = random.embeddings(3000, 0, 96).0;
    let hard = random.gaussian(3000, 96);
    assert_eq!((build(Metric::L2, &easy).m(), build(Metric::L2, &hard).m()), (16, 32));
    assert_eq!(build_with(Settings { m: Some(5), ..Settings::new(96, Metric::L2) }, &hard).m(), 5);
}

#[test]
fn radius_and_graph_searches_match_a_scan() {
    let (data, queries) = Random::new(5).embeddings(3000, 10, 24);
    let index = build(Metric::L2, &data);
    let exact = Search { effort: Effort::Exact, ..Search::default() };
    for query in &queries {
        let within = (0..3000).filter(|&row| distance(Metric::L2, query, &data[row]) <= 4.0).count();
        assert_eq!(index.search_radius(query, 4.0, &exact).unwrap().k, within);
        let found = index.search_radius(query, 4.0, &Search::default()).unwrap();
        assert!(found.distances.iter().all(|&distance| distance <= 4.0) && found.k as f64 >= 0.97 * within as f64);
    }
    let graph = index.knn_graph(5, &Search::default()).unwrap();
    let truth = search(&index, &data, 6, Effort::Exact);
    let rows = graph.rows().zip(truth.rows());
    let hits: usize =
        rows.map(|((found, _), (nearest, _))| found.iter().filter(|key| nearest[1..].contains(key)).count()).sum();
    assert_at_least!(hits, 14_800);
}
