use std::ops::ControlFlow;

use nearhop::{Add, Effort, Error, Index, Key, Metric, Settings};

use crate::assert_at_least;
use crate::common::*;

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
    let found = walk(&index, &queries, 10, 24);
    let as_fresh = recall(&fresh, &data[25_000..], &queries, Effort::Ef(24));
    assert_at_least!(recall_among(Metric::L2, &data, |row| row >= 25_000, &queries, &found), as_fresh - 0.015);
    assert!(index.stats().memory.total() as f64 <= 1.1 * fresh.stats().memory.total() as f64);
}

#[test]
fn removing_most_of_an_index_leaves_a_good_graph_in_little_memory() {
    let (data, queries) = Random::new(2).embeddings(20_000, 100, 32);
    let index = build(Metric::L2, &data);
    let before = index.stats().memory.total();
    index.remove(&keys(1000..20_000)).unwrap();
    index.check().unwrap();
    assert!(index.stats().memory.total() < before / 10);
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
