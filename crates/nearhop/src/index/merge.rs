//! Adding all of one index to another.

use std::ops::ControlFlow;

use rand::seq::SliceRandom;

use super::add::Add;
use super::handle::Index;
use crate::attributes::AttributeTable;
use crate::base::{Key, Progress, Result, require, require_memory};
use crate::state::Purpose;

/// The values that are copied at a time.
pub const PART_VALUES: usize = 1 << 24;

impl Index {
    /// Adds every vector of `other` with its key and attributes, replacing any that this index has under the same key.
    pub fn merge(&self, other: &Index) -> Result<()> {
        self.merge_with(other, &mut |_, _| ControlFlow::Continue(()))
    }

    /// [`merge`](Self::merge), reporting progress as [`Add::progress`] does.
    pub fn merge_with(&self, other: &Index, progress: Progress) -> Result<()> {
        require!(
            (self.dim, self.metric) == (other.dim, other.metric),
            "an index of dimension {} and metric {} cannot be merged into one of dimension {} and metric {}",
            other.dim,
            other.metric,
            self.dim,
            self.metric
        );
        if std::ptr::eq(self, other) {
            return Ok(());
        }
        other.refuse_in_transaction("merging from an index")?;
        other.refresh()?;
        require_memory(other.len() * size_of::<Key>())?;
        let mut keys = other.keys();
        other.check_mapped()?;
        self.add_many(|add| {
            let check = |own: &Index| {
                own.key_rules().check_new(&keys)?;
                own.schema().extend(&other.schema())
            };
            self.in_draft(|draft| check(&draft.rows)).unwrap_or_else(|| check(self))?;
            keys.shuffle(&mut self.shared.read().random(Purpose::Order));
            let total = keys.len();
            let rows = PART_VALUES / self.dim;
            for (part, before) in keys.chunks(rows).zip((0..).step_by(rows)) {
                let progress = &mut |done, _| progress(before + done, total);
                let added = other.rows_of(part).and_then(|(keys, vectors, attributes)| {
                    let attributes = Some(&attributes);
                    add(&vectors, Add { keys: Some(&keys), attributes, threads: None, progress: Some(progress) })
                });
                let kept = |added| if self.keeps_partial_adds() { before + added } else { 0 };
                added.map_err(|error| error.with_added(kept))?;
            }
            Ok(())
        })
    }

    /// Those of `keys` that it still holds, with their vectors and attributes.
    pub(super) fn rows_of(&self, keys: &[Key]) -> Result<(Vec<Key>, Vec<f32>, AttributeTable)> {
        require_memory(keys.len() * 2 * (size_of::<Key>() + size_of::<u32>()))?;
        self.read_rows(keys.len(), |state| {
            let (keys, nodes): (Vec<Key>, Vec<u32>) =
                keys.iter().filter_map(|key| Some((key.clone(), state.keys.node(key)?))).unzip();
            let mut table = AttributeTable::default();
            for address in keys.iter().filter_map(|key| state.keys.address(key)) {
                table.push(state.attributes.read(address, None)?)?;
            }
            Ok((keys, state.vectors.read(&nodes)?, table))
        })
    }
}
