//! Committing a transaction. Its rows are linked as keyless nodes, which no search returns, and then all keys change
//! in one step.

use rand::seq::SliceRandom;

use super::add::Labels;
use super::draft::Draft;
use super::handle::Index;
use super::merge::PART_VALUES;
use super::writer::{Writer, if_memory_allows};
use crate::attributes::Record;
use crate::base::{Key, Progress, Result, Workers, require, require_memory};
use crate::state::{Change, Purpose, State};
use crate::write::{self, Incoming};

impl Draft {
    pub fn commit(self, stored: &Index, progress: Option<Progress>) -> Result<()> {
        require!(!self.is_broken, "a part of the transaction failed, so none of it was committed");
        let Self { lock, rows, hidden, updated, .. } = self;
        let draft = rows.shared.read();
        let workers = Workers::new(None)?.reporting(progress, draft.keys.len());
        let committed = stored.write_under(lock, workers, |writer| {
            require_memory(hidden.len() * size_of::<Key>())?;
            let mut removed: Vec<Key> = hidden.iter().cloned().collect();
            removed.sort_unstable();
            writer.change(|_, _| Ok(Change::ReserveRemovals(removed.len() + draft.keys.len())))?;
            let swapped = writer.link_draft(&draft, |key| updated.contains(key)).and_then(|given| {
                writer.change(|state, _| write::make_room(state, given.len(), 0))?;
                writer.swap_keys(&draft, &removed, &given)
            });
            // Whether those are the old rows or, after a failure, the new ones.
            writer.workers.end_reports();
            writer.retire_keyless()?;
            swapped?;
            if_memory_allows(writer.refit(Incoming::default()))?;
            writer.finish()
        });
        committed.map_err(|error| error.with_added(|_| 0))
    }
}

impl Writer<'_, '_, '_> {
    /// Gives each key of the `draft` its node in the index, and its attributes.
    fn link_draft(&mut self, draft: &State, keeps_node: impl Fn(&Key) -> bool) -> Result<Vec<(Key, u32, Record)>> {
        let records: usize = draft.attributes.records().iter().map(|records| records.bytes()).sum();
        require_memory(2 * (draft.keys.len() * size_of::<(Key, u32, Record)>() + records))?;
        let mut given = Vec::with_capacity(draft.keys.len());
        let mut new = Vec::new();
        for address in draft.keys.addresses() {
            let key = draft.keys.key_at(address);
            let record = draft.attributes.fields(address).collect();
            match self.state().keys.node(&key).filter(|_| keeps_node(&key)) {
                Some(node) => given.push((key, node, record)),
                None => new.push((key, draft.keys.node_at(address), record)),
            }
        }
        new.shuffle(&mut self.state().random(Purpose::Order));
        for part in new.chunks_mut(PART_VALUES / draft.settings.dim) {
            let mut nodes: Vec<u32> = part.iter().map(|&(_, node, _)| node).collect();
            let vectors = draft.vectors.read(&nodes)?;
            self.link(&vectors, (0..part.len()).collect(), &mut Labels::Later(&mut nodes))?;
            part.iter_mut().zip(nodes).for_each(|((_, own, _), node)| *own = node);
        }
        given.append(&mut new);
        Ok(given)
    }

    fn swap_keys(&mut self, draft: &State, removed: &[Key], given: &[(Key, u32, Record)]) -> Result<()> {
        let state = self.state();
        let schema = draft.attributes.schema();
        let changes = [
            (!state.attributes.schema().covers(schema)).then(|| Change::SetSchema(schema.clone())),
            (removed.len() + given.len() > 0).then_some(Change::Rekey { removed, given }),
            (state.metadata != draft.metadata).then(|| Change::SetMetadata(draft.metadata.clone())),
        ];
        drop(state);
        self.commit.apply(&mut changes.into_iter().flatten().collect::<Vec<_>>())
    }
}
