//! The recall target on queries that calibration knows nothing of.

use std::sync::LazyLock;

use nearhop::{Effort, Filter, Index, Key, KeySet, Metric, Neighbours, Search, Settings};

use crate::assert_at_least;
use crate::common::*;

const DIM: usize = 48;
const QUERIES: usize = 1000;

/// Clustered rows, with queries like them and queries that lie between the clusters.
struct Corpus {
    data: Vectors,
    saved: Vec<u8>,
    usual: Vectors,
    blended: Vectors,
}

static CORPUS: LazyLock<Corpus> = LazyLock::new(|| {
    let mut random = Random::new(1);
    let centres = random.units(QUERIES, DIM);
    let data = random.around(&centres, 40, 0.07);
    let settings = Settings { m: Some(8), ef_construction: 60, ..Settings::new(DIM, Metric::L2) };
    let saved = build_with(settings, &data).to_bytes().unwrap();
    Corpus { usual: random.around(&centres, 1, 0.07), blended: random.means(&data, 3, QUERIES), data, saved }
});

/// An index that has seen no query.
fn fresh() -> Index {
    Index::from_bytes(&CORPUS.saved).unwrap()
}

/// Each query's recall in a call of its own, and the mean distances that one computed.
fn singly(index: &Index, queries: &[Vec<f32>], k: usize, options: &Search) -> (Vec<f64>, f64) {
    let exact = Search { effort: Effort::Exact, ..*options };
    let truth = index.search_with(&queries.concat(), k, &exact).unwrap();
    let mut work = 0;
    let recalls = queries.iter().zip(truth.rows()).map(|(query, (_, truth))| {
        let found = index.search_with(query, k, options).unwrap();
        work += found.work.code_scores + found.work.exact_distances;
        row_recall(&found.distances, truth)
    });
    (recalls.collect(), work as f64 / queries.len() as f64)
}

fn row_recall(found: &[f32], truth: &[f32]) -> f64 {
    found.iter().filter(|&&distance| distance <= truth[truth.len() - 1]).count() as f64 / truth.len() as f64
}

fn batch_recall(found: &Neighbours, truth: &Neighbours) -> f64 {
    mean(&found.rows().zip(truth.rows()).map(|(found, truth)| row_recall(found.1, truth.1)).collect::<Vec<_>>())
}

fn mean(recalls: &[f64]) -> f64 {
    recalls.iter().sum::<f64>() / recalls.len() as f64
}

fn recall_singly(index: &Index, queries: &[Vec<f32>], k: usize) -> f64 {
    mean(&singly(index, queries, k, &Search::default()).0)
}

fn settle(index: &Index, queries: &[Vec<f32>]) {
    (0..4).for_each(|_| queries.iter().for_each(|query| drop(index.search(query, 10).unwrap())));
}

#[test]
fn blended_queries_meet_the_target_from_the_first_one() {
    let index = fresh();
    let queries = &CORPUS.blended;
    let calibrated = Effort::Ef(index.ef_for(10, 0.99).unwrap());
    assert!(recall(&index, &CORPUS.data, &queries[..200], calibrated) < 0.9, "these queries must be hard");
    for (k, target) in [(1, 0.99), (10, 0.99), (10, 0.9), (40, 0.95)] {
        let index = fresh();
        let options = Search { effort: Effort::Recall(target), ..Search::default() };
        let (recalls, work) = singly(&index, queries, k, &options);
        let least = target - if target < 0.99 { 0.02 } else { 0.01 };
        assert_at_least!(mean(&recalls[..30]), 0.98, "the first at k = {k}");
        assert_at_least!(mean(&recalls), least, "k = {k}");
        assert!(target == 0.99 || work < CORPUS.data.len() as f64, "{work} distances are a scan");
    }
    // Small batches, since a large one is cheaper to scan.
    let index = fresh();
    let recalls = queries.chunks(20).map(|batch| recall(&index, &CORPUS.data, batch, Effort::Target));
    assert_at_least!(mean(&recalls.collect::<Vec<_>>()), 0.98);
    assert!(index.stats().observed_recall.unwrap().audited < QUERIES as u64 / 2);
}

#[test]
fn effort_follows_the_traffic_up_and_down() {
    let index = fresh();
    let Corpus { usual, blended, .. } = &*CORPUS;
    let work = |queries: &[Vec<f32>]| singly(&index, queries, 10, &Search::default()).1;
    settle(&index, usual);
    let before = work(usual);
    let (recalls, _) = singly(&index, blended, 10, &Search::default());
    assert_at_least!(mean(&recalls), 0.97);
    assert_at_least!(mean(&recalls[40..140]), 0.97);
    settle(&index, blended);
    assert_at_least!(work(blended), 3.0 * before);
    work(&usual[..40]);
    assert!(work(usual) < 1.5 * before, "the effort did not come back down");
}

#[test]
fn kinds_of_query_do_not_spoil_each_other() {
    let index = fresh();
    let Corpus { usual, blended, .. } = &*CORPUS;
    let by_kind = |turn: usize, share: usize| {
        let is_blended = |at: &usize| (at / turn).is_multiple_of(share);
        let mixed: Vectors =
            (0..4000).map(|at| if is_blended(&at) { blended } else { usual }[at % 997].clone()).collect();
        let recalls = singly(&index, &mixed, 10, &Search::default()).0;
        let (hard, easy): (Vec<usize>, Vec<usize>) = (0..mixed.len()).partition(is_blended);
        [hard, easy].map(|rows| mean(&rows.iter().map(|&at| recalls[at]).collect::<Vec<_>>()))
    };
    for (turn, share) in [(1, 10), (200, 2), (25, 2)] {
        let [hard, easy] = by_kind(turn, share);
        assert_at_least!(hard.min(easy), 0.975, "turns of {turn}");
    }

    // Another k, or a filter, has audits of its own.
    let alone = fresh();
    let beside = fresh();
    let denied: KeySet = keys(0..2000).into_iter().collect();
    for (query, other) in usual.iter().zip(blended).take(400) {
        beside.search(other, 1).unwrap();
        beside.search_with(other, 10, &Search { filter: Some(Filter::Deny(&denied)), ..Search::default() }).unwrap();
        assert_eq!(beside.search(query, 10).unwrap(), alone.search(query, 10).unwrap());
    }
}

#[test]
fn the_target_holds_with_each_query_s_own_nearest_denied() {
    let index = fresh();
    let queries = &CORPUS.usual;
    let nearest = search(&index, queries, 110, Effort::Exact);
    let seen: Vec<KeySet> = nearest.rows().map(|(keys, _)| keys[..100].iter().cloned().collect()).collect();
    let filters: Vec<Filter> = seen.iter().map(Filter::Deny).collect();
    let recall_with = |effort| {
        let options = Search { effort, filter: Some(Filter::Each(&filters)), ..Search::default() };
        let found = index.search_with(&queries.concat(), 10, &options).unwrap();
        let recalls = found.rows().zip(nearest.rows()).map(|(found, all)| row_recall(found.1, &all.1[100..]));
        mean(&recalls.collect::<Vec<_>>())
    };
    assert!(recall_with(Effort::Ef(10)) < 0.9, "these queries must be hard");
    assert_at_least!(recall_with(Effort::Target), 0.98);
}

#[test]
fn observed_recall_is_near_the_true_one() {
    for (queries, target) in [(&CORPUS.usual, 0.99), (&CORPUS.blended, 0.99), (&CORPUS.blended, 0.9)] {
        let index = fresh();
        assert_eq!(index.stats().observed_recall, None);
        let options = Search { effort: Effort::Recall(target), ..Search::default() };
        let truly = mean(&(0..5).flat_map(|_| singly(&index, queries, 10, &options).0).collect::<Vec<_>>());
        let observed = index.stats().observed_recall.unwrap();
        assert!((observed.recall - truly).abs() < if target < 0.99 { 0.03 } else { 0.01 }, "{observed:?}, {truly}");
        assert!(observed.low <= observed.recall && observed.recall <= observed.high);
        assert!(observed.queries == 5000 && (100..1000).contains(&observed.audited), "{observed:?}");
    }
}

#[test]
fn answers_depend_on_earlier_calls_alone_and_some_not_even_on_those() {
    let Corpus { usual, blended, saved, .. } = &*CORPUS;
    let history = |threads| {
        let index = fresh();
        let options = Search { threads: Some(threads), ..Search::default() };
        let calls = [&usual[..300], &blended[..1], &blended[..700], &usual[..3], &usual[..]];
        let found = calls.map(|queries| index.search_with(&queries.concat(), 10, &options).unwrap());
        (found, index)
    };
    let (found, used) = history(1);
    assert!(found[4].work.code_scores > 0);
    assert!(found == history(2).0 && found == history(5).0);

    let independent = |index: &Index| {
        let isolated = index.search_isolated(&usual.concat(), 10, &Search::default()).unwrap();
        let graph = index.knn_graph(5, &Search::default()).unwrap();
        let measured = index.evaluate(None, 10, Effort::Target).unwrap().recall;
        (isolated, graph, search(index, blended, 10, Effort::Ef(20)), measured)
    };
    let observed = used.stats().observed_recall;
    assert!(independent(&used) == independent(&fresh()));
    assert_eq!(used.stats().observed_recall, observed);
    assert!(used.to_bytes().unwrap() == *saved);
}

#[test]
fn threads_that_share_an_audit_all_meet_the_target() {
    let index = fresh();
    let recalls: Vec<f64> = std::thread::scope(|scope| {
        let parts = CORPUS.blended.chunks(QUERIES / 4).map(|part| scope.spawn(|| recall_singly(&index, part, 10)));
        parts.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_at_least!(mean(&recalls), 0.97);
    assert!(index.stats().observed_recall.unwrap().audited < 700);
}

#[test]
fn radius_searches_and_the_graph_meet_the_target() {
    let index = fresh();
    let queries = &CORPUS.blended[..500];
    let truth = search(&index, queries, 8, Effort::Exact);
    let within = queries.iter().zip(truth.rows()).map(|(query, (_, truth))| {
        row_recall(&index.search_radius(query, truth[7], &Search::default()).unwrap().distances, truth)
    });
    assert_at_least!(mean(&within.collect::<Vec<_>>()), 0.98);

    // More neighbours than a cluster has, so that each walk must leave its own.
    let [graph, truth] = [Effort::Recall(0.95), Effort::Exact]
        .map(|effort| index.knn_graph(45, &Search { effort, ..Search::default() }).unwrap());
    assert_at_least!(batch_recall(&graph, &truth), 0.93);
}

#[test]
fn near_copies_neither_flatter_nor_take_the_links() {
    let mut random = Random::new(2);
    let originals = random.units(1000, DIM);
    let queries = random.units(500, DIM);
    let data = random.around(&originals, 25, 0.002);
    let index = build(Metric::Cosine, &data);
    let links = (0..data.len()).step_by(50).flat_map(|row| {
        index.links(&Key::Int(row as u64)).unwrap().into_iter().map(move |link| number(&link) / 25 != row / 25)
    });
    assert_at_least!(mean(&links.map(f64::from).collect::<Vec<_>>()), 0.5, "of links leave their group");

    let effort = Effort::Ef(40);
    let stored = index.evaluate(None, 10, effort).unwrap();
    let truly = recall(&index, &data, &queries, effort);
    assert!(truly < 0.9 && stored.recall < truly + 0.05 && stored.failed > 0.05, "{stored:?} against {truly}");
    for k in [1, 10] {
        assert_at_least!(recall_singly(&index, &queries, k), 0.98, "k = {k}");
    }
}

#[test]
fn appended_rows_of_another_kind_are_found_at_once() {
    let mut random = Random::new(3);
    let (old, _) = random.embeddings(30_000, 0, 256);
    let topics = random.units(20, 256);
    let new = random.around(&topics, 40, 0.06);
    let queries = random.around(&topics, 20, 0.06);
    let index = build(Metric::Cosine, &old);
    let mut found_at_once = 0;
    for (row, vector) in new.iter().enumerate().map(|(at, _)| (at, &new[at * 41 % new.len()])) {
        let added = index.add(vector).unwrap();
        found_at_once += usize::from(index.search(vector, 1).unwrap().keys == added);
        if row == 150 {
            // Too few for the codes to be fitted to them, so only the list of outliers leads there.
            let reloaded = Index::from_bytes(&index.to_bytes().unwrap()).unwrap();
            let options = Search { effort: Effort::Ef(64), ..Search::default() };
            assert_at_least!(mean(&singly(&reloaded, &queries, 3, &options).0), 0.98);
        }
    }
    assert_at_least!(found_at_once, new.len() * 99 / 100);
    assert_at_least!(recall_singly(&index, &queries, 10), 0.98);
    index.remove(&keys(old.len()..old.len() + 400)).unwrap();
    index.check().unwrap();

    let at_once = build(Metric::Cosine, &[old, new].concat());
    let cost = |index: &Index| index.evaluate(Some(&queries.concat()), 10, Effort::Ef(32)).unwrap().exact_distances;
    assert!(cost(&index) < 2.0 * cost(&at_once), "{} against {}", cost(&index), cost(&at_once));
}

#[test]
fn a_minority_from_another_source_is_found() {
    let mut random = Random::new(4);
    let (rows, _) = random.embeddings(30_000, 0, 64);
    let people = random.units(400, 64);
    let index = build(Metric::Cosine, &[rows, random.around(&people, 1, 0.1)].concat());
    assert_at_least!(recall_singly(&index, &random.around(&people, 2, 0.1), 1), 0.98);
}

#[test]
fn inner_product_meets_the_target_without_its_longest_rows() {
    let mut random = Random::new(5);
    let (data, queries) = random.embeddings(30_000, QUERIES, 32);
    let data = random.uneven(data);
    let index = build(Metric::Ip, &data);
    let mut rows: Vec<usize> = (0..data.len()).collect();
    rows.sort_by(|&a, &b| {
        distance(Metric::Ip, &data[a], &data[a]).total_cmp(&distance(Metric::Ip, &data[b], &data[b]))
    });
    index.remove(&rows[..3000].iter().map(|&row| Key::Int(row as u64)).collect::<Vec<_>>()).unwrap();
    assert_at_least!(recall_singly(&index, &queries, 10), 0.98);
}

#[test]
fn queries_that_the_codes_fit_badly_meet_the_target_on_few_vectors() {
    let mut random = Random::new(21);
    let (data, queries) = random.embeddings(20_000, 300, 300);
    let data = random.around(&data, 1, 0.05);
    let queries = random.around(&queries, 1, 0.3);
    let index = build(Metric::L2, &data);
    settle(&index, &queries);
    let found = search(&index, &queries, 10, Effort::Target);
    assert_at_least!(batch_recall(&found, &search(&index, &queries, 10, Effort::Exact)), 0.98);
    // A fixed beam has no audit to widen it, so it turns to the vectors.
    assert_at_least!(walk(&index, &queries, 10, 40).work.exact_distances, 2 * found.work.exact_distances);
}
