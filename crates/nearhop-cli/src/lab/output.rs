//! Where a command's figures go.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nearhop_lab::Describe;
use serde::Serialize;

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained web page, with plots
    #[arg(long, value_name = "FILE.html", value_parser = super::parse::file_ending_in("html"))]
    report: Option<PathBuf>,
}

impl OutputArgs {
    /// The figures took time to get, so a failure of either output does not cost the other.
    pub fn show(&self, figures: &(impl Describe + Serialize)) -> Result<()> {
        let report = figures.describe();
        let saved = self.report.as_ref().map(|path| {
            nearhop::internal::replace_file(path, |file| file.write_all(report.to_html().as_bytes()))
                .with_context(|| path.display().to_string())
        });
        let text = if self.json { serde_json::to_string_pretty(figures)? } else { report.to_terminal() };
        let printed = writeln!(io::stdout(), "{text}");
        saved.transpose()?;
        Ok(printed?)
    }
}

/// Shows each step on standard error, if that is a terminal, until it is dropped. No thread animates it, as one would
/// disturb the timings.
pub fn status_line() -> impl Fn(&str) {
    let line =
        ProgressBar::no_length().with_style(ProgressStyle::default_spinner()).with_finish(ProgressFinish::AndClear);
    move |step| {
        line.set_message(step.to_owned());
        line.force_draw();
    }
}
