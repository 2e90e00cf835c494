//! Stepping a few walks in turn on one thread, so that one's reads overlap another's arithmetic.

use std::cell::RefCell;

use super::walk::Walk;

/// More hide more of the wait for memory, and crowd each other out of the cache.
const WALKS_AT_ONCE: usize = 3;

thread_local! {
    /// Walks keep their buffers between calls.
    static SPARE: RefCell<Vec<Walk>> = const { RefCell::new(Vec::new()) };
}

/// Numbered jobs, such as queries or insertions, that each steer a walk.
pub trait Walker {
    fn start(&mut self, job: usize, walk: &mut Walk);

    /// Takes the walk a step further. Returns false once it has searched a layer.
    fn step(&mut self, job: usize, walk: &mut Walk) -> bool;

    /// Uses what the walk found there, and may send it on.
    fn end_layer(&mut self, job: usize, walk: &mut Walk) -> Next;
}

#[derive(PartialEq)]
pub enum Next {
    Step,
    Done,
}

/// Runs all `jobs` of a walker.
pub fn interleave(walker: &mut impl Walker, jobs: usize) {
    let mut walks = SPARE.take();
    walks.resize_with(WALKS_AT_ONCE, Walk::default);
    let mut running = [None; WALKS_AT_ONCE];
    let mut waiting = 0..jobs;
    while !waiting.is_empty() || running.iter().any(Option::is_some) {
        for (walk, current) in walks.iter_mut().zip(&mut running) {
            if current.is_none() {
                *current = waiting.next().inspect(|&job| walker.start(job, walk));
            }
            if let Some(job) = *current
                && !walker.step(job, walk)
                && walker.end_layer(job, walk) == Next::Done
            {
                *current = None;
            }
        }
    }
    SPARE.set(walks);
}
