use hashbrown::HashMap;

use super::term::Term;
use crate::base::{Result, require_memory, reserve_map, table_bytes};
use crate::store::RowSet;

/// What the allocator gives a set of one row.
const LEAST_SET_BYTES: usize = 32;

/// The rows that have each term.
#[derive(Default)]
pub struct Postings(HashMap<Term, RowSet>);

impl Postings {
    pub fn rows(&self, term: &Term) -> Option<&RowSet> {
        self.0.get(term)
    }

    pub fn insert(&mut self, term: Term, row: u32) -> Result<()> {
        reserve_map(&mut self.0, 1)?;
        require_memory(term.heap_bytes() + LEAST_SET_BYTES)?;
        self.0.entry(term).or_default().set(row, true);
        Ok(())
    }

    pub fn remove(&mut self, term: &Term, row: u32) {
        let Some(rows) = self.0.get_mut(term) else { return };
        rows.set(row, false);
        if rows.is_empty() {
            self.0.remove(term);
        }
    }

    pub fn bytes(&self) -> usize {
        let each = self.0.iter().map(|(term, rows)| term.heap_bytes() + rows.bytes().max(LEAST_SET_BYTES));
        table_bytes::<(Term, RowSet)>(self.0.len()) + each.sum::<usize>()
    }
}
