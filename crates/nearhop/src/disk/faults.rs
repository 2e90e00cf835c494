//! The points at which tests make the disk fail or lose power. Outside tests they do nothing.

use std::fs::File;
use std::io;

/// What is about to be asked of the disk.
#[cfg_attr(not(test), allow(dead_code))]
pub enum Step<'a> {
    /// A write, a change of length, a rename or a deletion.
    Change,
    Sync(&'a File),
    SyncFolder,
}

#[cfg(not(test))]
pub fn before(_: Step) -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
type Watcher = Box<dyn FnMut(Step) -> io::Result<()>>;

#[cfg(test)]
thread_local! {
    pub static WATCHER: std::cell::Cell<Option<Watcher>> = const { std::cell::Cell::new(None) };
}

#[cfg(test)]
pub fn before(step: Step) -> io::Result<()> {
    let Some(mut watcher) = WATCHER.take() else { return Ok(()) };
    let outcome = watcher(step);
    WATCHER.set(Some(watcher));
    outcome
}
