//! `benchmarks/run scaling`: times each task and each serial stretch of a build, and replays them on more cores.
//!
//! Arguments: BASE METRIC. The replay has no limit on memory bandwidth, and takes every core to be as fast as this one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use nearhop::internal::{Phase, record_phases};
use nearhop::{Add, Index};
use nearhop_files::{Options, read};

/// What a helper thread is taken to need before its first task of a phase: waking, and its turn among the others.
const WAKING: Duration = Duration::from_micros(30);
const WAKING_ANOTHER: Duration = Duration::from_micros(2);

/// Each task goes to the thread that is free first.
fn replay(phase: &Phase, cores: usize) -> Duration {
    let helpers = (0..cores.min(phase.tasks.len()).saturating_sub(1) as u32).map(|at| WAKING + at * WAKING_ANOTHER);
    let mut free_at: BinaryHeap<_> = helpers.chain([Duration::ZERO]).map(Reverse).collect();
    for &task in &phase.tasks {
        free_at.peek_mut().into_iter().for_each(|mut first| first.0 += task);
    }
    phase.serial + free_at.into_iter().map(|time| time.0).max().unwrap_or_default()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, base, metric]: [String; 3] =
        std::env::args().collect::<Vec<_>>().try_into().map_err(|_| "expected BASE METRIC")?;
    let base = read(base, &Options::default())?;
    let metric = metric.parse()?;
    let build = |threads| -> nearhop::Result<Index> {
        let index = Index::new(base.dim, metric)?;
        index.add_with(&base.values, Add { threads, ..Add::default() }).map(|_| index)
    };
    let real = |threads| {
        let start = Instant::now();
        build(Some(threads)).map(|_index| start.elapsed().as_secs_f64())
    };
    let (one, two) = (real(1)?, real(2)?);
    println!("measured: {one:.2} s on one thread, {two:.2} s on two, a gain of {:.2}x", one / two);

    for cores in [2, 8, 32, 64] {
        let mut built = None;
        let phases = record_phases(cores, || built = Some(build(None)));
        built.transpose()?;
        let seconds = |cores| phases.iter().map(|phase| replay(phase, cores)).sum::<Duration>().as_secs_f64();
        let serial = phases.iter().map(|phase| phase.serial).sum::<Duration>().as_secs_f64();
        println!(
            "simulated on {cores} cores: {:.2} s of work, {:.1}% serial, a gain of {:.2}x",
            seconds(1),
            100.0 * serial / seconds(1),
            seconds(1) / seconds(cores)
        );
    }
    Ok(())
}
