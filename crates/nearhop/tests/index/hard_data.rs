//! Data on which graphs or codes are known to fail. Every search gives `ef`, so no exact scan can hide a fault.

use nearhop::{Add, Effort, Index, Metric};

use crate::assert_at_least;
use crate::common::*;

const EF: Effort = Effort::Ef(64);

fn finds_itself(index: &Index, data: &[Vec<f32>], effort: Effort) -> f64 {
    let found = if let Effort::Ef(ef) = effort { walk(index, data, 1, ef) } else { search(index, data, 1, effort) };
    found.distances.iter().filter(|&&distance| distance == 0.0).count() as f64 / data.len() as f64
}

fn in_calls(metric: Metric, data: &[Vec<f32>], rows: usize) -> Index {
    let index = Index::new(data[0].len(), metric).unwrap();
    for call in data.chunks(rows) {
        index.add(&call.concat()).unwrap();
    }
    index.check().unwrap();
    index
}

#[test]
fn tight_clusters_in_one_call_or_one_by_one() {
    for sigma in [0.05, 0.01, 0.002] {
        let mut random = Random::new(1);
        let centres = random.units(40, 64);
        let data = random.around(&centres, 400, sigma);
        let queries = random.around(&centres, 3, sigma);
        for rows in [data.len(), 400] {
            let index = in_calls(Metric::Cosine, &data, rows);
            assert_at_least!(recall(&index, &data, &queries, EF), 0.98, "sigma {sigma}, calls of {rows}");
        }
    }
}

#[test]
fn a_tight_part_among_ordinary_data() {
    let mut random = Random::new(2);
    let (mut data, ordinary) = random.embeddings(10_000, 50, 200);
    let tight = random.around(&data[..2], 25, 0.002);
    data.extend(random.around(&data[..2], 400, 0.002));
    let index = build(Metric::L2, &data);
    assert_at_least!(recall(&index, &data, &tight, EF), 0.95);
    assert_at_least!(recall(&index, &data, &ordinary, EF), 0.97);
    assert!(search(&index, &ordinary, 10, EF).work.exact_distances < 50 * 150, "ordinary queries stay on codes");
}

#[test]
fn recall_tends_to_one_for_queries_unlike_the_data() {
    let mut random = Random::new(3);
    let decaying = |row: Vec<f32>| row.iter().zip(1..).map(|(value, rank)| value / rank as f32).collect();
    let data: Vectors = random.gaussian(6000, 300).into_iter().map(decaying).collect();
    let index = build(Metric::Cosine, &data);
    assert!(index.stats().codes.unwrap().dims < 300);
    // All of their weight is in components that the codes drop.
    let queries: Vectors = random.gaussian(50, 300).iter().map(|row| [&[0.0; 250], &row[250..]].concat()).collect();
    let found = search(&index, &queries, 10, Effort::Ef(2000));
    assert_at_least!(recall_among(Metric::Cosine, &data, |_| true, &queries, &found), 0.98);
}

#[test]
fn growth_from_one_vector_and_drift_to_a_new_topic() {
    let mut random = Random::new(4);
    let old = random.embeddings(6000, 50, 256);
    let new = random.embeddings(1000, 50, 256);
    let index = in_calls(Metric::Cosine, &old.0[..1500], 1);
    index.add(&old.0[1500..].concat()).unwrap();
    index.add(&new.0.concat()).unwrap();
    let data = [old.0, new.0].concat();
    assert_at_least!(recall(&index, &data, &old.1, EF), 0.98);
    assert_at_least!(recall(&index, &data, &new.1, EF), 0.98);
    assert!(search(&index, &new.1, 10, EF).work.exact_distances < 50 * 64, "the codes were refitted");
}

#[test]
fn members_of_one_round_link_to_each_other() {
    let mut random = Random::new(5);
    let index = build(Metric::L2, &random.gaussian(20_000, 4));
    let added = index.add(&random.around(&[vec![50.0; 4]], 600, 1.0).concat()).unwrap();
    let joined = added.iter().filter(|key| index.links(key).unwrap().iter().any(|link| number(link) >= 20_000));
    assert_eq!(joined.count(), 600);
}

#[test]
fn central_rows_do_not_harm_the_others() {
    let mut random = Random::new(6);
    let plain = random.units(5000, 64);
    let queries = random.units(100, 64);
    let unharmed = recall(&build(Metric::L2, &plain), &plain, &queries, EF);
    for (count, sigma) in [(1, 0.0), (50, 0.0), (50, 1e-3), (120, 1e-3), (50, 0.03)] {
        let data = [plain.clone(), random.around(&[vec![0.0; 64]], count, sigma)].concat();
        let index = build(Metric::L2, &data);
        let effort = Effort::Ef(64 + count);
        assert_at_least!(finds_itself(&index, &plain, effort), 0.995, "{count} rows, sigma {sigma}");
        let mut found = search(&index, &queries, 10 + count, effort);
        let others =
            found.rows().flat_map(|(keys, _)| keys.iter().filter(|key| number(key) < 5000).take(10)).cloned().collect();
        found.k = 10;
        found.lengths = vec![10; 100];
        found.keys = others;
        found.distances = vec![0.0; 1000];
        assert_at_least!(recall_among(Metric::L2, &plain, |_| true, &queries, &found), unharmed - 0.03);
    }
}

#[test]
fn vectors_of_uneven_length_are_all_reachable() {
    let mut random = Random::new(7);
    let data = random.gaussian(6000, 64);
    let data = random.uneven(data);
    let index = build(Metric::L2, &data);
    index.check().unwrap();
    assert_at_least!(finds_itself(&index, &data, Effort::Ef(512)), 0.99);
    let everything = search(&index, &data[..1], 6000, EF);
    assert_eq!(everything.k, 6000);
    assert!(everything.work.code_scores >= 6000, "it was a walk");
}

#[test]
fn inner_product_on_non_negative_data_of_uneven_length() {
    let mut random = Random::new(8);
    let positive = random.gaussian(8000, 32).iter().map(|row| row.iter().map(|value| value.abs()).collect()).collect();
    let data = random.uneven(positive);
    let queries = random.gaussian(100, 32);
    let index = build(Metric::Ip, &data);
    assert_at_least!(recall(&index, &data, &queries, EF), 0.8);
    assert_at_least!(recall(&index, &data, &queries, Effort::Ef(1000)), 0.98);
}

#[test]
fn copies_share_a_node_and_are_all_returned() {
    let mut random = Random::new(9);
    let originals = random.gaussian(300, 32);
    let data = [vec![originals[0].clone(); 500], random.around(&originals[1..], 20, 0.0)].concat();
    let index = build(Metric::L2, &data);
    assert_eq!((index.len(), index.stats().nodes), (data.len(), 300));
    assert_eq!(search(&index, &originals[..1], 500, EF).keys, keys(0..500));
    assert_eq!(search(&index, &originals[1..2], 20, EF).keys, keys(500..520));
    assert_at_least!(recall(&index, &data, &random.gaussian(50, 32), EF), 0.98);

    let equal = build(Metric::Cosine, &vec![originals[0].clone(); 100_000]);
    assert_eq!(equal.remove(&keys(0..99_998)).unwrap(), 99_998);
    assert_eq!(search(&equal, &originals[..1], 5, EF).keys, keys(99_998..100_000));
}

#[test]
fn multiples_of_a_vector_do_not_crowd_out_others_under_cosine() {
    let mut random = Random::new(10);
    let (mut data, queries) = random.embeddings(4000, 100, 32);
    data.extend((1..500).map(|factor| scaled(&data[0], factor as f32)).collect::<Vec<_>>());
    assert_at_least!(recall(&build(Metric::Cosine, &data), &data, &queries, EF), 0.97);
}

/// Ways to spoil data for codes and for small storage, each with a name.
pub fn spoilt(data: &[Vec<f32>]) -> Vec<(&'static str, Vectors)> {
    let each = |change: &dyn Fn(usize, usize, f32) -> f32| {
        data.iter()
            .enumerate()
            .map(|(row, values)| (0..).zip(values).map(|(axis, &value)| change(row, axis, value)).collect())
            .collect()
    };
    vec![
        ("offset", each(&|_, _, value| value + 1000.0)),
        ("one long row", each(&|row, _, value| if row == 7 { value * 1000.0 } else { value })),
        ("huge constant dimensions", each(&|_, axis, value| if axis < 3 { value + 500.0 } else { value })),
        ("huge varying dimensions", each(&|_, axis, value| if axis < 3 { value * 100.0 } else { value })),
        ("tiny values", each(&|_, _, value| value * 1e-9)),
        ("huge values", each(&|_, _, value| value * 1e12)),
    ]
}

#[test]
fn scale_and_offset_cost_no_recall() {
    let all = Random::new(11).embeddings(5100, 0, 64).0;
    let plain = recall(&build(Metric::L2, &all[..5000]), &all[..5000], &all[5000..], EF);
    for (name, all) in spoilt(&all) {
        let (data, queries) = all.split_at(5000);
        let index = build(Metric::L2, &data[..10]);
        index.add(&data[10..].concat()).unwrap();
        assert_at_least!(recall(&index, data, queries, EF), plain - 0.02, "{name}");
    }
}

#[test]
fn a_bulk_load_links_every_kind_of_row_and_gives_the_same_bytes_on_any_threads() {
    let mut random = Random::new(12);
    let (mut data, queries) = random.embeddings(60_000, 100, 24);
    // Groups of near copies, one spot that is too dense for the codes, and exact copies.
    let centres = data[..600].to_vec();
    data.extend(random.around(&centres, 25, 0.002));
    data.extend(random.around(&centres[..1], 3000, 0.001));
    data.extend_from_within(..2000);
    let saved = |threads| {
        let index = Index::new(24, Metric::L2).unwrap();
        index.add_with(&data.concat(), Add { threads: Some(threads), ..Add::default() }).unwrap();
        let mut bytes = Vec::new();
        index.write_to(&mut bytes).unwrap();
        (index, bytes)
    };
    let (index, bytes) = saved(2);
    assert!(saved(5).1 == bytes);
    index.check().unwrap();
    assert_at_least!(recall(&index, &data, &queries, Effort::Ef(64)), 0.97);
    assert_at_least!(recall(&index, &data, &random.around(&centres[..100], 1, 0.002), Effort::Ef(64)), 0.97);
    assert_at_least!(recall(&index, &data, &random.around(&centres[..1], 50, 0.001), Effort::Ef(64)), 0.9);

    // The nodes that the products listed are removed, and their slots reused, while the wave is under way.
    let moved: Vectors = data.iter().rev().map(|vector| scaled(vector, 1.01)).collect();
    put(&index, &keys(0..data.len()), &moved);
    index.check().unwrap();
    assert_at_least!(recall(&index, &moved, &queries, Effort::Ef(64)), 0.97);
}

#[test]
fn codes_widen_where_near_rows_differ_in_what_they_drop() {
    let mut random = Random::new(13);
    let directions = random.units(16, 300);
    // Each scene varies in ways of its own, which a thin sample of all the rows does not show.
    let scene = |centre: &Vec<f32>| {
        let own = random.units(30, 300);
        let frame = |change: Vec<f32>| centre.iter().zip(change).map(|(a, b)| a + 0.25 * b).collect();
        random.blends(101, &own).into_iter().map(frame).collect::<Vectors>()
    };
    let mut scenes: Vec<Vectors> = Random::new(14).blends(300, &directions).iter().map(scene).collect();
    let queries: Vectors = scenes.iter_mut().filter_map(Vec::pop).take(100).collect();
    let thin: Vectors = scenes.iter().flat_map(|scene| scene[..13].to_vec()).collect();
    let data = scenes.concat();
    let index = build(Metric::L2, &data);
    let code_bytes = |index: &Index| index.stats().codes.unwrap().bytes;
    assert_eq!((code_bytes(&build(Metric::L2, &thin)), code_bytes(&index)), (64, 128));
    assert_at_least!(recall(&index, &data, &queries, Effort::Target), 0.98);
}
