//! Adding all of one index to another.

use std::ops::ControlFlow;

use rand::seq::SliceRandom;

use super::add::Add;
use super::handle::Index;
use crate::attributes::AttributeTable;
use crate::base::{Key, Progress, Result, require, require_memory};
use crate::state::Purpose;

/// The values that are copied at a time.
const PART_VALUES: usize = 1 << 24;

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
        require_memory(other.len() * size_of::<Key>())?;
        let mut keys = other.keys();
        let rules = self.shared.read().history.key_rules;
        rules.check_kind(&keys)?;
        other.check_mapped()?;
        self.schema().extend(&other.schema())?;
        let mut random = self.shared.read().random(Purpose::Order);
        keys.shuffle(&mut random);
        let total = keys.len();
        let rows = PART_VALUES / self.dim;
        for (part, before) in keys.chunks(rows).zip((0..).step_by(rows)) {
            let progress = &mut |done, _| progress(before + done, total);
            let added = other.rows_of(part).and_then(|(keys, vectors, attributes)| {
                self.add_with(
                    &vectors,
                    Add { keys: Some(&keys), attributes: Some(&attributes), threads: None, progress: Some(progress) },
                )
            });
            added.map_err(|error| error.with_added(|added| before + added))?;
        }
        Ok(())
    }

    /// Those of `keys` that it still holds, with their vectors and attributes.
    fn rows_of(&self, keys: &[Key]) -> Result<(Vec<Key>, Vec<f32>, AttributeTable)> {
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
