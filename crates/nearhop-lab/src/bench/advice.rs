//! What to do about a bench's figures, in plain words.

use nearhop::Storage;
use nearhop::limits::MAX_EF;

use super::measure::{Bench, Build};
use crate::report::format;

/// How far under its target a measured recall may fall, beyond sampling error, before it counts as a miss.
const TARGET_SLACK: f64 = 0.01;
/// Doubling ef usually halves the misses or better. A sweep that keeps this share of them has levelled off.
const PLATEAU: f64 = 0.75;
/// Below this relative contrast, every method must look at much of the data.
const LOW_CONTRAST: f64 = 1.5;
/// The share of memory above which narrower storage is worth a mention.
const MOSTLY_VECTORS: f64 = 0.6;

/// Most of it concerns the build that is fastest at the recall target.
pub(super) fn advise(bench: &Bench) -> Vec<String> {
    let merit = |build: &Build| match build.first_on_target() {
        Some(point) => 1.0 + point.measured_speed_up,
        None => build.sweep.last().map_or(0.0, |point| point.measured.accuracy.recall),
    };
    let Some(best) = bench.builds.iter().max_by(|a, b| merit(a).total_cmp(&merit(b))) else { return Vec::new() };
    // Where the storage is what holds recall down, no advice on searching would help.
    let searching = match lossy_storage(bench, best) {
        Some(advice) => [Some(advice), None],
        None => [Some(target(bench, best)), effort(bench, best)],
    };
    let building = [construction(best), contrast(bench), memory(best)];
    let winner = (bench.builds.len() > 1).then(|| winner(best));
    [winner].into_iter().chain(searching).chain(building).flatten().collect()
}

fn lossy_storage(bench: &Bench, build: &Build) -> Option<String> {
    let storage = build.stats.storage;
    let goal = build.stats.recall;
    let ceiling = bench.exact.accuracy.recall;
    (storage != Storage::F32 && ceiling < goal && build.first_on_target().is_none()).then(|| {
        format!(
            "With vectors stored as {storage}, even an exact scan has recall {}, short of {goal}: use a wider storage.",
            format::recall(ceiling)
        )
    })
}

fn winner(best: &Build) -> String {
    let reason = if best.first_on_target().is_some() { "is the fastest at" } else { "comes nearest to" };
    format!("Of these builds, {} {reason} recall {}. What follows is about that one.", best.name(), best.stats.recall)
}

fn target(bench: &Bench, build: &Build) -> String {
    let accuracy = build.target.accuracy;
    let goal = build.stats.recall;
    let recall = format::recall(accuracy.recall);
    if accuracy.recall + accuracy.recall_margin < goal - TARGET_SLACK {
        return format!(
            "With no ef given, recall against the original vectors is {recall}, short of the target of {goal}."
        );
    }
    let pace = match build.target_ef {
        Some(ef) => {
            let speed_up = format::times(bench.exact.timing.seconds() / build.target.timing.seconds());
            format!(
                "gives a typical query a beam of {ef}, and gets recall {recall} at {speed_up} the speed of an exact scan"
            )
        }
        None => format!("scans, as it expects nothing better of the graph here, and gets recall {recall}"),
    };
    format!("You need not set ef. For a target of {goal}, the index {pace}.")
}

fn effort(bench: &Bench, build: &Build) -> Option<String> {
    let goal = build.stats.recall;
    if let Some(point) = build.first_on_target() {
        return (point.measured_speed_up < 1.0).then(|| {
            format!(
                "At recall {goal}, an exact scan of {} vectors is faster than the graph: search exactly, or accept a \
                 lower recall.",
                format::count(bench.n)
            )
        });
    }
    let curve: Vec<_> = build.sweep.iter().map(|point| (point.ef, point.measured.accuracy.recall)).collect();
    let &(ef, recall) = curve.last()?;
    let recall = format::recall(recall);
    Some(if has_levelled_off(&curve) {
        format!("Recall stops rising with ef, at {recall}: raise m from {}.", build.stats.m)
    } else {
        format!("Recall is {recall} at ef {ef}, short of {goal}: try a larger ef.")
    })
}

/// Whether the last doubling of ef did little for recall.
fn has_levelled_off(curve: &[(usize, f64)]) -> bool {
    curve.last().is_some_and(|&(last_ef, last_recall)| {
        let earlier = curve.iter().rfind(|&&(ef, _)| ef <= last_ef / 2);
        earlier.is_some_and(|&(_, recall)| 1.0 - last_recall > PLATEAU * (1.0 - recall))
    })
}

fn construction(build: &Build) -> Option<String> {
    let point = build.first_on_target().filter(|point| point.measured_speed_up >= 1.0)?;
    let ef = point.ef;
    let used = build.stats.ef_construction;
    let wanted = MAX_EF.min(2 * ef);
    (used < wanted).then(|| {
        format!(
            "Build with an ef_construction of twice the ef you need: you need ef {ef}, so try {wanted}, not {used}."
        )
    })
}

fn contrast(bench: &Bench) -> Option<String> {
    let contrast = bench.difficulty.relative_contrast;
    if !contrast.is_finite() {
        return Some("The queries are copies of stored vectors, which flatters any index: use others.".to_owned());
    }
    (contrast < LOW_CONTRAST).then(|| {
        format!(
            "This data is hard for any index: a typical vector is only {} times as far from a query as the nearest. \
             A lower recall target saves much time here, and a larger m may too.",
            format::number(contrast)
        )
    })
}

fn memory(build: &Build) -> Option<String> {
    let share = build.stats.memory.vectors as f64 / build.stats.memory.total() as f64;
    (build.stats.storage == Storage::F32 && share > MOSTLY_VECTORS).then(|| {
        format!(
            "The vectors take {} of the memory. Storing them as f16 would halve that; bench with --storage f16 to see \
             what it does to recall.",
            format::percent(share)
        )
    })
}

#[cfg(test)]
mod tests {
    use nearhop::{Metric, Settings};

    use super::*;
    use crate::{BenchOptions, Generator, Shape};

    /// A real bench whose sweep is then given these recalls and this speed-up, so that no timing decides the advice.
    fn bench_with(recalls: [f64; 2], speed_up: f64, change: fn(&mut Bench)) -> Bench {
        let data = Generator::new(Shape::Uniform, 4, 0).unwrap().dataset(200, 10, Metric::L2).unwrap();
        let options = BenchOptions { builds: vec![Settings::new(4, Metric::L2)], k: 5, efs: vec![64, 128], repeats: 1 };
        let mut bench = Bench::run(data, &options, &|_| ()).unwrap();
        for (point, recall) in bench.builds[0].sweep.iter_mut().zip(recalls) {
            point.measured.accuracy.recall = recall;
            point.measured_speed_up = speed_up;
        }
        change(&mut bench);
        bench
    }

    #[test]
    fn each_symptom_gets_its_own_advice() {
        let cases = [
            ("raise m", bench_with([0.9, 0.91], 5.0, |_| ())),
            ("a larger ef", bench_with([0.9, 0.97], 5.0, |_| ())),
            ("try 256, not 200", bench_with([0.9, 0.995], 5.0, |_| ())),
            ("search exactly", bench_with([0.9, 0.995], 0.5, |_| ())),
            ("short of the target", bench_with([1.0; 2], 5.0, |bench| bench.builds[0].target.accuracy.recall = 0.8)),
            ("hard for any index", bench_with([1.0; 2], 5.0, |bench| bench.difficulty.relative_contrast = 1.2)),
            ("copies", bench_with([1.0; 2], 5.0, |bench| bench.difficulty.relative_contrast = f64::INFINITY)),
            (
                "wider storage",
                bench_with([0.9, 0.91], 5.0, |bench| {
                    bench.builds[0].stats.storage = Storage::I8;
                    bench.exact.accuracy.recall = 0.91;
                }),
            ),
        ];
        for (expected, bench) in &cases {
            let advice = advise(bench).join(" ");
            let given: Vec<_> = cases.iter().map(|case| case.0).filter(|phrase| advice.contains(phrase)).collect();
            assert_eq!(given, [*expected]);
        }
    }
}
