//! The nearhop lab: what an index costs, what recall it gives, and why.
//!
//! [`Bench`], [`Experiment`], [`Inspection`] and [`Plan`] each hold the figures of one command. They serialise as they
//! are, and describe themselves as a [`Report`], which renders to a terminal or to a web page.

mod bench;
mod dataset;
mod default_search;
mod environment;
mod experiment;
mod generate;
mod inspect;
mod plan;
mod report;
mod run;
mod scaling;
mod shards;
mod spread;
mod truth;
mod workload;

pub use bench::{Bench, BenchOptions, Build, SweepPoint};
pub use dataset::{Dataset, Reservoir};
pub use default_search::DefaultSearch;
pub use environment::Environment;
pub use experiment::{
    Case, CasePoint, Contrast, CrossoverCase, Data, Experiment, ExperimentOptions, Finding, Graph, Reference,
};
pub use generate::{Generator, Rows, Shape};
pub use inspect::Inspection;
pub use plan::{Estimate, Footprint, Plan, PlanOptions};
pub use report::{Describe, Report};
pub use run::Status;
pub use scaling::{Crossover, Scaling, SizePoint};
pub use shards::ShardInspection;
pub use spread::Spread;
pub use truth::Difficulty;
pub use workload::{Accuracy, Measurement, Timing, Workload};
