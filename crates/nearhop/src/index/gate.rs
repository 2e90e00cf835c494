//! Where a writer waits for long reads, so that its waiting holds up no search.
//!
//! A new long read passes a waiting writer. If they all did, reads that overlap would keep it out for ever. So once
//! the writer has outwaited those that it found, a new one gives way, unless that means waiting for a much longer one.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::base::lock;

/// A read gives way only while none that is running costs more than this many times as much.
const MOST_COST_RATIO: f64 = 2.0;

#[derive(Default)]
pub struct Gate {
    passage: Mutex<Passage>,
    changed: Condvar,
}

#[derive(Default)]
struct Passage {
    running: Vec<LongRead>,
    /// How many reads have ever entered.
    entered: u64,
    writer: Writer,
}

struct LongRead {
    number: u64,
    cost: f64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Writer {
    #[default]
    Absent,
    /// Reads from the number `first_later` on came after it.
    Waiting {
        since: Instant,
        first_later: u64,
    },
    Writing,
}

impl Gate {
    /// Runs `read`, with no write beside it.
    pub fn read<R>(&self, cost: f64, read: impl FnOnce() -> R) -> R {
        let mut passage = self.give_way(lock(&self.passage), cost);
        while passage.writer == Writer::Writing {
            passage = self.changed.wait(passage).unwrap_or_else(PoisonError::into_inner);
        }
        let number = passage.entered;
        passage.entered += 1;
        passage.running.push(LongRead { number, cost });
        drop(passage);
        let _leave =
            scopeguard::guard((), |()| self.update(|passage| passage.running.retain(|read| read.number != number)));
        read()
    }

    /// Runs `write`, with no long read beside it. There must be one writer at a time.
    pub fn write<R>(&self, write: impl FnOnce() -> R) -> R {
        let mut passage = lock(&self.passage);
        if !passage.running.is_empty() {
            passage.writer = Writer::Waiting { since: Instant::now(), first_later: passage.entered };
            let is_busy = |passage: &mut Passage| !passage.running.is_empty();
            passage = self.changed.wait_while(passage, is_busy).unwrap_or_else(PoisonError::into_inner);
        }
        passage.writer = Writer::Writing;
        drop(passage);
        let _leave = scopeguard::guard((), |()| self.update(|passage| passage.writer = Writer::Absent));
        write()
    }

    /// It waits no longer than the writer has, since a running read's callback may be waiting for this very one.
    fn give_way<'a>(&self, passage: MutexGuard<'a, Passage>, cost: f64) -> MutexGuard<'a, Passage> {
        let Writer::Waiting { since, first_later } = passage.writer else { return passage };
        if passage.running.iter().any(|read| read.number < first_later || read.cost > MOST_COST_RATIO * cost) {
            return passage;
        }
        let writer = passage.writer;
        let waited = self.changed.wait_timeout_while(passage, since.elapsed(), |passage| passage.writer == writer);
        let (mut passage, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if passage.writer == writer {
            // These reads are slower than their costs said, so no other gives way until they have ended.
            passage.writer = Writer::Waiting { since, first_later: passage.entered };
        }
        passage
    }

    fn update(&self, change: impl FnOnce(&mut Passage)) {
        let mut passage = lock(&self.passage);
        // Waking costs a system call, and nobody waits unless there is a writer.
        let may_be_awaited = passage.writer != Writer::Absent;
        change(&mut passage);
        if may_be_awaited {
            self.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
    use std::thread;
    use std::time::Duration;

    use super::*;

    fn until_writer_waits(gate: &Gate) {
        while !matches!(lock(&gate.passage).writer, Writer::Waiting { .. }) {
            thread::yield_now();
        }
    }

    #[test]
    fn a_read_passes_a_writer_that_waits_for_another() {
        let gate = Gate::default();
        let written = AtomicBool::new(false);
        thread::scope(|scope| {
            gate.read(1.0, || {
                scope.spawn(|| gate.write(|| written.store(true, SeqCst)));
                until_writer_waits(&gate);
                for cost in [0.1, 1.0, 10.0] {
                    let (gate, written) = (&gate, &written);
                    assert!(!scope.spawn(move || gate.read(cost, || written.load(SeqCst))).join().unwrap());
                }
            });
        });
        assert!(written.into_inner());
    }

    #[test]
    fn a_read_that_waits_for_a_later_one_does_not_deadlock() {
        let gate = &Gate::default();
        thread::scope(|scope| {
            let (entered, has_entered) = std::sync::mpsc::channel();
            let (left, has_left) = std::sync::mpsc::channel();
            gate.read(1.0, || {
                scope.spawn(|| gate.write(|| ()));
                until_writer_waits(gate);
                scope.spawn(move || {
                    gate.read(1.0, || {
                        entered.send(()).unwrap();
                        has_left.recv().unwrap();
                        assert!(gate.read(1.0, || lock(&gate.passage).running.len() == 2));
                    });
                });
                has_entered.recv().unwrap();
            });
            left.send(()).unwrap();
        });
    }

    #[test]
    fn overlapping_reads_neither_starve_a_writer_nor_run_beside_it() {
        let gate = Gate::default();
        let reading = AtomicUsize::new(0);
        let done = AtomicBool::new(false);
        let read = || {
            reading.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(2));
            reading.fetch_sub(1, SeqCst);
        };
        let beside = thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    while !done.load(SeqCst) {
                        gate.read(1.0, read);
                    }
                });
            }
            let write = |_| {
                while reading.load(SeqCst) == 0 {
                    thread::yield_now();
                }
                gate.write(|| reading.load(SeqCst))
            };
            let beside: usize = (0..30).map(write).sum();
            done.store(true, SeqCst);
            beside
        });
        assert_eq!(beside, 0);
    }

    #[test]
    fn a_panic_leaves_it_open() {
        let gate = Gate::default();
        assert!(std::panic::catch_unwind(|| gate.read(1.0, || panic!())).is_err());
        assert!(std::panic::catch_unwind(|| gate.write(|| panic!())).is_err());
        assert_eq!(gate.read(1.0, || 1) + gate.write(|| 1), 2);
    }
}
