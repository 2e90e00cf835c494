//! The predictions on record, each judged seed by seed, and the figures of an independent implementation.

use super::case::{Case, CasePoint};
use super::figures::{CrossoverCase, Experiment, Finding, Reference};
use super::graph::{Data, Graph};
use super::setup::SIGMA;
use crate::{
    Spread,
    report::format::{number, percent, recall, whole},
    spread::mean,
};

impl Finding {
    /// A prediction about one figure.
    fn on(
        experiment: &'static str,
        prediction: &str,
        figure: &Spread,
        format: fn(f64) -> String,
        holds: fn(f64) -> bool,
    ) -> Self {
        let held = figure.values.iter().copied().map(holds).collect();
        Self { experiment, prediction: prediction.to_owned(), measured: figure.show(format), held }
    }
}

pub(super) fn judge(experiment: &Experiment) -> Vec<Finding> {
    let case = |data, graph| experiment.case(data, graph);
    let uniform = case(Data::Uniform, Graph::Naive);
    let naive = case(Data::Clustered, Graph::Naive);
    let diverse = case(Data::Clustered, Graph::Diverse).at(256);
    let mut findings = vec![
        hypothesis(uniform, naive),
        tail(uniform),
        Finding::on(
            "E1",
            "About 15% (10 to 20%) of the naive graph's links cross clusters as they are made",
            &experiment.crossing_as_made,
            percent,
            |share| (0.1..=0.2).contains(&share),
        ),
        Finding::on("E1", "Under 1% cross after pruning", &naive.crossing, percent, |share| share < 0.01),
        Finding::on(
            "E2",
            "The diversity rule lifts recall above 0.99 on clustered data at ef 256",
            &diverse.recall,
            recall,
            |recall| recall > 0.99,
        ),
        Finding::on(
            "E2",
            "Its distances per query there rise toward 4,000 (past 2,000)",
            &diverse.distances,
            whole,
            |distances| distances > 2000.0,
        ),
    ];
    findings.extend(
        [Data::Uniform, Data::Clustered].map(|data| layers(case(data, Graph::Diverse), case(data, Graph::Layered))),
    );
    findings.extend(experiment.crossovers.iter().map(crossover));
    findings
}

/// For each seed, a comparison of two cases at each ef, boiled down to one figure.
fn across_efs(
    (a, b): (&Case, &Case),
    compare: impl Fn(&CasePoint, &CasePoint) -> Spread,
    summarise: impl Fn(Vec<f64>) -> f64,
) -> Spread {
    let by_ef: Vec<Spread> = a.sweep.iter().zip(&b.sweep).map(|(a, b)| compare(a, b)).collect();
    let seeds = 0..a.build_seconds.values.len();
    seeds.map(|seed| summarise(by_ef.iter().map(|figure| figure.values[seed]).collect())).collect()
}

fn recall_gain(from: &CasePoint, to: &CasePoint) -> Spread {
    from.recall.zip(&to.recall, |from, to| to - from)
}

fn signed(value: f64) -> String {
    format!("{value:+.3}")
}

fn hypothesis(uniform: &Case, clustered: &Case) -> Finding {
    let least = across_efs((uniform, clustered), recall_gain, |leads| leads.into_iter().fold(f64::MAX, f64::min));
    let prediction = "On the naive graph, clustered data, with its higher contrast, has the higher recall at every ef";
    let finding = Finding::on("Hypothesis", prediction, &least, signed, |lead| lead > 0.0);
    Finding { measured: format!("its smallest lead is {}", finding.measured), ..finding }
}

fn tail(uniform: &Case) -> Finding {
    let low = &uniform.at(10).p95_over_p50;
    let high = &uniform.at(256).p95_over_p50;
    let prediction = "On uniform data, its p95/p50 latency falls as ef grows (from 1.39 to 1.13)";
    let finding =
        Finding::on("Hypothesis", prediction, &low.zip(high, |low, high| low - high), signed, |fall| fall > 0.0);
    Finding { measured: format!("from {} to {}", number(low.median), number(high.median)), ..finding }
}

fn layers(flat: &Case, layered: &Case) -> Finding {
    let change = |figure: fn(&CasePoint) -> &Spread| {
        across_efs((flat, layered), |flat, layered| figure(flat).zip(figure(layered), |from, to| to / from - 1.0), mean)
    };
    let time = change(|point| &point.seconds);
    let recall = change(|point| &point.recall);
    let show = |change: &Spread| change.show(|change| format!("{:+.1}%", 100.0 * change));
    Finding {
        experiment: "E3",
        prediction: format!(
            "On {} data, layers help latency far more than recall (by 5% or more, and twice as much, over all efs)",
            flat.data.name()
        ),
        measured: format!(
            "latency {}, distances {}, recall {}",
            show(&time),
            show(&change(|point| &point.distances)),
            show(&recall)
        ),
        held: time.values.iter().zip(&recall.values).map(|(time, recall)| -time >= (2.0 * recall).max(0.05)).collect(),
    }
}

fn crossover(case: &CrossoverCase) -> Finding {
    Finding {
        experiment: "E4",
        prediction: format!(
            "Compiled, the crossover falls from about 150,000 to under 10,000: {} graph, {} data",
            case.graph.name(),
            case.data.name()
        ),
        measured: case.summary(),
        held: case.by_seed.iter().map(|seed| seed.crossover.is_some_and(|at| at.is_under(10_000))).collect(),
    }
}

pub(super) fn references(experiment: &Experiment) -> Vec<Reference> {
    let contrast = |sigma| {
        let found = experiment.contrasts.iter().find(|contrast| contrast.sigma == sigma);
        &found.expect("a sigma that `run` measures").relative_contrast
    };
    let [uniform, clustered] = [Data::Uniform, Data::Clustered].map(|data| experiment.case(data, Graph::Naive));
    let figures = [
        ("Relative contrast, uniform", 1.363, contrast(None)),
        ("Relative contrast, clustered", 3.363, contrast(Some(SIGMA))),
        ("Relative contrast, σ = 0.25", 1.393, contrast(Some(0.25))),
        ("Links per node, uniform", 25.8, &uniform.links_per_node),
        ("Links per node, clustered", 25.0, &clustered.links_per_node),
        ("Distances at ef 64, uniform", 1459.0, &uniform.at(64).distances),
        ("Distances at ef 256, uniform", 4059.0, &uniform.at(256).distances),
        ("Distances at ef 256, clustered", 840.0, &clustered.at(256).distances),
        ("Recall at ef 256, uniform", 0.993, &uniform.at(256).recall),
        ("Recall at ef 256, clustered", 0.967, &clustered.at(256).recall),
        ("Speed-up at ef 64, uniform", 0.1, &uniform.speed_up_at(64)),
        ("Speed-up at ef 64, clustered", 0.3, &clustered.speed_up_at(64)),
    ];
    figures.map(|(figure, reported, measured)| Reference { figure, reported, measured: measured.clone() }).into()
}
