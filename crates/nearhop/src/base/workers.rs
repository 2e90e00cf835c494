//! The threads of one call.
//!
//! No pool outlives its call, so a forked child inherits no dead workers, and one call never queues behind another.

use std::cell::{Cell, RefCell};
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::allocate::can_allocate;
use super::error::{Error, Result, require};
use super::mutex::lock;
use super::timeline::{record, recorded_cores};

/// Told how many of a call's rows are done, and how many there are. `Break` stops the call.
pub type Progress<'a> = &'a mut dyn FnMut(usize, usize) -> ControlFlow<()>;

/// A thread's stack and its share of the allocator take up to this much address space, which may be limited...
const THREAD_BYTES: usize = 128 << 20;
/// ...though seldom to more than this.
const AMPLE_BYTES: usize = 1 << 30;

/// More threads than cores only add switching, but a few more let any machine show that results do not depend on them.
const THREADS_PER_CORE: usize = 4;

/// More even out the threads' loads, and cost more to hand out.
const TASKS_PER_THREAD: usize = 8;

pub struct Workers<'a> {
    threads: usize,
    /// As many as the most tasks so far could use, since starting a thread takes as long as a few queries.
    helpers: RefCell<Option<ThreadPool>>,
    asked_for: Cell<usize>,
    progress: RefCell<Option<Progress<'a>>>,
    done: Cell<usize>,
    total: usize,
}

impl<'a> Workers<'a> {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        require!(threads != Some(0), "threads must be at least 1");
        let threads = threads
            .map_or_else(|| recorded_cores().unwrap_or_else(cores), |threads| threads.min(THREADS_PER_CORE * cores()));
        Ok(Self { threads, ..Self::alone() })
    }

    /// The calling thread alone, with no callback.
    pub fn alone() -> Self {
        Self {
            threads: 1,
            helpers: RefCell::new(None),
            asked_for: Cell::new(0),
            progress: RefCell::new(None),
            done: Cell::new(0),
            total: 0,
        }
    }

    pub fn reporting(self, progress: Option<Progress<'a>>, total: usize) -> Self {
        Self { progress: RefCell::new(progress), total, ..self }
    }

    /// For work that it is too late to stop.
    pub fn end_reports(&mut self) {
        self.progress.take();
    }

    /// How many of `items` make a task: the most of `sizes`, or fewer to keep all threads busy.
    pub fn task_size(&self, items: usize, sizes: RangeInclusive<usize>) -> usize {
        let (least, most) = sizes.into_inner();
        if self.threads == 1 { most } else { (items / (TASKS_PER_THREAD * self.threads)).clamp(least.min(most), most) }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn advance(&self, rows: usize) {
        self.done.set(self.done.get() + rows);
    }

    pub fn done(&self) -> usize {
        self.done.get()
    }

    /// Reports progress, and fails if the caller wants to stop.
    pub fn report(&self) -> Result<()> {
        match self.progress.borrow_mut().as_mut().map(|progress| progress(self.done.get(), self.total)) {
            Some(ControlFlow::Break(())) => Err(Error::Interrupted { added: self.done.get() }),
            _ => Ok(()),
        }
    }

    /// The results of `work` on each task, in order.
    pub fn map<T, R: Send>(&self, tasks: impl Tasks<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        self.run(tasks, work, || true)
    }

    /// As [`Self::map`], but on this thread alone unless the job `is_large` enough to pay for waking others.
    pub fn map_if<T, R: Send>(&self, is_large: bool, tasks: impl Tasks<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        if is_large { self.map(tasks, work) } else { tasks.map(work).collect() }
    }

    /// As [`Self::map`], for work that the caller may stop part-way.
    pub fn try_map<T, R: Send>(&self, tasks: impl Tasks<T>, work: impl Fn(T) -> R + Sync) -> Result<Vec<R>> {
        let mut outcome = Ok(());
        let results = self.run(tasks, work, || {
            outcome = self.report();
            outcome.is_ok()
        });
        outcome.map(|()| results)
    }

    /// The calling thread works too, and asks `go_on` between its tasks.
    fn run<T, R: Send>(
        &self,
        tasks: impl Tasks<T>,
        work: impl Fn(T) -> R + Sync,
        mut go_on: impl FnMut() -> bool,
    ) -> Vec<R> {
        let helpers = self.threads.min(tasks.len()).saturating_sub(1);
        if helpers > 0 && recorded_cores().is_some() {
            return record(|end_task| tasks.map(work).inspect(|_| end_task()).collect());
        }
        if helpers > self.asked_for.get() {
            self.asked_for.set(helpers.max(2 * self.asked_for.get()).min(self.threads - 1));
            self.helpers.replace(start_pool(self.asked_for.get()));
        }
        let pool = self.helpers.borrow();
        let Some(pool) = pool.as_ref().filter(|_| helpers > 0) else {
            return tasks.map_while(|task| go_on().then(|| work(task))).collect();
        };
        let results = Mutex::new(Vec::with_capacity(tasks.len()));
        let queue = Mutex::new(Some(tasks.enumerate()));
        let take_one = || {
            let next = lock(&queue).as_mut().and_then(Iterator::next);
            next.map(|(at, task)| (at, work(task))).map(|result| lock(&results).push(result)).is_some()
        };
        pool.in_place_scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| while take_one() {});
            }
            while go_on() && take_one() {}
            *lock(&queue) = None;
        });
        let mut results = std::mem::take(&mut *lock(&results));
        results.sort_unstable_by_key(|&(at, _)| at);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// None if the system has no threads to give, or no memory for them.
fn start_pool(threads: usize) -> Option<ThreadPool> {
    let has_room = can_allocate(AMPLE_BYTES.min(threads * THREAD_BYTES));
    has_room.then(|| ThreadPoolBuilder::new().num_threads(threads).build().ok())?
}

/// It takes no lock, which a forked child could find held.
fn cores() -> usize {
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Relaxed) == 0 {
        CORES.store(std::thread::available_parallelism().map_or(1, usize::from), Relaxed);
    }
    CORES.load(Relaxed)
}

pub trait Tasks<T>: ExactSizeIterator<Item = T> + Send {}
impl<T, I: ExactSizeIterator<Item = T> + Send> Tasks<T> for I {}
