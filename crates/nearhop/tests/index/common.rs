use std::ops::Range;

use nearhop::{Add, Effort, Index, Key, Metric, Neighbours, Search, Settings, Storage};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

pub type Vectors = Vec<Vec<f32>>;

pub struct Random(pub Pcg64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Pcg64::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    pub fn normal(&mut self) -> f32 {
        let (radius, angle): (f32, f32) = self.0.random();
        (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f32::consts::TAU * angle).cos()
    }

    pub fn gaussian(&mut self, count: usize, dim: usize) -> Vectors {
        (0..count).map(|_| (0..dim).map(|_| self.normal()).collect()).collect()
    }

    pub fn units(&mut self, count: usize, dim: usize) -> Vectors {
        self.gaussian(count, dim)
            .into_iter()
            .map(|vector| scaled(&vector, 1.0 / dot(&vector, &vector).sqrt() as f32))
            .collect()
    }

    /// `each` points around every centre, centre by centre.
    pub fn around(&mut self, centres: &[Vec<f32>], each: usize, sigma: f32) -> Vectors {
        let centres = centres.iter().flat_map(|centre| std::iter::repeat_n(centre, each));
        centres.map(|centre| centre.iter().map(|value| value + sigma * self.normal()).collect()).collect()
    }

    /// Like embeddings: random blends of a few directions, and a little noise.
    pub fn blends(&mut self, count: usize, directions: &[Vec<f32>]) -> Vectors {
        let mut blend = |_| {
            let mut vector: Vec<f32> = (0..directions[0].len()).map(|_| 0.01 * self.normal()).collect();
            for direction in directions {
                let weight = self.normal();
                vector.iter_mut().zip(direction).for_each(|(value, along)| *value += weight * along);
            }
            vector
        };
        (0..count).map(&mut blend).collect()
    }

    /// Embedding-like data and queries drawn like it.
    pub fn embeddings(&mut self, count: usize, queries: usize, dim: usize) -> (Vectors, Vectors) {
        let directions = self.units(16, dim);
        (self.blends(count, &directions), self.blends(queries, &directions))
    }

    /// `count` means, each of `parts` random rows.
    pub fn means(&mut self, rows: &[Vec<f32>], parts: usize, count: usize) -> Vectors {
        let mut mean = |_| {
            let chosen: Vec<_> = (0..parts).map(|_| &rows[self.below(rows.len())]).collect();
            (0..rows[0].len()).map(|at| chosen.iter().map(|row| row[at]).sum::<f32>() / parts as f32).collect()
        };
        (0..count).map(&mut mean).collect()
    }

    /// The same vectors with log-normal lengths.
    pub fn uneven(&mut self, vectors: Vectors) -> Vectors {
        vectors.iter().map(|vector| scaled(vector, (0.5 * self.normal()).exp())).collect()
    }
}

pub fn scaled(vector: &[f32], factor: f32) -> Vec<f32> {
    vector.iter().map(|value| value * factor).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

pub fn distance(metric: Metric, a: &[f32], b: &[f32]) -> f64 {
    match metric {
        Metric::L2 => a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt(),
        Metric::Cosine => 1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
        Metric::Ip => -dot(a, b),
    }
}

/// The most that a storage changes a value of a vector whose values are within ±5.
pub fn rounding_of(storage: Storage) -> f32 {
    match storage {
        Storage::F32 => 0.0,
        Storage::F16 => 0.003,
        _ => 0.02,
    }
}

pub fn keys(range: Range<usize>) -> Vec<Key> {
    range.map(|key| Key::Int(key as u64)).collect()
}

pub fn number(key: &Key) -> usize {
    key.as_int().unwrap() as usize
}

pub fn build(metric: Metric, data: &[Vec<f32>]) -> Index {
    build_with(Settings::new(data[0].len(), metric), data)
}

pub fn build_with(settings: Settings, data: &[Vec<f32>]) -> Index {
    let index = Index::with_settings(settings).unwrap();
    index.add(&data.concat()).unwrap();
    index
}

pub fn put(index: &Index, keys: &[Key], vectors: &[Vec<f32>]) {
    index.add_with(&vectors.concat(), Add { keys: Some(keys), ..Add::default() }).unwrap();
}

pub fn search(index: &Index, queries: &[Vec<f32>], k: usize, effort: Effort) -> Neighbours {
    index.search_with(&queries.concat(), k, &Search { effort, ..Search::default() }).unwrap()
}

/// A search with this beam. It fails if scans gave the answers, since they would hide a fault in the graph.
pub fn walk(index: &Index, queries: &[Vec<f32>], k: usize, ef: usize) -> Neighbours {
    let found = search(index, queries, k, Effort::Ef(ef));
    let scans = found.work.exact_distances as f64 / (queries.len() * index.stats().nodes) as f64;
    assert!(scans < 0.8, "it computed {scans} of a scan's distances");
    found
}

/// The recall of `found` against the rows of `data` that `eligible` keeps; keys are row numbers.
pub fn recall_among(
    metric: Metric,
    data: &[Vec<f32>],
    eligible: impl Fn(usize) -> bool,
    queries: &[Vec<f32>],
    found: &Neighbours,
) -> f64 {
    assert_eq!(found.rows().count(), queries.len());
    let mut hits = 0;
    for (query, (keys, _)) in queries.iter().zip(found.rows()) {
        let mut all: Vec<f64> =
            (0..data.len()).filter(|&row| eligible(row)).map(|row| distance(metric, query, &data[row])).collect();
        let bound = *all.select_nth_unstable_by(found.k - 1, f64::total_cmp).1;
        let mut rows: Vec<usize> = keys.iter().map(number).collect();
        rows.sort_unstable();
        assert!(rows.is_sorted_by(|a, b| a < b) && rows.iter().all(|&row| eligible(row)), "{rows:?}");
        hits += rows.iter().filter(|&&row| distance(metric, query, &data[row]) <= bound + 1e-6 * bound.abs()).count();
    }
    hits as f64 / found.keys.len() as f64
}

/// Recall@10 of a search of an index that holds `data`.
pub fn recall(index: &Index, data: &[Vec<f32>], queries: &[Vec<f32>], effort: Effort) -> f64 {
    let found =
        if let Effort::Ef(ef) = effort { walk(index, queries, 10, ef) } else { search(index, queries, 10, effort) };
    recall_among(index.metric(), data, |_| true, queries, &found)
}

#[macro_export]
macro_rules! assert_at_least {
    ($value:expr, $least:expr $(, $($context:tt)+)?) => {{
        let value = $value;
        let least = $least;
        let context = String::new() $(+ &format!($($context)+))?;
        println!("{value} against {least} {context}");
        assert!(value >= least, "{value} is below {least} {context}");
    }};
}
