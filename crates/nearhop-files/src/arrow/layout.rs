//! Which columns of a table hold the vector, the key and the attributes, and reading rows by them.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Fields, Schema};

use super::{cells, vectors};
use crate::columns::{self, Candidate};
use crate::error::quoted;
use crate::{Error, Options, Place, Result, Vectors};

/// A column, or a member of one that holds structs.
#[derive(Clone)]
struct Column {
    /// The names that lead to it.
    path: Vec<String>,
    data_type: DataType,
}

impl Column {
    fn name(&self) -> String {
        self.path.join(".")
    }

    fn within<'a>(&self, batch: &'a RecordBatch) -> Result<&'a dyn Array> {
        let member =
            |outer: &'a dyn Array, name: &String| outer.as_struct_opt()?.column_by_name(name).map(AsRef::as_ref);
        let root = batch.column_by_name(&self.path[0]).map(AsRef::as_ref);
        let found = root.and_then(|root| self.path[1..].iter().try_fold(root, member));
        found
            .filter(|found| *found.data_type() == self.data_type)
            .ok_or_else(|| Error::new(format!("more than one column is named {}", quoted(&self.name()))))
    }
}

fn collect(fields: &Fields, outer: &[String], all: &mut Vec<Column>) {
    for field in fields {
        let path = [outer, std::slice::from_ref(field.name())].concat();
        all.push(Column { path: path.clone(), data_type: field.data_type().clone() });
        if let DataType::Struct(members) = field.data_type() {
            collect(members, &path, all);
        }
    }
}

pub struct Layout {
    vector: Column,
    key: Option<Column>,
    attributes: Vec<(String, Column)>,
}

impl Layout {
    pub fn find(schema: &Schema, options: &Options) -> Result<Self> {
        let mut all = Vec::new();
        collect(schema.fields(), &[], &mut all);
        let candidate = |column: &Column| Candidate {
            path: column.path.clone(),
            list_of_fractions: vectors::number_type(&column.data_type).map(DataType::is_floating),
            is_scalar: !column.data_type.is_nested(),
        };
        let chosen =
            columns::choose(&all.iter().map(candidate).collect::<Vec<_>>(), options, "column with lists of numbers")?;
        Ok(Self {
            vector: all[chosen.vector].clone(),
            key: chosen.key.map(|key| all[key].clone()),
            attributes: chosen.attributes.into_iter().map(|(name, at)| (name, all[at].clone())).collect(),
        })
    }

    /// Whether any part of this top-level column is read.
    pub fn uses(&self, name: &str) -> bool {
        let attributes = self.attributes.iter().map(|(_, column)| column);
        attributes.chain(&self.key).chain([&self.vector]).any(|column| column.path[0] == name)
    }

    /// The dimension of the batch's first row, and whether its key is text.
    pub fn shape(&self, batch: &RecordBatch) -> Result<(usize, Option<bool>)> {
        let key = self.key.as_ref().map(|key| cells::key(key.within(batch)?, 0).map(|key| key.as_text().is_some()));
        let shape = vectors::length(self.vector.within(batch)?, 0).and_then(|dim| Ok((dim, key.transpose()?)));
        shape.map_err(|error| error.at(Place::Row(0)))
    }

    /// For a batch that has a row.
    pub fn read(&self, batch: &RecordBatch, first_row: u64, into: &mut Vectors) -> Result<()> {
        vectors::append(self.vector.within(batch)?, first_row, into.dim, &mut into.values)?;
        let keys = self.key.as_ref().map(|key| key.within(batch)).transpose()?;
        let columns = self.attributes.iter().map(|(_, column)| column.within(batch)).collect::<Result<Vec<_>>>()?;
        let mut read_row = |row: usize| {
            if let Some(keys) = keys {
                into.keys_mut().push(cells::key(keys, row)?);
            }
            let names = self.attributes.iter().map(|(name, _)| name.as_str());
            into.push_attributes(names.zip(columns.iter().map(|&column| cells::value(column, row))))
        };
        (0..batch.num_rows())
            .zip(first_row..)
            .try_for_each(|(row, place)| read_row(row).map_err(|error| error.at(Place::Row(place))))
    }
}
