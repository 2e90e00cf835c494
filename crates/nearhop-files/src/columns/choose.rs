//! The part that each column of a table plays.

use std::collections::HashSet;

use super::column::{Column, Columns, Holds};
use super::names;
use super::vector::VectorColumns;
use crate::input::UsedColumns;
use crate::{AttributeColumns, Options, Result};

/// Positions among the columns.
pub struct Chosen {
    pub vector: VectorColumns,
    pub key: Option<usize>,
    /// Whether the key is only the table's index, which must still pass an [`IndexCheck`](super::IndexCheck).
    pub key_is_index: bool,
    /// A list of positions beside a list of values, as Spark writes. A row that has any is sparse.
    pub sparse_positions: Option<usize>,
}

impl Columns {
    pub fn choose(&self, options: &Options) -> Result<Chosen> {
        let named_key =
            names::choose_keys(&self.all, |at| !self.is_typed || self.all[at].holds != Holds::Lists, options)?;
        let key = named_key.or(self.index.filter(|&at| !options.no_keys && self.all[at].could_be_keys()));
        let attributes = names::named_attributes(&self.all, options)?;
        let taken: Vec<_> = attributes.into_iter().map(|(_, at)| at).chain(named_key).collect();
        let vector = match &options.column {
            Some(wanted) => self.select(wanted)?,
            None => self.detect(&taken, key.is_some(), options)?,
        };
        let outer = self.all[vector.columns()[0]].name.strip_suffix(".values");
        let sparse_positions = outer.and_then(|outer| names::find(&self.all, &format!("{outer}.indices")));
        let key = key.filter(|key| named_key.is_some() || !vector.columns().contains(key));
        Ok(Chosen { vector, key, key_is_index: key != named_key, sparse_positions })
    }

    /// The paths of the vector and the key, and of each object that holds a part of them.
    pub fn paths_in_use(&self, chosen: &Chosen) -> HashSet<Vec<String>> {
        let paths = chosen.vector.columns().iter().chain(&chosen.key).map(|&at| &self.all[at].path);
        paths.flat_map(|path| (0..=path.len()).map(|length| path[..length].to_vec())).collect()
    }

    /// What holds the vector or the key is taken member by member, and anything else whole. An index without a name goes
    /// without saying.
    fn others(&self, in_use: &HashSet<Vec<String>>) -> impl Iterator<Item = (usize, &Column)> {
        self.all.iter().enumerate().filter(move |&(at, column)| {
            let is_bare_index = self.index == Some(at) && !column.is_named && self.has_header && column.could_be_keys();
            !is_bare_index
                && !in_use.contains(&column.path)
                && column.path.split_last().is_some_and(|(_, outer)| in_use.contains(outer))
        })
    }

    /// Each with the name that it is given.
    pub fn attributes(&self, in_use: &HashSet<Vec<String>>, options: &Options) -> Result<Vec<(String, usize)>> {
        if options.attributes != AttributeColumns::All {
            return names::named_attributes(&self.all, options);
        }
        Ok(self.others(in_use).map(|(at, column)| (column.name.clone(), at)).collect())
    }

    /// Says which columns are used, and notes those that are not.
    pub fn describe(&self, chosen: &Chosen, options: &Options, notes: &mut Vec<String>) -> Result<UsedColumns> {
        let in_use = self.paths_in_use(chosen);
        let attributes = self.attributes(&in_use, options)?;
        let is_unused =
            |column: &&Column| !attributes.iter().any(|&(_, at)| self.all[at].path.starts_with(&column.path));
        let unused: Vec<_> = self
            .others(&in_use)
            .map(|(_, column)| column)
            .filter(is_unused)
            .map(|column| column.name.as_str())
            .collect();
        names::note_unused(&unused, chosen.key.is_some(), options, notes);
        let mut in_file_order = chosen.vector.columns().to_vec();
        in_file_order.sort_unstable();
        Ok(UsedColumns {
            vector: Some(self.spell(&in_file_order)).filter(|name| !name.is_empty()),
            key: chosen.key.map(|key| self.all[key].name.clone()),
            attributes: attributes.into_iter().map(|(name, _)| name).collect(),
        })
    }
}
