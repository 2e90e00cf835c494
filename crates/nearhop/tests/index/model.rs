//! Random operations on an index and on a dictionary, which must agree after each.

use std::collections::BTreeMap;
use std::path::Path;

use nearhop::internal::{Design, Rule};
use nearhop::{Effort, Filter, Index, Key, KeySet, Metric, Search, Settings, Storage};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::common::*;

const KEYS: usize = 3000;

type Eligible<'a> = &'a dyn Fn(&Key) -> bool;

#[derive(Clone, Debug)]
enum Operation {
    Put(usize),
    Remove(usize),
    RemoveAllBut(usize),
    Reload { mapped: bool },
}

fn operation() -> impl Strategy<Value = Operation> {
    let count = || select(&[1, 5, 100, 1500][..]);
    prop_oneof![
        6 => count().prop_map(Operation::Put),
        3 => count().prop_map(Operation::Remove),
        1 => select(&[0, 1, 2, 600][..]).prop_map(Operation::RemoveAllBut),
        2 => any::<bool>().prop_map(|mapped| Operation::Reload { mapped }),
    ]
}

prop_compose! {
    fn settings()(
        dim in select(&[3, 20, 130][..]),
        metric in select(&[Metric::L2, Metric::Cosine, Metric::Ip][..]),
        storage in select(&[Storage::F32, Storage::F16, Storage::I8][..]),
        m in select(&[2, 4, 12][..]),
        rule in prop_oneof![6 => Just(Rule::Tuned), 1 => Just(Rule::Diverse)],
        seed in any::<u64>(),
    ) -> Settings {
        let design = Design { rule, ..Design::default() };
        Settings { m: Some(m), ef_construction: 24, storage, seed, design, ..Settings::new(dim, metric) }
    }
}

proptest! {
    // `PROPTEST_CASES` in the environment overrides the count.
    #![proptest_config(ProptestConfig {
        cases: 30,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_behaves_like_a_dictionary(
        settings in settings(),
        text_keys in any::<bool>(),
        operations in prop::collection::vec(operation(), 1..50),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let mut model = Model::new(settings, text_keys);
        for operation in operations {
            model.apply(operation, &folder.path().join("index"));
            model.compare_contents();
            model.compare_searches();
        }
    }
}

struct Model {
    index: Index,
    /// The vectors as they were stored, which a smaller storage rounds.
    stored: BTreeMap<Key, Vec<f32>>,
    /// Vectors that are added again and again.
    common: Vectors,
    /// Kept across operations, so that what it remembers goes out of date.
    kept: KeySet,
    text_keys: bool,
    random: Random,
}

impl Model {
    fn new(settings: Settings, text_keys: bool) -> Self {
        let mut random = Random::new(settings.seed);
        let common = random.gaussian(30, settings.dim);
        let index = Index::with_settings(settings).unwrap();
        let mut model = Self { index, stored: BTreeMap::new(), common, kept: KeySet::default(), text_keys, random };
        model.kept = model.keys(1000).into_iter().collect();
        model
    }

    fn keys(&mut self, count: usize) -> Vec<Key> {
        let key = |at: usize| if self.text_keys { Key::from(format!("é{at}")) } else { Key::Int(at as u64) };
        (0..count).map(|_| key(self.random.below(KEYS))).collect()
    }

    fn apply(&mut self, operation: Operation, path: &Path) {
        match operation {
            Operation::Put(count) => self.put(count),
            Operation::Remove(count) => {
                let keys = self.keys(count);
                self.remove(&keys);
            }
            Operation::RemoveAllBut(kept) => self.remove(&self.stored.keys().skip(kept).cloned().collect::<Vec<_>>()),
            Operation::Reload { mapped } => {
                self.index.save(path).unwrap();
                self.index = if mapped { Index::load_mapped(path) } else { Index::load(path) }.unwrap();
            }
        }
    }

    fn put(&mut self, count: usize) {
        let keys = self.keys(count);
        let mut vectors = self.random.gaussian(count, self.index.dim());
        vectors.iter_mut().step_by(9).for_each(|vector| vector.clone_from(&self.common[self.random.below(30)]));
        put(&self.index, &keys, &vectors);
        let rounding = rounding_of(self.index.settings().storage);
        for (key, given) in keys.into_iter().zip(vectors).collect::<BTreeMap<_, _>>() {
            let stored = self.index.get(std::slice::from_ref(&key)).unwrap();
            assert!(stored.iter().zip(given).all(|(stored, given)| (stored - given).abs() <= rounding));
            self.stored.insert(key, stored);
        }
    }

    fn remove(&mut self, keys: &[Key]) {
        assert_eq!(self.index.remove(keys).unwrap(), keys.iter().filter_map(|key| self.stored.remove(key)).count());
    }

    fn compare_contents(&self) {
        self.index.check().unwrap();
        let keys = self.index.keys();
        assert!(keys.iter().eq(self.stored.keys()));
        assert!(self.index.get(&keys).unwrap().iter().eq(self.stored.values().flatten()));
    }

    fn compare_searches(&mut self) {
        let size = [5, 2000][self.random.below(2)];
        let fresh: KeySet = self.keys(size).into_iter().collect();
        let query = self.random.gaussian(1, self.index.dim()).remove(0);
        let kept = &self.kept;
        let in_fresh = |key: &Key| fresh.contains(key);
        let cases: [(_, Eligible); _] = [
            (None, &|_| true),
            (Some(Filter::Allow(&fresh)), &in_fresh),
            (Some(Filter::Allow(kept)), &|key| kept.contains(key)),
            (Some(Filter::Deny(kept)), &|key| !kept.contains(key)),
            (Some(Filter::AllowExcept(&fresh, kept)), &|key| fresh.contains(key) && !kept.contains(key)),
            (Some(Filter::Predicate(&in_fresh)), &in_fresh),
        ];
        let (filter, eligible) = cases[self.random.below(cases.len())];
        let distance_to = |key: &Key| distance(self.index.metric(), &query, &self.stored[key]);
        let mut truth: Vec<f64> = self.stored.keys().filter(|key| eligible(key)).map(distance_to).collect();
        truth.sort_by(f64::total_cmp);
        let reaches_all = self.index.settings().design.rule == Rule::Tuned;
        for effort in [Effort::Exact, Effort::Ef(KEYS), Effort::Ef(8), Effort::Target] {
            let found = self.index.search_with(&query, 8, &Search { effort, filter, ..Search::default() }).unwrap();
            assert_eq!(found.k, truth.len().min(8));
            let complete = effort == Effort::Exact || effort == Effort::Ef(KEYS) && reaches_all;
            for (rank, (key, &found)) in found.keys.iter().zip(&found.distances).enumerate() {
                assert!(eligible(key) && (f64::from(found) - distance_to(key)).abs() < 1e-3);
                assert!(!complete || (f64::from(found) - truth[rank]).abs() < 1e-3, "{effort:?}");
            }
        }
    }
}
