//! A bench, as its reader sees it.

use super::measure::{Bench, Build, SweepPoint};
use crate::{
    Describe, Measurement, Report, Scaling,
    report::{Axis, Plot, format::*},
};

impl Describe for Bench {
    fn describe(&self) -> Report {
        let mut report = self.environment.report(format!("Benchmark of {}", self.data));
        self.describe_data(&mut report);
        self.describe_builds(&mut report);
        for build in &self.builds {
            self.describe_sweep(build, &mut report);
            build.default_search.describe(false, &mut report);
        }
        self.describe_crossover(&mut report);
        report.heading("Advice");
        report.list(&self.advice);
        report
    }
}

impl Bench {
    fn describe_data(&self, report: &mut Report) {
        let difficulty = self.difficulty;
        let timing = &self.exact.timing;
        report.heading("Data");
        report.facts([
            ("Vectors", format!("{} of {} dimensions, {}", count(self.n), self.dim, self.metric)),
            ("Queries", format!("{}, k = {}, one at a time on one thread", count(self.queries), self.k)),
            ("Relative contrast", format!("{} (near 1 is hard)", number(difficulty.relative_contrast))),
            ("Intrinsic dimension", format!("{} (higher is harder)", number(difficulty.intrinsic_dimension))),
        ]);
        report.heading("Exact scan");
        let latencies = [timing.p50_seconds, timing.p95_seconds, timing.p99_seconds].map(duration);
        report.facts([
            ("Queries/s", timing.queries_per_second.show(whole)),
            ("p50, p95, p99", latencies.join(", ")),
            ("Per distance", format!("{} ns", number(self.scan_nanoseconds_per_distance))),
            ("Recall", recall(self.exact.accuracy.recall)),
        ]);
    }

    fn describe_builds(&self, report: &mut Report) {
        report.heading("Build");
        let header = [
            "m",
            "ef_construction",
            "storage",
            "time",
            "vectors/s",
            "links\nper node",
            "bytes\nper vector",
            "against\nraw",
        ];
        let rows = self.builds.iter().map(|build| {
            [
                count(build.stats.m),
                count(build.stats.ef_construction),
                build.stats.storage.to_string(),
                duration(build.build_seconds),
                whole(self.n as f64 / build.build_seconds),
                number(build.links_per_node),
                whole(build.bytes_per_vector),
                times(build.times_raw),
            ]
        });
        report.table(header, rows);
        let plot = |title, x, y, place: fn(&SweepPoint) -> (f64, f64)| {
            let line = |plot: Plot, build: &Build| plot.line(build.name(), build.sweep.iter().map(place));
            self.builds.iter().fold(Plot::new(title, x, y), line)
        };
        report.plots([
            plot("Recall against speed", Axis::RECALL, Axis::log("queries/s"), |point| {
                (point.measured.accuracy.recall, point.measured.timing.queries_per_second.median)
            }),
            plot("Distances against ef", Axis::log("ef"), Axis::log("distances per query"), |point| {
                (point.ef as f64, point.measured.accuracy.distances())
            }),
        ]);
    }

    fn describe_sweep(&self, build: &Build, report: &mut Report) {
        report.heading(format!("Search with {}", build.name()));
        let header = [
            "ef",
            "recall",
            "95%\nmargin",
            "queries/s",
            "spread",
            "p50 µs",
            "p95 µs",
            "p99 µs",
            "code\nscores",
            "exact\ndistances",
        ];
        let chosen = format!("{}*", build.target_ef.map_or("scan".to_owned(), count));
        let rows = build.sweep.iter().map(|point| search_row(count(point.ef), &point.measured));
        report.table(header, rows.chain([search_row(chosen, &build.target)]));
        report.text(format!(
            "* The default search at its recall target of {}, where each query has a beam of its own. Queries/s is the median of the timed passes ({}), \
             and the spread is half their range. Counts are per query.",
            build.stats.recall, self.repeats
        ));

        report.text(
            "The speed-up over the scan is the algorithm's factor (n / distances per query) divided by the constant \
             factor (a distance's cost in the graph / in the scan). The prediction uses the median constant factor.",
        );
        let header = [
            "ef",
            "algorithmic\nfactor",
            "ns per\ndistance",
            "constant\nfactor",
            "predicted\nspeed-up",
            "measured\nspeed-up",
        ];
        let rows = build.sweep.iter().map(|point| {
            [
                count(point.ef),
                times(point.algorithmic_factor),
                number(point.nanoseconds_per_distance),
                times(point.constant_factor),
                times(point.predicted_speed_up),
                times(point.measured_speed_up),
            ]
        });
        report.table(header, rows);
        let by_ef =
            |figure: fn(&SweepPoint) -> f64| build.sweep.iter().map(move |point| (point.ef as f64, figure(point)));
        report.plots([
            Plot::new("The speed-up, split in two", Axis::log("ef"), Axis::log("factor"))
                .line("algorithmic", by_ef(|point| point.algorithmic_factor))
                .line("constant", by_ef(|point| point.constant_factor))
                .line("predicted", by_ef(|point| point.predicted_speed_up))
                .line("measured", by_ef(|point| point.measured_speed_up)),
            Plot::new("Latency against ef", Axis::log("ef"), Axis::log("µs"))
                .line("p50", by_ef(|point| point.measured.timing.p50_seconds * 1e6))
                .line("p95", by_ef(|point| point.measured.timing.p95_seconds * 1e6))
                .line("p99", by_ef(|point| point.measured.timing.p99_seconds * 1e6)),
        ]);
        report.degrees("Nodes by their number of links on layer 0", &build.stats.degrees);
    }

    fn describe_crossover(&self, report: &mut Report) {
        let (Some(crossover), Some(first)) = (self.scaling.crossover, self.builds.first()) else { return };
        report.heading("Crossover");
        report.text(format!(
            "At recall {}, the size from which the graph beats the exact scan is {crossover} vectors, measured on \
             random samples of the data.",
            self.scaling.recall
        ));
        let rows = self.scaling.sizes.iter().map(|size| {
            [
                count(size.n),
                micros(size.scan_seconds),
                optional(size.graph_seconds, micros),
                optional(size.speed_up, times),
            ]
        });
        report.table(["vectors", "scan µs", "graph µs", "speed-up"], rows);
        report.plots([Scaling::plot(self.scaling.recall).line(first.name(), self.scaling.speed_ups())]);
    }
}

fn search_row(ef: String, Measurement { accuracy, timing }: &Measurement) -> [String; 10] {
    [
        ef,
        format!("{:.4}", accuracy.recall),
        format!("±{:.4}", accuracy.recall_margin),
        whole(timing.queries_per_second.median),
        format!("±{}", percent(timing.queries_per_second.relative())),
        micros(timing.p50_seconds),
        micros(timing.p95_seconds),
        micros(timing.p99_seconds),
        whole(accuracy.code_scores),
        whole(accuracy.exact_distances),
    ]
}
