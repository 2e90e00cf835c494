//! Attributes and conditions through the crate. The Python tests compare them with a model.

use std::path::Path;

use nearhop::chrono::{DateTime, NaiveDate, NaiveTime};
use nearhop::{Add, AttributeTable, Attributes, Condition, Effort, Filter, Index, Key, KeySet, Metric, Search, Value};

use crate::assert_at_least;
use crate::common::*;

fn attributed(metric: Metric, data: &[Vec<f32>], row: impl Fn(usize) -> Vec<(&'static str, Value)>) -> Index {
    let mut table = AttributeTable::default();
    (0..data.len()).for_each(|at| table.push(row(at)).unwrap());
    let index = Index::new(data[0].len(), metric).unwrap();
    index.add_with(&data.concat(), Add { attributes: Some(&table), ..Add::default() }).unwrap();
    index
}

fn every_kind(row: usize) -> Vec<(&'static str, Value)> {
    let instant = DateTime::parse_from_rfc3339("2026-01-31T08:30:00.5+05:30").unwrap();
    let all = [
        ("flag", true.into()),
        ("count", (u64::MAX - row as u64).into()),
        ("price", (-0.5).into()),
        ("text", "é".repeat(20 * row).into()),
        ("day", NaiveDate::from_ymd_opt(1969, 7, 20).into()),
        ("local", instant.naive_local().into()),
        ("instant", instant.into()),
        ("opens", NaiveTime::from_hms_opt(9, 30, 0).into()),
        ("tags", vec![Value::from("a"), (-1).into()].into()),
        ("other", Value::Object(vec![("k".into(), Value::Null)])),
    ];
    all.into_iter().skip(row % 2).collect()
}

#[test]
fn a_saved_file_with_every_kind_of_value_opens() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-2/attributes.nearhop");
    let rows = (0..6).map(|row| every_kind(row).into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
    let rows: Vec<Attributes> = rows.collect();
    // Rows 4 and 5 are copies of the first two.
    let fresh = attributed(Metric::L2, &(0..6).map(|row| vec![(row % 4) as f32]).collect::<Vec<_>>(), every_kind);
    for index in [fresh, Index::load(&path).unwrap(), Index::load_mapped(&path).unwrap()] {
        assert_eq!(index.attributes(&keys(0..6), None).unwrap(), rows);
        let typed = Condition::all([Condition::lt("count", u64::MAX - 1), !Condition::exists("flag")]);
        let read =
            r#"{"text": {"$gt": "é"}, "flag": {"$ne": true}, "instant": "2026-01-31T03:00:00.5Z"}"#.parse().unwrap();
        assert_eq!(index.keys_where(Filter::Where(&typed)).unwrap(), [3, 5].map(Key::Int));
        assert_eq!(index.keys_where(Filter::Where(&read)).unwrap(), [1, 3, 5].map(Key::Int));
    }
}

#[test]
fn the_target_holds_under_a_window_that_lies_away_from_each_query() {
    let (data, queries) = Random::new(1).embeddings(60_000, 300, 64);
    let mut order: Vec<usize> = (0..data.len()).collect();
    order.sort_by(|&a, &b| data[a][0].total_cmp(&data[b][0]));
    let mut ranks = vec![0; data.len()];
    order.iter().zip(0u32..).for_each(|(&row, rank)| ranks[row] = rank);
    let index = attributed(Metric::L2, &data, |row| vec![("rank", ranks[row].into())]);
    let queries: Vectors = queries.into_iter().filter(|query| query[0] > data[order[40_000]][0]).collect();
    for below in [300, 6000, 30_000] {
        let window = Condition::lt("rank", below);
        let each = vec![Filter::Where(&window); queries.len()];
        let options = Search { filter: Some(Filter::Each(&each)), ..Search::default() };
        let found = index.search_with(&queries.concat(), 10, &options).unwrap();
        assert_at_least!(recall_among(Metric::L2, &data, |row| ranks[row] < below, &queries, &found), 0.98, "{below}");
        if below == 30_000 {
            let options = Search { effort: Effort::Recall(0.9), ..options };
            let walked = index.evaluate_with(Some(&queries.concat()), 10, &options).unwrap();
            assert!(
                walked.recall > 0.88 && walked.code_scores < 10_000.0 && walked.exact_distances < 1000.0,
                "{walked:?}"
            );
        }
    }
}

#[test]
fn a_kept_filter_follows_a_key_as_its_copies_come_and_go() {
    let index = Index::new(1, Metric::L2).unwrap();
    let five: KeySet = [Key::Int(5)].into_iter().collect();
    for (key, present) in [(9, true), (5, true), (1, true), (1, false), (9, false), (5, false), (2, true), (5, true)] {
        if present {
            put(&index, &[Key::Int(key)], &[vec![1.0]])
        } else {
            drop(index.remove(&[Key::Int(key)]))
        }
        let (kept, others): (Vec<Key>, Vec<Key>) = index.keys().into_iter().partition(|key| five.contains(key));
        assert_eq!(index.keys_where(Filter::Allow(&five)).unwrap(), kept);
        assert_eq!(index.keys_where(Filter::Deny(&five)).unwrap(), others);
    }
}
