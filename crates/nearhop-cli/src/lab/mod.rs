//! The commands that measure: their arguments and their output. The work is done in `nearhop_lab`.

mod bench;
mod experiment;
mod generate;
mod input;
mod inspect;
mod output;
mod parse;
mod plan;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check an index, and show its graph, codes, memory and measured recall
    Inspect(inspect::Inspect),
    /// Measure recall, speed and memory on your vectors, or on generated ones
    Bench(bench::Bench),
    /// Test predictions about HNSW, from a naive graph to the default engine
    Experiment(experiment::Experiment),
    /// Work out memory and shards, and estimate build time and speed from a sample
    Plan(plan::Plan),
    /// Write seeded synthetic vectors to a .npy file
    Generate(generate::Generate),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Inspect(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Experiment(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Generate(command) => command.run(),
        }
    }
}
