//! What an index costs on one data set, and what each ef buys.

mod advice;
mod measure;
mod report;

pub use measure::{Bench, BenchOptions, Build, SweepPoint};
use nearhop::Result;

use crate::{Dataset, Status};

impl Bench {
    pub fn run(data: Dataset, options: &BenchOptions, status: Status) -> Result<Self> {
        let bench = Self::measure(data, options, status)?;
        Ok(Self { advice: advice::advise(&bench), ..bench })
    }
}
