//! The Rust column of `benchmarks/run wide`: prints each operation's rows or queries per second as JSON.
//!
//! Arguments: BASE QUERIES METRIC, the radius of pairs, then a beam for each of k = 1, 10 and 100.

use std::collections::BTreeMap;
use std::time::Instant;

use nearhop::{AttributeTable, Condition, Effort, Filter, Index, Key, Result, Search, Value};
use nearhop_files::{Options, read};

const K: usize = 10;
const RECALL: Effort = Effort::Recall(0.95);
const TENANTS: i64 = 10;
const DOCUMENT_ROWS: i64 = 5;
const DURABLE_ADDS: usize = 100;
/// A job that changes nothing is repeated for this many seconds, and its best run counts.
const PATIENCE: f64 = 0.1;
/// A search with a recall target first runs this many times, so that its audit settles.
const SETTLING_RUNS: usize = 4;

#[derive(Default)]
struct Rates(BTreeMap<String, f64>);

impl Rates {
    fn time<T>(&mut self, name: &str, items: usize, patience: f64, job: impl Fn() -> Result<T>) -> Result<T> {
        let best = self.0.entry(name.into()).or_default();
        let first = Instant::now();
        loop {
            let start = Instant::now();
            let result = job()?;
            *best = best.max(items as f64 / start.elapsed().as_secs_f64());
            if first.elapsed().as_secs_f64() >= patience {
                return Ok(result);
            }
        }
    }

    fn time_settled<T>(&mut self, name: &str, items: usize, job: impl Fn() -> Result<T>) -> Result<T> {
        (0..SETTLING_RUNS).try_for_each(|_| job().map(drop))?;
        self.time(name, items, PATIENCE, job)
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let [_, base, queries, metric, pair_radius, beams @ ..]: [String; 8] =
        std::env::args().collect::<Vec<_>>().try_into().map_err(|_| "expected BASE QUERIES METRIC RADIUS EF EF EF")?;
    let beams = beams.iter().map(|ef| ef.parse().map(Effort::Ef)).collect::<std::result::Result<Vec<_>, _>>()?;
    let base = read(base, &Options::default())?;
    let queries = read(queries, &Options::default())?;
    let index = Index::new(base.dim, metric.parse()?)?;
    let mut rates = Rates::default();
    let size = base.len();
    let count = queries.len();
    let singles = || queries.values.chunks(base.dim);
    let with = |effort| Search { effort, threads: Some(1), ..Search::default() };
    let search = |k, options| index.search_with(&queries.values, k, &options);

    rates.time("build", size, 0.0, || index.add(&base.values))?;
    for (k, &beam) in [1, K, 100].into_iter().zip(&beams) {
        rates.time(&format!("search k={k}"), count, PATIENCE, || search(k, with(beam)))?;
    }
    let one = |query| index.search_with(query, K, &with(beams[1])).map(drop);
    rates.time("one by one", count, PATIENCE, || singles().try_for_each(one))?;
    rates.time("first queries", count, 0.0, || search(K, with(Effort::Target)))?;
    rates.time_settled("default", count, || search(K, with(Effort::Target)))?;
    rates.time("knn_graph", size, 0.0, || index.knn_graph(K, &with(RECALL)))?;
    let mut attributes = AttributeTable::default();
    for row in 0..size as i64 {
        attributes.push([("tenant", Value::from(row % TENANTS)), ("document", Value::from(row / DOCUMENT_ROWS))])?;
    }
    index.update(&index.keys(), &attributes)?;
    let tenant = Condition::eq("tenant", 0);
    rates
        .time_settled("where", count, || search(K, Search { filter: Some(Filter::Where(&tenant)), ..with(RECALL) }))?;
    rates.time_settled("group_by", count, || search(K, Search { group_by: Some("document"), ..with(RECALL) }))?;
    if metric != "ip" {
        let pair_radius = pair_radius.parse()?;
        rates.time("pairs", size, PATIENCE, || index.pairs(pair_radius, &with(RECALL)))?;
    }
    let exact = rates.time("exact", count, PATIENCE, || search(K, with(Effort::Exact)))?;

    let mut radii: Vec<f32> = exact.rows().map(|(_, distances)| distances[K - 1]).collect();
    let radius = *radii.select_nth_unstable_by(count / 2, f32::total_cmp).1;
    let around = |query| index.search_radius(query, radius, &with(RECALL)).map(drop);
    rates.time_settled("radius", count, || singles().try_for_each(around))?;

    let folder = tempfile::tempdir()?;
    rates.time("save", size, 0.0, || index.save(folder.path().join("index")))?;
    rates.time("load", size, 0.0, || Index::load(folder.path().join("index")))?;
    let opened = Index::open(folder.path().join("index"))?;
    let durable = || singles().take(DURABLE_ADDS).try_for_each(|vector| opened.add(vector).map(drop));
    rates.time("durable add", DURABLE_ADDS, 0.0, durable)?;
    rates.time("add one", count, 0.0, || singles().try_for_each(|vector| index.add(vector).map(drop)))?;
    let keys: Vec<_> = (0..count as u64).map(Key::Int).collect();
    rates.time("remove", count, 0.0, || index.remove(&keys))?;
    println!("{}", serde_json::to_string(&rates.0)?);
    Ok(())
}
