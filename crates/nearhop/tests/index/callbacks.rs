//! Callbacks that read, write or panic, with other threads at work. A fault here shows as a test that never ends.

use std::ops::ControlFlow::Continue;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use nearhop::{Add, AttributeTable, Condition, Effort, Filter, Index, Key, KeySet, Metric, Search, Settings, Value};

use crate::common::*;

const DIM: usize = 24;

fn sample(rows: usize) -> (Index, Vectors) {
    let data = Random::new(1).gaussian(rows, DIM);
    (build_with(Settings { ef_construction: 32, ..Settings::new(DIM, Metric::L2) }, &data), data)
}

/// Makes every call that only reads.
fn read_everything(index: &Index, query: &[f32]) {
    let keys = index.keys();
    let few: KeySet = keys.iter().take(4).cloned().collect();
    for filter in [None, Some(Filter::Allow(&few)), Some(Filter::Predicate(&|_| true))] {
        for effort in [Effort::Target, Effort::Exact] {
            index.search_with(&query.repeat(40), 2, &Search { effort, filter, ..Search::default() }).unwrap();
        }
    }
    // Another thread may have removed some.
    let _ = index.get(&keys);
    index.check().unwrap();
    assert_eq!(index.stats().unreachable, 0);
}

fn assert_writes_are_refused(index: &Index, row: &[f32]) {
    let outcomes = [
        index.add(row).map(drop),
        index.remove(&keys(0..1)).map(drop),
        index.tune(row, 1),
        index.set_metadata(Default::default()),
        index.to_bytes().map(drop),
    ];
    assert!(outcomes.iter().all(|outcome| outcome.as_ref().unwrap_err().to_string().contains("its own callback")));
}

/// It runs no panic hook, so it prints nothing.
fn fail() -> ! {
    resume_unwind(Box::new("a callback's panic"))
}

#[test]
fn searches_and_callbacks_go_on_while_an_add_waits_for_a_scan() {
    let (index, data) = sample(6000);
    let is_first = AtomicBool::new(true);
    let asked = AtomicUsize::new(0);
    thread::scope(|scope| {
        let mid_scan = || {
            if is_first.swap(false, SeqCst) {
                let adding = scope.spawn(|| index.add(&[9.0; DIM]).unwrap());
                thread::sleep(Duration::from_millis(100));
                thread::scope(|scope| drop(scope.spawn(|| read_everything(&index, &data[0]))));
                read_everything(&index, &data[0]);
                assert_writes_are_refused(&index, &data[0]);
                assert!(!adding.is_finished());
            }
        };
        // The search asks once for each 32 queries before it starts to scan.
        let stop = || {
            if asked.fetch_add(1, SeqCst) > 2000 / 32 + 2 {
                mid_scan();
            }
            false
        };
        let options = Search { effort: Effort::Exact, threads: Some(1), stop: Some(&stop), ..Search::default() };
        index.search_with(&data[..2000].concat(), 1, &options).unwrap();
    });
    assert!(!is_first.into_inner() && index.len() == 6001);
}

#[test]
fn a_predicate_may_read_but_not_write() {
    let (index, data) = sample(2000);
    let predicate = |key: &Key| {
        if number(key) == 7 {
            assert_writes_are_refused(&index, &data[0]);
        }
        index.contains(key) && number(key) % 2 == 1
    };
    for effort in [Effort::Ef(20), Effort::Target, Effort::Exact] {
        let options = Search { effort, filter: Some(Filter::Predicate(&predicate)), ..Search::default() };
        assert_eq!(index.search_with(&data[7].repeat(70), 1, &options).unwrap().keys, vec![Key::Int(7); 70]);
    }
}

#[test]
fn callbacks_that_write_to_each_other_s_index_do_not_deadlock() {
    let indexes = [sample(10).0, sample(10).0];
    let both_inside = Barrier::new(2);
    let cross = |own: usize| {
        let mut written = None;
        let mut progress = |_, _| {
            written.get_or_insert_with(|| {
                both_inside.wait();
                indexes[1 - own].add(&[1.0; DIM]).is_ok()
            });
            Continue(())
        };
        indexes[own].add_with(&[2.0; DIM], Add { progress: Some(&mut progress), ..Add::default() }).unwrap();
        written.unwrap()
    };
    let written =
        thread::scope(|scope| [0, 1].map(|own| scope.spawn(move || cross(own))).map(|one| one.join().unwrap()));
    assert!(written[0] != written[1] && indexes[0].len() + indexes[1].len() == 23);
}

#[test]
fn a_panic_in_progress_is_as_if_the_add_had_been_stopped() {
    let data = Random::new(2).gaussian(3000, DIM);
    for reports in [1, 6, 7, 8, 40, 41, 42, 43] {
        let index = Index::with_settings(Settings { ef_construction: 32, ..Settings::new(DIM, Metric::L2) }).unwrap();
        let mut count = 0;
        let mut progress = |_, _| {
            count += 1;
            if count == reports { fail() } else { Continue(()) }
        };
        let add = || index.add_with(&data.concat(), Add { progress: Some(&mut progress), ..Add::default() });
        assert!(catch_unwind(AssertUnwindSafe(add)).is_err());
        index.check().unwrap();
        put(&index, &keys(0..3000), &data);
        index.check().unwrap();
        let found = search(&index, &data, 1, Effort::Ef(64));
        assert!(found.work.code_scores > 0 && found.distances.iter().filter(|&&far| far == 0.0).count() >= 2990);
    }
}

/// `NEARHOP_TEST_SECONDS` makes it run for longer.
#[test]
fn eight_threads_that_mix_every_call_leave_a_sound_index() {
    let seconds = std::env::var("NEARHOP_TEST_SECONDS").map_or(4, |seconds| seconds.parse().unwrap());
    let (index, data) = sample(3000);
    index.update(&keys(0..3000), &tens(0..3000)).unwrap();
    let (other, _) = sample(300);
    let folder = tempfile::tempdir().unwrap();
    let end = Instant::now() + Duration::from_secs(seconds);
    thread::scope(|scope| {
        for seed in 0..8 {
            let mixer = Mixer { index: &index, other: &other, data: &data, path: folder.path().join("index") };
            scope.spawn(move || {
                let mut random = Random::new(seed);
                while Instant::now() < end {
                    let outcome = catch_unwind(AssertUnwindSafe(|| mixer.call(&mut random)));
                    assert!(outcome.err().is_none_or(|panic| panic.downcast_ref() == Some(&"a callback's panic")));
                }
            });
        }
    });
    index.check().unwrap();
    let held = index.keys();
    let rows: Vectors = held.iter().map(|key| data[number(key)].clone()).collect();
    assert_eq!(index.get(&held).unwrap(), rows.concat());
    assert_eq!(search(&index, &rows, 1, Effort::Ef(3000)).keys, held);
}

fn tens(rows: std::ops::Range<usize>) -> AttributeTable {
    let mut table = AttributeTable::default();
    rows.for_each(|row| table.push([("tens", Value::from(row as u64 / 10))]).unwrap());
    table
}

/// Each key only ever has the row of `data` with its number.
struct Mixer<'a> {
    index: &'a Index,
    other: &'a Index,
    data: &'a [Vec<f32>],
    path: std::path::PathBuf,
}

impl Mixer<'_> {
    fn call(&self, random: &mut Random) {
        let index = self.index;
        let start = random.below(self.data.len());
        let rows = start..self.data.len().min(start + [1, 50, 1500][random.below(3)]);
        let vectors = self.data[rows.clone()].concat();
        let table = tens(rows.clone());
        let from_start = Condition::gte("tens", start as u64 / 10);
        let keys = keys(rows);
        let set: KeySet = keys.iter().cloned().collect();

        let countdown = AtomicUsize::new(random.below(6));
        let action = random.below(4);
        let callback = || {
            countdown.fetch_sub(1, SeqCst) == 0
                && match action {
                    0 => fail(),
                    1 => true,
                    2 => {
                        read_everything(index, &self.data[0]);
                        false
                    }
                    _ => index.remove(&keys).is_ok_and(|_| panic!("a callback wrote")),
                }
        };
        let predicate = |_: &Key| !callback();
        let filter = [
            None,
            Some(Filter::Allow(&set)),
            Some(Filter::Deny(&set)),
            Some(Filter::Predicate(&predicate)),
            Some(Filter::Where(&from_start)),
        ];
        let effort = [Effort::Target, Effort::Exact, Effort::Ef(20)][random.below(3)];
        let options = Search {
            effort,
            filter: filter[random.below(5)],
            stop: Some(&callback),
            group_by: (random.below(4) == 0).then_some("tens"),
            threads: None,
        };
        let mut progress = |_, _| if callback() { std::ops::ControlFlow::Break(()) } else { Continue(()) };
        let outcome = match random.below(14) {
            0..=3 => index
                .add_with(
                    &vectors,
                    Add { keys: Some(&keys), attributes: Some(&table), threads: None, progress: Some(&mut progress) },
                )
                .map(drop),
            4 => index.remove(&keys).map(drop),
            5 => index.remove_where(Filter::All(&[Filter::Allow(&set), Filter::Where(&from_start)])).map(drop),
            6 => index.merge_with(self.other, &mut progress),
            7 => index.save(&self.path).and_then(|()| Index::load(&self.path)?.check()),
            8 => index.tune(&self.data[start], 5).and_then(|()| index.topology().map(drop)),
            9 => index.knn_graph(2, &Search { group_by: None, ..options }).map(drop),
            10 => index.search_radius(&self.data[start], 4.0, &options).map(drop),
            _ => index.search_with(&vectors, 3, &options).map(|found| {
                for (query, (keys, distances)) in vectors.chunks(DIM).zip(found.rows()) {
                    let truth = keys.iter().map(|key| distance(Metric::L2, query, &self.data[number(key)]));
                    assert!(truth.zip(distances).all(|(truth, &found)| (truth - f64::from(found)).abs() < 1e-3));
                }
            }),
        };
        assert!(matches!(outcome, Ok(()) | Err(nearhop::Error::Interrupted { .. })), "{outcome:?}");
    }
}
