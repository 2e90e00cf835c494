//! The indexes of one kind of one attribute. Each is built by the first condition that needs it, and then kept up.

use std::sync::OnceLock;

use super::postings::Postings;
use super::ranges::Ranges;
use super::term::{Kind, Term};
use super::value::Value;
use crate::base::{Result, require_memory, reserve};
use crate::memory::delay_forks;

#[derive(Default)]
pub struct Column {
    postings: OnceLock<Box<Postings>>,
    ranges: OnceLock<Box<Ranges>>,
}

/// Hands every term of the column, with its row, to a function.
pub trait Terms: FnOnce(&mut dyn FnMut(Term, u32) -> Result<()>) -> Result<()> {}
impl<F: FnOnce(&mut dyn FnMut(Term, u32) -> Result<()>) -> Result<()>> Terms for F {}

impl Column {
    pub fn has_postings(&self) -> bool {
        self.postings.get().is_some()
    }

    pub fn has_ranges(&self) -> bool {
        self.ranges.get().is_some()
    }

    pub fn postings(&self, terms: impl Terms) -> Result<&Postings> {
        get_or_build(&self.postings, || {
            let mut postings = Postings::default();
            terms(&mut |term, row| postings.insert(term, row)).map(|()| postings)
        })
    }

    pub fn ranges(&self, terms: impl Terms) -> Result<&Ranges> {
        get_or_build(&self.ranges, || {
            let mut entries = Vec::new();
            terms(&mut |term, row| {
                require_memory(term.heap_bytes())?;
                reserve(&mut entries, 1).map(|()| entries.push((term, row)))
            })?;
            Ranges::new(entries)
        })
    }

    /// An index that cannot get the memory for this is dropped, to be built again.
    pub fn insert(&mut self, kind: Kind, value: &Value, row: u32) {
        for term in kind.terms(value) {
            if self.ranges.get_mut().is_some_and(|ranges| ranges.insert(term.clone(), row).is_err()) {
                self.ranges.take();
            }
            if self.postings.get_mut().is_some_and(|postings| postings.insert(term, row).is_err()) {
                self.postings.take();
            }
        }
    }

    pub fn remove(&mut self, kind: Kind, value: &Value, row: u32) {
        for term in kind.terms(value) {
            self.ranges.get_mut().into_iter().for_each(|ranges| ranges.remove(&term, row));
            self.postings.get_mut().into_iter().for_each(|postings| postings.remove(&term, row));
        }
    }

    pub fn bytes(&self) -> usize {
        self.postings.get().map_or(0, |postings| postings.bytes())
            + self.ranges.get().map_or(0, |ranges| ranges.bytes())
    }
}

/// Searches that race here each build it, so that none waits for another.
fn get_or_build<T>(cell: &OnceLock<Box<T>>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(built) = cell.get() {
        return Ok(built);
    }
    let mut built = Some(Box::new(build()?));
    delay_forks(|| built = built.take().and_then(|built| cell.set(built).err()));
    Ok(cell.wait())
}
