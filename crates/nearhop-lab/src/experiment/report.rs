//! The experiments, as their reader sees them.

use super::case::{Case, CasePoint};
use super::figures::Experiment;
use super::graph::{DIM, Data, EF_CONSTRUCTION, Graph, M};
use super::setup::{CLUSTERS, CROSSOVER_RECALL, EFS, K, QUERIES, SIGMA, SORTED, STEPS};
use crate::{
    Describe, Report, Scaling, Spread,
    report::{Axis, Plot, format::*},
};

const BOTH: [Data; 2] = [Data::Uniform, Data::Clustered];

/// A figure that a sweep measures at each ef.
#[derive(Clone, Copy)]
struct Figure {
    name: &'static str,
    axis: Axis,
    of: fn(&CasePoint) -> &Spread,
    format: fn(f64) -> String,
}

const RECALL: Figure = Figure { name: "recall", axis: Axis::RECALL, of: |point| &point.recall, format: recall };
const DISTANCES: Figure =
    Figure { name: "distances", axis: Axis::log("distances per query"), of: |point| &point.distances, format: whole };
const TIME: Figure = Figure { name: "µs", axis: Axis::log("µs"), of: |point| &point.seconds, format: micros };
const TAIL: Figure =
    Figure { name: "p95/p50", axis: Axis::linear("p95 / p50"), of: |point| &point.p95_over_p50, format: number };

/// Cases to set side by side, each with its label.
type Lineup<'a> = [(&'static str, &'a Case)];

impl Describe for Experiment {
    fn describe(&self) -> Report {
        let mut report = self.environment.report("From a naive graph to HNSW");
        report.text(format!(
            "{} vectors of {DIM} dimensions under cosine; {QUERIES} queries, one at a time; k = {K}, m = {M}, \
             ef_construction = {EF_CONSTRUCTION}. Clustered data has {CLUSTERS} clusters at σ = {SIGMA}. Each figure is \
             the median over the seeds ({}), with the range in brackets.",
            count(self.n),
            self.seeds.len(),
        ));
        self.describe_findings(&mut report);
        self.describe_hypothesis(&mut report);
        self.describe_graphs(&mut report);
        self.describe_rule_and_layers(&mut report);
        self.describe_crossovers(&mut report);
        self.describe_order(&mut report);
        self.describe_references(&mut report);
        report
    }
}

impl Experiment {
    fn by_graph(&self, data: Data, graphs: &[Graph]) -> Vec<(&'static str, &Case)> {
        graphs.iter().map(|&graph| (graph.name(), self.case(data, graph))).collect()
    }

    fn describe_findings(&self, report: &mut Report) {
        report.heading("Predictions and results");
        let rows = self.findings.iter().map(|finding| {
            let verdict = match finding.held.iter().filter(|&&held| held).count() {
                0 => "failed".to_owned(),
                held if held == finding.held.len() => "held".to_owned(),
                held => format!("held in {held} of {}", finding.held.len()),
            };
            [finding.experiment.to_owned(), finding.prediction.clone(), finding.measured.clone(), verdict]
        });
        report.table(["", "prediction", "measured", "verdict"], rows);
    }

    fn describe_hypothesis(&self, report: &mut Report) {
        report.heading("Hypothesis: higher contrast gives higher recall");
        let rows = self.contrasts.iter().map(|contrast| {
            [
                contrast.sigma.map_or("uniform".to_owned(), |sigma| format!("σ = {sigma}")),
                optional(contrast.sigma, |sigma| number(sigma * (DIM as f64).sqrt())),
                contrast.relative_contrast.show(number),
                contrast.intrinsic_dimension.show(number),
            ]
        });
        report.table(["data", "σ√d", "relative contrast", "intrinsic dimension"], rows);
        let mut contrast_plot = Plot::new("Contrast against σ", Axis::log("σ"), Axis::log("relative contrast")).line(
            "clustered",
            self.contrasts.iter().filter_map(|contrast| Some((contrast.sigma?, contrast.relative_contrast.median))),
        );
        if let Some(uniform) = self.contrasts.iter().find(|contrast| contrast.sigma.is_none()) {
            contrast_plot = contrast_plot.level("uniform", uniform.relative_contrast.median);
        }
        let naive = BOTH.map(|data| (data.name(), self.case(data, Graph::Naive)));
        report.text("The naive graph on both data sets:");
        sweep_table(report, &naive, &[RECALL], &[DISTANCES, TAIL]);
        report.plots([
            contrast_plot,
            sweep_plot("Recall of the naive graph", &naive, RECALL),
            sweep_plot("Its distances per query", &naive, DISTANCES),
            sweep_plot("Its tail latency", &naive, TAIL),
        ]);
    }

    fn describe_graphs(&self, report: &mut Report) {
        report.heading("E1. The graphs and their links");
        report.facts(
            [
                ("naive", "One layer. Nodes go in one at a time and link to their nearest, by exact distance."),
                ("diverse", "As naive, with links chosen by the diversity rule."),
                ("layered", "As diverse, with layers: the HNSW of the paper."),
                ("rounds", "As layered, with nodes inserted in rounds, on all threads."),
                ("coded", "As rounds, with walks that score codes, and the tuned rule."),
                ("default", "As coded, with the order of insertion left to the engine."),
            ]
            .map(|(name, meaning)| (name, meaning.to_owned())),
        );
        let rows = self.cases.iter().map(|case| {
            [
                case.data.name().to_owned(),
                case.graph.name().to_owned(),
                number(case.build_seconds.median),
                case.links_per_node.show(number),
                optional((case.data != Data::Uniform).then_some(&case.crossing), |crossing| crossing.show(percent)),
                case.unreachable.show(whole),
            ]
        });
        report.table(["data", "graph", "build s", "links per node", "across clusters", "unreachable"], rows);
        report.text(format!(
            "On clustered data, {} of the naive graph's links cross clusters at the moment they are made.",
            self.crossing_as_made.show(percent)
        ));
    }

    fn describe_rule_and_layers(&self, report: &mut Report) {
        report.heading("E2. The diversity rule, on clustered data");
        let lineup = self.by_graph(Data::Clustered, &[Graph::Naive, Graph::Diverse]);
        sweep_table(report, &lineup, &[RECALL], &[DISTANCES]);
        report.plots([sweep_plot("Recall", &lineup, RECALL), sweep_plot("Distances per query", &lineup, DISTANCES)]);

        for data in BOTH {
            report.heading(format!("E3. Layers, on {} data", data.name()));
            sweep_table(
                report,
                &self.by_graph(data, &[Graph::Diverse, Graph::Layered]),
                &[],
                &[RECALL, DISTANCES, TIME],
            );
        }
    }

    fn describe_crossovers(&self, report: &mut Report) {
        report.heading("E4. Compiled code against the exact scan");
        let mut plots = Vec::new();
        for data in BOTH {
            let lineup = self.by_graph(data, &STEPS);
            let scan = self.case(data, Graph::Default).scan_seconds.median;
            report.text(format!("On {} data, where a scan takes {}:", data.name(), duration(scan)));
            sweep_table(report, &lineup, &[], &[RECALL, TIME]);
            let title = format!("Recall against speed, {} data", data.name());
            let plot = Plot::new(title, Axis::RECALL, Axis::log("queries/s")).level("exact scan", scan.recip());
            plots.push(lineup.iter().fold(plot, |plot, (name, case)| {
                plot.line(*name, case.sweep.iter().map(|point| (point.recall.median, point.seconds.median.recip())))
            }));
        }
        report.plots(plots);

        report
            .text(format!("The speed-up over the scan at recall {CROSSOVER_RECALL}, until the graph's lead is clear:"));
        let scalings = self.crossovers.iter().flat_map(|case| &case.by_seed);
        let longest = scalings.map(|scaling| &scaling.sizes).max_by_key(|sizes| sizes.len());
        let sizes: Vec<usize> = longest.into_iter().flatten().map(|size| size.n).collect();
        let mut header = vec!["vectors".to_owned()];
        let mut rows: Vec<_> = sizes.iter().map(|&n| vec![count(n)]).collect();
        let mut plot = Scaling::plot(CROSSOVER_RECALL);
        for case in &self.crossovers {
            let speed_ups: Vec<f64> = (0..sizes.len()).map(|step| case.speed_up_at(step).median).collect();
            header.push(format!("{}\n{}", case.graph.name(), case.data.name()));
            rows.iter_mut().zip(&speed_ups).for_each(|(row, &speed_up)| row.push(times(speed_up)));
            let name = format!("{}, {}", case.graph.name(), case.data.name());
            plot = plot.line(name, sizes.iter().map(|&n| n as f64).zip(speed_ups));
        }
        report.table(header, rows);
        report.plots([plot]);
    }

    fn describe_order(&self, report: &mut Report) {
        report.heading("Shuffled against sorted insertion");
        report
            .text("Recall when the clustered vectors arrive in random order, and when they arrive cluster by cluster:");
        let rows = SORTED.into_iter().flat_map(|graph| {
            let orders = [("shuffled", Data::Clustered), ("sorted", Data::Sorted)];
            orders.into_iter().filter(move |&(_, data)| data == Data::Sorted || STEPS.contains(&graph)).map(
                move |(order, data)| {
                    let recalls = [16, 64, 256].map(|ef| self.case(data, graph).at(ef).recall.show(recall));
                    [&[graph.name().to_owned(), order.to_owned()][..], &recalls].concat()
                },
            )
        });
        report.table(["graph", "order", "ef 16", "ef 64", "ef 256"], rows);
        report.plots([sweep_plot("Recall after sorted insertion", &self.by_graph(Data::Sorted, &SORTED), RECALL)]);
    }

    fn describe_references(&self, report: &mut Report) {
        if self.references.is_empty() {
            return;
        }
        report.heading("The naive graph against one written in Python");
        let rows = self.references.iter().map(|reference| {
            let ratio = reference.measured.median / reference.reported;
            [reference.figure.to_owned(), number(reference.reported), reference.measured.show(number), times(ratio)]
        });
        report.table(["figure", "reported", "measured", "ratio"], rows);
    }
}

/// A row per ef, and a column per case and figure: first those shown with their range, then those without.
fn sweep_table(report: &mut Report, lineup: &Lineup, with_range: &[Figure], plain: &[Figure]) {
    let figures = with_range.iter().map(|figure| (figure, true)).chain(plain.iter().map(|figure| (figure, false)));
    let columns: Vec<_> = figures.flat_map(|figure| lineup.iter().map(move |case| (figure, case))).collect();
    let header = columns.iter().map(|((figure, _), (name, _))| format!("{name}\n{}", figure.name));
    let rows = EFS.map(|ef| {
        let cells = columns.iter().map(|&((figure, ranged), (_, case))| {
            let spread = (figure.of)(case.at(ef));
            if ranged { spread.show(figure.format) } else { (figure.format)(spread.median) }
        });
        std::iter::once(count(ef)).chain(cells).collect::<Vec<_>>()
    });
    report.table(std::iter::once("ef".to_owned()).chain(header), rows);
}

fn sweep_plot(title: &str, lineup: &Lineup, figure: Figure) -> Plot {
    lineup.iter().fold(Plot::new(title, Axis::log("ef"), figure.axis), |plot, (name, case)| {
        plot.line(*name, case.sweep.iter().map(|point| (point.ef as f64, (figure.of)(point).median)))
    })
}
