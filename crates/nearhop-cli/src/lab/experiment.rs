use nearhop_lab::ExperimentOptions;

use super::output::{OutputArgs, status_line};

#[derive(clap::Args)]
pub struct Experiment {
    /// Vectors in each data set; the predictions were made for the default
    #[arg(long, default_value_t = ExperimentOptions::N)]
    n: usize,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many seeds to repeat everything with
    #[arg(long, value_name = "N", default_value_t = 3)]
    seeds: usize,
    /// Timed passes through the queries
    #[arg(long, value_name = "N", default_value_t = 3)]
    repeats: usize,
    #[command(flatten)]
    output: OutputArgs,
}

impl Experiment {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { n, seed, seeds, repeats, output } = self;
        let experiment = nearhop_lab::Experiment::run(&ExperimentOptions { n, seed, seeds, repeats }, &status_line())?;
        output.show(&experiment)
    }
}
