//! The one place where a [`State`] changes.

use std::mem::swap;

use super::change::{Change, Staged};
use super::key_tables::KeyTables;
use super::tables::{Contents, State};
use crate::attributes::Record;
use crate::base::{Key, Result, Workers};
use crate::graph::{Graph, Insertion};
use crate::store::Copies;

/// Fewer rows are written in less time than it takes to wake a thread.
const LEAST_SHARED_ROWS: usize = 512;

impl State {
    /// Makes a change whole or, for lack of memory, not at all. It runs no callback.
    ///
    /// Tables that are replaced are left in `change`, for the caller to drop once searches can go on.
    pub fn apply(&mut self, change: &mut Change) -> Result<()> {
        self.apply_with(change, &Workers::alone())
    }

    /// The same, with threads to share the writing of many links.
    pub fn apply_with(&mut self, change: &mut Change, workers: &Workers) -> Result<()> {
        let contents = &mut self.contents;
        match change {
            Change::Reserve { slots, vectors, key_table, copies } => {
                contents.vectors.reserve(*vectors)?;
                contents.codes.as_mut().map_or(Ok(()), |codes| codes.rows.reserve(*slots))?;
                contents.graph.reserve(*slots)?;
                contents.keys.reserve(*slots, 0)?;
                contents.keys.install(key_table);
                if copies.is_some() {
                    swap(&mut self.copies, copies);
                }
            }
            Change::SetCopies(copies) => self.copies = Some(std::mem::take(copies)),
            Change::ReserveRemovals(count) => self.sweep.reserve(*count)?,
            Change::ReplaceVectors(vectors) => {
                // Copies are found by the hash of their stored bytes.
                self.copies.take_if(|_| vectors.format.narrow != contents.vectors.format.narrow);
                swap(&mut contents.vectors, vectors);
            }
            Change::Remap(vectors, long_records) => {
                swap(&mut contents.vectors, vectors);
                contents.attributes.swap_long_records(long_records);
            }
            Change::Refit { codes, graph, fit } => {
                swap(&mut contents.codes, codes);
                if let Some(graph) = graph {
                    swap(&mut contents.graph, graph);
                }
                contents.history.fit = *fit;
                contents.calibration.provisional = true;
            }
            Change::ExtendFit(size) => contents.history.fit.size = *size,
            Change::Stage(staged) => self.stage(staged)?,
            Change::Insert { staged, keys, records, insertion } => {
                self.insert(staged, std::mem::take(keys), records, insertion, workers)?;
            }
            Change::Remove(keys) => {
                let mut tables = self.key_tables();
                let nodes: Vec<u32> = keys.iter().filter_map(|key| tables.remove(key)).collect();
                self.remove_keyless(&nodes);
            }
            Change::Rekey { removed, given } => self.rekey(removed, given)?,
            Change::Retire(nodes) => self.remove_keyless(nodes),
            Change::SetSchema(schema) => contents.attributes.swap_schema(schema)?,
            Change::ReserveUpdates(updates) => {
                let rows = [contents.graph.slots(), contents.keys.copy_rows()];
                contents.attributes.reserve(rows, updates.iter().map(|(_, record)| record))?;
            }
            Change::Update(updates) => {
                for (address, record) in *updates {
                    contents.attributes.set(*address, record)?;
                    self.journal.note(*address);
                }
            }
            Change::ReplaceRecords(records) => contents.attributes.swap_records(records),
            Change::Repair { slots, relinks } => {
                contents.graph.relink(relinks, workers);
                self.sweep.advance(slots.clone(), &mut contents.graph);
            }
            Change::Calibrate { calibration, tuning } => {
                swap(&mut contents.calibration, calibration);
                if let Some(tuning) = tuning {
                    swap(&mut contents.tuning, tuning);
                }
            }
            Change::SetMetadata(metadata) => swap(&mut contents.metadata, metadata),
            Change::Replace(replacement) => {
                swap(contents, &mut replacement.contents);
                swap(&mut self.sweep, &mut replacement.sweep);
                swap(&mut self.keyless, &mut replacement.keyless);
                swap(&mut self.copies, &mut replacement.copies);
                self.journal.restart();
            }
        }
        Ok(())
    }

    fn stage(&mut self, staged: &Staged) -> Result<()> {
        let Contents { vectors, codes, .. } = &mut self.contents;
        codes.as_mut().map_or(Ok(()), |codes| codes.rows.grow(staged.slots()))?;
        for (&row, node) in staged.new_rows.iter().zip(staged.new_nodes()) {
            vectors.set(node, staged.vector(row))?;
            if let Some(codes) = codes {
                codes.rows.row_mut(node).copy_from_slice(staged.code(row));
            }
        }
        Ok(())
    }

    fn insert(
        &mut self,
        staged: &Staged,
        keys: Vec<Key>,
        records: &[Record],
        insertion: &Insertion,
        workers: &Workers,
    ) -> Result<()> {
        let contents = &mut self.contents;
        contents.keys.reserve(staged.slots(), keys.len().saturating_sub(staged.new_rows.len()))?;
        let rows = [contents.graph.slots().max(staged.slots()), contents.keys.copy_rows() + keys.len()];
        contents.attributes.reserve(rows, records.iter())?;
        self.sweep.reserve(keys.len())?;
        contents.graph.reserve_for(&insertion.nodes)?;
        // Nothing below can fail.

        self.sweep.occupy(staged.new_rows.len());
        staged.count_in(&mut contents.history);
        for node in staged.new_nodes().take_while(|_| keys.is_empty()) {
            self.keyless.insert(node);
        }
        let (mut tables, graph, copies) = self.split();
        let mut replaced = Vec::new();
        let jobs: [Box<dyn FnOnce() -> Result<()> + Send>; 3] = [
            Box::new(|| tables.give_all(keys, &staged.nodes, records).map(|nodes| replaced = nodes)),
            Box::new(|| graph.insert(&insertion.nodes)),
            Box::new(|| {
                if let Some(copies) = copies {
                    staged.new_rows.iter().for_each(|&row| copies.insert(staged.hash(row), staged.nodes[row]));
                }
                Ok(())
            }),
        ];
        let is_large = staged.nodes.len() >= LEAST_SHARED_ROWS;
        workers.map_if(is_large, jobs.into_iter(), |job| job()).into_iter().collect::<Result<()>>()?;
        self.contents.graph.relink(&insertion.relinks, workers);
        self.remove_keyless(&replaced);
        Ok(())
    }

    fn rekey(&mut self, removed: &[Key], given: &[(Key, u32, Record)]) -> Result<()> {
        let contents = &mut self.contents;
        contents.keys.reserve(contents.graph.slots(), given.len().saturating_sub(self.keyless.len()))?;
        let rows = [contents.graph.slots(), contents.keys.copy_rows() + given.len()];
        contents.attributes.reserve(rows, given.iter().map(|(.., record)| record))?;
        // Nothing below can fail.

        let mut tables = self.key_tables();
        for key in removed.iter().chain(given.iter().map(|(key, ..)| key)) {
            if let Some(node) = tables.remove(key).filter(|&node| !tables.keys.live().contains(node)) {
                tables.keyless.insert(node);
            }
        }
        given.iter().try_for_each(|(key, node, record)| tables.give(key.clone(), *node, record))
    }

    fn key_tables(&mut self) -> KeyTables<'_> {
        self.split().0
    }

    /// The parts that an insertion changes, each of which needs none of the others.
    fn split(&mut self) -> (KeyTables<'_>, &mut Graph, Option<&mut Copies>) {
        let Self { contents, keyless, journal, copies, .. } = self;
        let Contents { keys, attributes, history, graph, .. } = contents;
        (KeyTables { keys, attributes, rules: &mut history.key_rules, keyless, journal }, graph, copies.as_mut())
    }

    /// Ends a change to the keys: takes out of the graph those of `nodes` that are left without one.
    fn remove_keyless(&mut self, nodes: &[u32]) {
        let Contents { graph, vectors, keys, history, .. } = &mut self.contents;
        for &node in nodes {
            if !keys.live().contains(node) && !graph.removed.contains(node) {
                if let Some(copies) = &mut self.copies {
                    copies.remove(copies.hash(vectors.row(node)), node);
                }
                self.keyless.remove(node);
                graph.mark_removed(node);
                history.removed += 1;
                self.sweep.note_removal(node);
            }
        }
        // Only a graph without a tree can lose its root.
        graph.root = graph.root.or_else(|| keys.live().iter().next());
    }
}
