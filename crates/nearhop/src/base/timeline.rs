//! Timing a call task by task, so that a benchmark can replay it on more cores than its machine has.

use std::cell::RefCell;
use std::time::{Duration, Instant};

/// Work on the calling thread alone, and then tasks that all threads could share.
#[derive(Debug)]
pub struct Phase {
    /// The time alone.
    pub serial: Duration,
    /// The time of each task, in the order that they are handed out.
    pub tasks: Vec<Duration>,
}

struct Recording {
    cores: usize,
    phases: Vec<Phase>,
    last_phase_end: Instant,
}

thread_local! {
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Runs `call` on this thread alone, with its work cut up as it would be for so many `cores`.
pub fn record_phases(cores: usize, call: impl FnOnce()) -> Vec<Phase> {
    RECORDING.set(Some(Recording { cores, phases: Vec::new(), last_phase_end: Instant::now() }));
    call();
    // An empty phase takes in the serial work at the end.
    record(|_| ());
    RECORDING.take().map_or_default(|recording| recording.phases)
}

/// The cores that are being recorded for.
pub(super) fn recorded_cores() -> Option<usize> {
    RECORDING.with_borrow(|recording| recording.as_ref().map(|recording| recording.cores))
}

/// Records a phase, which calls back at the end of each of its tasks.
pub(super) fn record<R>(phase: impl FnOnce(&mut dyn FnMut()) -> R) -> R {
    let start = Instant::now();
    let mut task_start = start;
    let mut tasks = Vec::new();
    // Taken, so that whatever a task runs is part of that task.
    let mut recording = RECORDING.take();
    let result = phase(&mut || tasks.push(std::mem::replace(&mut task_start, Instant::now()).elapsed()));
    if let Some(recording) = &mut recording {
        recording.phases.push(Phase { serial: start - recording.last_phase_end, tasks });
        recording.last_phase_end = Instant::now();
    }
    RECORDING.set(recording);
    result
}
