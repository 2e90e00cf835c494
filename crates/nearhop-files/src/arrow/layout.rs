//! Which columns of a table hold the vector, the key and the attributes, and reading rows by them.

use std::collections::HashSet;

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::part::Rows;
use super::{cells, pandas, vectors};
use crate::cell::Look;
use crate::columns::{Chosen, Column, Columns, VectorColumns};
use crate::error::quoted;
use crate::input::sparse;
use crate::{Error, Place, Result, Vectors};

/// The names that lead to a column, or to a member of one that holds structs.
pub type ColumnPath = Vec<String>;

/// What the first `rows` show. `index` names that of the data frame which they come from.
pub fn sample(rows: &Rows, index: Option<&str>) -> Columns {
    let mut all = Vec::new();
    rows.names.iter().for_each(|name| collect(&rows.columns[name], vec![name.clone()], &mut all));
    all.iter_mut().for_each(|column| column.is_named = column.name != pandas::UNNAMED);
    let index = all.iter().position(|column| Some(&*column.name) == index);
    Columns { all, index, has_header: true, is_typed: true }
}

fn collect(column: &dyn Array, path: ColumnPath, all: &mut Vec<Column>) {
    let look = |row| cells::value(column, row).map_or(Look::Other, |value| Look::of_value(&value));
    all.push(Column::new(path.clone(), (0..column.len()).map(look).collect()));
    for (field, member) in
        column.as_struct_opt().into_iter().flat_map(|outer| outer.fields().iter().zip(outer.columns()))
    {
        collect(member, [&path[..], std::slice::from_ref(field.name())].concat(), all);
    }
}

pub fn column_at<'a>(rows: &'a Rows, path: &[String]) -> Result<&'a dyn Array> {
    let member = |outer: &'a dyn Array, name: &String| outer.as_struct_opt()?.column_by_name(name).map(AsRef::as_ref);
    let found = rows.columns.get(&path[0]).and_then(|root| path[1..].iter().try_fold(root.as_ref(), member));
    found
        .ok_or_else(|| Error::new(format!("it lacks the column {}, which the first part has", quoted(&path.join(".")))))
}

#[derive(Clone)]
pub struct Layout {
    /// One that holds lists, or one for each dimension.
    vector: Vec<ColumnPath>,
    pub is_list: bool,
    sparse_positions: Option<ColumnPath>,
    key: Option<ColumnPath>,
    /// Each with its name.
    pub attributes: Vec<(String, ColumnPath)>,
}

impl Layout {
    /// Without attributes.
    pub fn new(columns: &Columns, chosen: &Chosen) -> Self {
        let path = |at: usize| columns.all[at].path.clone();
        Self {
            vector: chosen.vector.columns().iter().copied().map(path).collect(),
            is_list: matches!(chosen.vector, VectorColumns::List(_)),
            sparse_positions: chosen.sparse_positions.map(path),
            key: chosen.key.map(path),
            attributes: Vec::new(),
        }
    }

    /// The top-level columns of which any part is read.
    pub fn roots(&self) -> HashSet<&str> {
        let attributes = self.attributes.iter().map(|(_, path)| path);
        attributes.chain(&self.key).chain(&self.vector).map(|path| path[0].as_str()).collect()
    }

    /// By the first row. None if there are no keys.
    pub fn has_text_keys(&self, rows: &Rows) -> Result<Option<bool>> {
        let Some(path) = &self.key else { return Ok(None) };
        let first = cells::key(column_at(rows, path)?, 0).map_err(|error| error.at(Place::Row(0)))?;
        Ok(Some(first.as_text().is_some()))
    }

    pub fn read(&self, rows: &Rows, into: &mut Vectors) -> Result<()> {
        self.read_vectors(rows, into.dim, &mut into.values)?;
        let keys = self.key.as_ref().map(|key| column_at(rows, key)).transpose()?;
        let columns = self.attributes.iter().map(|(_, path)| column_at(rows, path)).collect::<Result<Vec<_>>>()?;
        vectors::each_row(rows.len, rows.first, |row| {
            if let Some(keys) = keys {
                into.keys_mut().push(cells::key(keys, row)?);
            }
            let names = self.attributes.iter().map(|(name, _)| name.as_str());
            into.push_attributes(names.zip(columns.iter().map(|&column| cells::value(column, row))))
        })
    }

    pub fn read_vectors(&self, rows: &Rows, dim: usize, out: &mut Vec<f32>) -> Result<()> {
        let positions = self.sparse_positions.as_ref().map(|path| column_at(rows, path)).transpose()?;
        let nulls = positions.map(Array::logical_nulls);
        if let Some(row) = nulls.and_then(|nulls| nulls.map_or(Some(0), |nulls| nulls.valid_indices().next())) {
            return Err(sparse().at(Place::Row(rows.first + row as u64)));
        }
        if self.is_list {
            return vectors::append_lists(column_at(rows, &self.vector[0])?, rows.first, dim, out);
        }
        let mut by_column = Vec::with_capacity(rows.len * dim);
        for path in &self.vector {
            vectors::append_column(column_at(rows, path)?, rows.first, &mut by_column).map_err(|error| Error {
                problem: format!("in {}, {}", quoted(&path.join(".")), error.problem),
                ..error
            })?;
        }
        (0..rows.len).for_each(|row| out.extend(by_column[row..].iter().step_by(rows.len)));
        Ok(())
    }
}
