//! What commands say when they finish, and on the way.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

/// Tells the user what was guessed or passed over in a file.
pub(crate) fn notes(path: &Path, notes: &[impl Display]) {
    for note in notes {
        let _ = writeln!(io::stderr(), "note: {}: {note}", path.display());
    }
}

#[derive(Args)]
pub(crate) struct Summary {
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

impl Summary {
    pub(crate) fn print(&self, sentence: String, figures: Value) -> Result<()> {
        let line = if self.json { figures.to_string() } else { sentence };
        Ok(writeln!(io::stdout(), "{line}")?)
    }
}

/// "1 vector", "2 vectors".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
