//! The lab through its public API. Nothing here depends on a timing.

use nearhop::{Effort, Index, Metric, Settings, Storage};
use nearhop_lab::{Dataset, Difficulty, Generator, Graph, Plan, PlanOptions, Shape, Workload};

const CLUSTERED: Shape = Shape::Clustered { clusters: 100, sigma: 0.05 };

fn reference_data(shape: Shape) -> Dataset {
    Generator::new(shape, 64, 0).unwrap().dataset(10_000, 200, Metric::Cosine).unwrap()
}

#[track_caller]
fn assert_near(measured: f64, reference: f64, tolerance: f64) {
    assert!((measured / reference - 1.0).abs() <= tolerance, "{measured} is not within {tolerance} of {reference}");
}

#[test]
fn relative_contrast_matches_the_reference() {
    let blurred = Shape::Clustered { clusters: 100, sigma: 0.25 };
    for (shape, reference) in [(Shape::Uniform, 1.363), (CLUSTERED, 3.363), (blurred, 1.393)] {
        assert_near(Difficulty::measure(&reference_data(shape)).relative_contrast, reference, 0.03);
    }
}

#[test]
fn the_naive_graph_matches_the_reference() {
    let cases = [(Shape::Uniform, 25.8, &[(64, 1459.0), (256, 4059.0)][..]), (CLUSTERED, 25.0, &[(256, 840.0)])];
    for (shape, links, distances) in cases {
        let workload = Workload::new(reference_data(shape), 10, 1).unwrap();
        let (index, _) = workload.build(&Graph::Naive.settings(0)).unwrap();
        let layers = index.stats().layers;
        assert_eq!(layers.len(), 1);
        assert_near(layers[0].mean_links, links, 0.1);
        for &(ef, reference) in distances {
            let accuracy = workload.accuracy(&index, Effort::Ef(ef)).unwrap();
            assert_eq!(accuracy.code_scores, 0.0);
            assert_near(accuracy.distances(), reference, 0.1);
        }
    }
}

#[test]
fn exact_search_agrees_with_the_independent_truth() {
    for metric in [Metric::L2, Metric::Cosine, Metric::Ip] {
        let generator = Generator::new(Shape::Uniform, 12, 4).unwrap();
        let mut base = generator.base().draw(600).unwrap();
        base.iter_mut().enumerate().for_each(|(at, value)| *value *= 1.0 + (at / 12 % 5) as f32);
        let data = Dataset::new(String::new(), 12, metric, base, generator.queries().draw(40).unwrap()).unwrap();
        let workload = Workload::new(data, 10, 1).unwrap();
        let (index, _) = workload.build(&Settings::new(12, metric)).unwrap();
        assert_eq!(workload.accuracy(&index, Effort::Exact).unwrap().recall, 1.0, "{metric}");
    }
}

#[test]
fn generated_vectors_are_seeded_unit_vectors_however_they_are_batched() {
    for shape in [Shape::Uniform, CLUSTERED, Shape::Embedding { clusters: 5 }] {
        let generator = |seed| Generator::new(shape, 20, seed).unwrap();
        let whole = generator(1).base().draw(30).unwrap();
        let again = generator(1);
        let mut rows = again.base();
        assert_eq!([rows.draw(7).unwrap(), rows.draw(23).unwrap()].concat(), whole);
        assert_ne!(generator(2).base().draw(30).unwrap(), whole);
        assert_ne!(again.queries().draw(30).unwrap(), whole);
        for vector in whole.chunks(20) {
            assert_near(vector.iter().map(|&value| f64::from(value * value)).sum(), 1.0, 1e-5);
        }
    }
}

#[test]
fn embedding_like_data_has_a_low_intrinsic_dimension() {
    let difficulty =
        |shape| Difficulty::measure(&Generator::new(shape, 96, 0).unwrap().dataset(3000, 100, Metric::Cosine).unwrap());
    let embedding = difficulty(Shape::Embedding { clusters: 10 });
    let uniform = difficulty(Shape::Uniform);
    assert!(embedding.intrinsic_dimension < 0.5 * uniform.intrinsic_dimension, "{embedding:?} {uniform:?}");
    assert!(embedding.relative_contrast > 1.2 * uniform.relative_contrast, "{embedding:?} {uniform:?}");
}

fn plan(n: usize, settings: Settings, ram: Option<u64>, sample: Option<&Dataset>) -> Plan {
    Plan::run(&PlanOptions { attribute_bytes: 0, n, settings, ram, k: 10 }, sample, &|_| ()).unwrap()
}

#[test]
fn a_plan_takes_the_fewest_shards_that_fit() {
    let n = 10_000_000;
    let ram = 4_000_000_000;
    let bytes = |n| plan(n, Settings::new(768, Metric::Cosine), None, None).footprint.total_bytes as u64;
    let shards = plan(n, Settings::new(768, Metric::Cosine), Some(ram), None).footprint.shards.unwrap();
    assert!(bytes(n.div_ceil(shards)) <= ram && ram < bytes(n.div_ceil(shards - 1)));
    assert_eq!(plan(2_500_000_000, Settings::new(8, Metric::L2), None, None).footprint.shards, Some(3));
}

#[test]
fn a_plan_from_a_sample_predicts_the_memory_of_the_whole() {
    let generator = Generator::new(Shape::Embedding { clusters: 20 }, 96, 0).unwrap();
    let settings = Settings { storage: Storage::F16, ef_construction: 40, ..Settings::new(96, Metric::Cosine) };
    let sample = generator.dataset(5000, 50, Metric::Cosine).unwrap();
    let planned = plan(20_000, settings.clone(), None, Some(&sample)).footprint.total_bytes;
    let index = Index::with_settings(settings).unwrap();
    index.add(&generator.base().draw(20_000).unwrap()).unwrap();
    assert_near(planned as f64, index.stats().memory.total() as f64, 0.05);
}
