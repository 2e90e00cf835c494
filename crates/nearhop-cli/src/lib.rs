//! The `nearhop` command. The binary and the Python package both call [`run`].

mod args;
mod change;
mod export;
mod files;
mod ingest;
mod keys;
mod lab;
mod output;
mod pairs;
mod results;
mod search;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Parser, Subcommand};
use nearhop::internal::CommandAllocator;

#[global_allocator]
static ALLOCATOR: CommandAllocator = CommandAllocator;

/// Fast nearest-neighbour search that meets the recall you ask for
#[derive(Parser)]
#[command(name = "nearhop", bin_name = "nearhop", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build an index from a vector file, or from an hnswlib or FAISS index
    Build(change::Build),
    /// Find the nearest neighbours of each query in a file
    Search(search::Search),
    /// Find every pair of vectors within a distance, or the groups of near duplicates
    Pairs(pairs::FindPairs),
    /// Add a file's vectors to an index; an existing key is replaced
    Add(change::Add),
    /// Remove keys from an index
    Remove(change::Remove),
    /// Combine indexes into one
    Merge(change::Merge),
    /// Write an index as Parquet, or as a file that hnswlib loads
    Export(export::Export),
    #[command(flatten)]
    Lab(lab::Command),
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Build(command) => command.run(),
            Self::Search(command) => command.run(),
            Self::Pairs(command) => command.run(),
            Self::Add(command) => command.run(),
            Self::Remove(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Lab(command) => command.run(),
        }
    }
}

/// Runs a command line, whose first word is the program's name.
///
/// Returns the exit code: 0 for success, 1 for a failure, 2 for wrong usage.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let command = match Cli::try_parse_from(args) {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    CommandAllocator::exit_on_failure();
    // Inside Python, nothing else flushes Rust's standard output.
    match command.run().and_then(|()| Ok(io::stdout().flush()?)) {
        Ok(()) => 0,
        // The reader has all that it wants, as in `nearhop search ... | head`.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            1
        }
    }
}
