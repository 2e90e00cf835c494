//! What a reader needs to know about the machine in order to judge a timing.

use serde::Serialize;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::report::Report;

/// The conditions at the start of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Environment {
    pub version: &'static str,
    pub cpu: String,
    pub instruction_set: &'static str,
    /// Threads that build. Searches are timed on one.
    pub threads: usize,
    /// Over the last minute; 0 where the system does not tell.
    pub load_average: f64,
    pub seed: u64,
}

impl Environment {
    pub(crate) fn capture(seed: u64) -> Self {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let cpu = system.as_ref().ok().and_then(|system| system.cpus().first());
        Self {
            version: env!("CARGO_PKG_VERSION"),
            cpu: cpu.map_or("unknown CPU", |cpu| cpu.brand()).to_owned(),
            instruction_set: nearhop::stats::instruction_set(),
            threads: rayon::current_num_threads(),
            load_average: System::load_average().map_or(0.0, |load| load.one),
            seed,
        }
    }

    /// Starts a report with these conditions under its title.
    pub(crate) fn report(&self, title: impl Into<String>) -> Report {
        let Self { version, cpu, instruction_set, threads, load_average, seed } = self;
        let conditions = format!(
            "nearhop {version}; {cpu}; {instruction_set}; threads: {threads}; load average {load_average:.2}; seed {seed}"
        );
        Report::new(title, conditions)
    }
}
