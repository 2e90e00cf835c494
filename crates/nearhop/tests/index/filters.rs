use nearhop::{Effort, Filter, Index, Key, KeySet, Metric, Neighbours, Search};

use crate::assert_at_least;
use crate::common::*;

fn filtered(index: &Index, queries: &[Vec<f32>], effort: Effort, filter: Filter) -> Neighbours {
    index.search_with(&queries.concat(), 10, &Search { effort, filter: Some(filter), ..Search::default() }).unwrap()
}

fn set(rows: impl Iterator<Item = usize>) -> KeySet {
    rows.map(|row| Key::Int(row as u64)).collect()
}

#[test]
fn the_target_holds_under_every_kind_of_filter() {
    let (data, queries) = Random::new(1).embeddings(30_000, 40, 40);
    let index = build(Metric::L2, &data);
    let far: Vectors = queries.iter().map(|query| [&[-1.5], &query[1..]].concat()).collect();
    type Keeps<'a> = &'a (dyn Fn(usize) -> bool + Sync);
    let cases: [(&str, Keeps, &Vectors); 6] = [
        ("five items", &|row| row % 6000 == 0, &queries),
        ("1%", &|row| row % 100 == 0, &queries),
        ("20%", &|row| row % 5 == 0, &queries),
        ("90%", &|row| row % 10 != 0, &queries),
        ("a far half", &|row| data[row][0] > 0.0, &far),
        ("a far corner", &|row| data[row][0] > 1.0, &far),
    ];
    for (name, keeps, queries) in cases {
        let allowed = set((0..30_000).filter(|&row| keeps(row)));
        let denied = set((0..30_000).filter(|&row| !keeps(row)));
        let predicate = |key: &Key| keeps(number(key));
        let each = vec![&allowed; queries.len()];
        for filter in
            [Filter::Allow(&allowed), Filter::Deny(&denied), Filter::Predicate(&predicate), Filter::AllowEach(&each)]
        {
            let found = filtered(&index, queries, Effort::Target, filter);
            assert_eq!(found.k, allowed.len().min(10), "{name}");
            assert_at_least!(recall_among(Metric::L2, &data, keeps, queries, &found), 0.97, "{name}");
        }
    }
    let work = |kept: &KeySet| filtered(&index, &queries[..1], Effort::Ef(40), Filter::Allow(kept)).work;
    assert!(work(&set(0..27_000)).code_scores < 5000, "a loose filter walks");
    assert!(work(&set(0..30)).code_scores <= 30, "a tight filter scans");
}

#[test]
fn a_prepared_set_follows_the_index() {
    let index = build(Metric::L2, &[vec![0.0], vec![0.0], vec![0.0], vec![5.0]]);
    let chosen = set([1, 3, 9].into_iter());
    let found =
        |filter| filtered(&index, &[vec![0.0]], Effort::Target, filter).keys.iter().map(number).collect::<Vec<_>>();
    assert_eq!((found(Filter::Allow(&chosen)), found(Filter::Deny(&chosen))), (vec![1, 3], vec![0, 2]));
    index.remove(&[Key::Int(1)]).unwrap();
    put(&index, &[Key::Int(9), Key::Int(3)], &[vec![2.0], vec![1.0]]);
    assert_eq!(found(Filter::Allow(&chosen)), [3, 9]);
    assert!(found(Filter::Allow(&KeySet::default())).is_empty());
}

#[test]
fn no_row_is_cut_short_by_another() {
    let data: Vectors = (0..20).map(|row| vec![row as f32]).collect();
    let index = build(Metric::L2, &data);
    let many = set(0..15);
    let none = KeySet::default();
    let few = set([2, 30, 4].into_iter());
    let rows = |filter| {
        let found = filtered(&index, &data[..3], Effort::Target, filter);
        assert_eq!(found.k, 10);
        found.rows().map(|(keys, _)| keys.iter().map(number).collect()).collect::<Vec<Vec<_>>>()
    };
    let sets = [&many, &none, &few];
    assert_eq!(rows(Filter::AllowEach(&sets)), [(0..10).collect(), vec![], vec![2, 4]]);
    let each = [Filter::Deny(&many), Filter::AllowExcept(&few, &many), Filter::AllowExcept(&many, &few)];
    assert_eq!(rows(Filter::Each(&each)), [(15..20).collect(), vec![], vec![1, 3, 0, 5, 6, 7, 8, 9, 10, 11]]);
}

#[test]
fn a_few_allowed_keys_among_many_copies_are_found_in_order() {
    let index = build(Metric::L2, &[vec![vec![0.0]; 50_000], vec![vec![1.0], vec![2.0]]].concat());
    let allowed: KeySet = [49_999, 50_001, 30_000, 50_000, 77_777].into_iter().map(Key::Int).collect();
    let denied: KeySet = [Key::Int(30_000)].into_iter().collect();
    let found =
        |filter| index.search_with(&[0.0], 9, &Search { filter: Some(filter), ..Search::default() }).unwrap().keys;
    assert_eq!(found(Filter::Allow(&allowed)), [30_000, 49_999, 50_000, 50_001].map(Key::Int));
    assert_eq!(found(Filter::AllowExcept(&allowed, &denied)), [49_999, 50_000, 50_001].map(Key::Int));
}
