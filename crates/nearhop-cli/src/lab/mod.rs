//! The commands that measure: their arguments and their output. The work is done in `nearhop_lab`.

mod bench;
mod experiment;
mod generate;
mod input;
mod inspect;
mod output;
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

/// Parses a count that must not be zero.
fn positive() -> clap::builder::RangedU64ValueParser<usize> {
    (1..).into()
}

/// Parses the name of a file to write. Insisting on its extension keeps a slip from replacing an index or an input.
fn file_ending_in(extension: &'static str) -> impl Fn(&str) -> Result<std::path::PathBuf, String> + Clone {
    move |name| {
        let path = std::path::PathBuf::from(name);
        let matches = path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension));
        if matches { Ok(path) } else { Err(format!("the file's name must end in .{extension}")) }
    }
}
