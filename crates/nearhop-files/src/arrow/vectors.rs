//! Columns of numbers, or of lists of them, as floats.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::DataType;

use super::cells;
use crate::binary::element::append_halves;
use crate::cell::{append_vector, as_number};
use crate::error::refuse;
use crate::input::check_length;
use crate::{Error, Place, Result};

/// The type of the items, if this is a list.
fn item_type(list: &DataType) -> Option<&DataType> {
    match list {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

fn is_plain_number(kind: &DataType) -> bool {
    kind.is_integer() || kind.is_floating()
}

/// The items of all rows, and where those of one row are among them.
fn items(column: &dyn Array, row: usize) -> (&ArrayRef, Range<usize>) {
    if let Some(lists) = column.as_list_opt::<i32>() {
        (lists.values(), lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize)
    } else if let Some(lists) = column.as_list_opt::<i64>() {
        (lists.values(), lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize)
    } else {
        let lists = column.as_fixed_size_list();
        let start = lists.value_offset_at(row);
        (lists.values(), start..start + lists.value_length() as usize)
    }
}

/// The length of a row's vector, which must be there.
fn length(column: &dyn Array, row: usize) -> Result<usize> {
    let (values, range) = items(column, row);
    if column.is_null(row) || range.is_empty() {
        refuse!("the vector is null or empty");
    }
    let nulls = values.nulls().filter(|nulls| nulls.null_count() > 0);
    match nulls.and_then(|nulls| range.clone().position(|at| nulls.is_null(at))) {
        Some(position) => refuse!("value {position} of the vector is null"),
        None => Ok(range.len()),
    }
}

/// Runs `read` on each row, and names the one that it fails on.
pub fn each_row(rows: usize, first_row: u64, mut read: impl FnMut(usize) -> Result<()>) -> Result<()> {
    (0..rows).zip(first_row..).try_for_each(|(row, place)| read(row).map_err(|error| error.at(Place::Row(place))))
}

/// Appends every row of a column of vectors that has at least one.
pub fn append_lists(column: &dyn Array, first_row: u64, dim: usize, out: &mut Vec<f32>) -> Result<()> {
    let all_items = |each: usize| {
        let (values, first) = items(column, 0);
        values.slice(first.start, column.len() * each)
    };
    match item_type(column.data_type()) {
        Some(item) if is_plain_number(item) => {
            each_row(column.len(), first_row, |row| check_length(length(column, row)?, dim))?;
            append_plain_numbers(&all_items(dim), out);
            Ok(())
        }
        Some(item) if item_type(item).is_some() => {
            each_row(column.len(), first_row, |row| match length(column, row)? {
                1 => Ok(()),
                many => refuse!("the row has {many} vectors, and an index takes one for each key"),
            })?;
            append_lists(&all_items(1), first_row, dim, out)
        }
        _ => each_row(column.len(), first_row, |row| {
            let before = out.len();
            append_vector(&cells::value(column, row)?, out)?;
            check_length(out.len() - before, dim)
        }),
    }
}

/// Appends a column that holds one dimension.
pub fn append_column(column: &dyn Array, first_row: u64, out: &mut Vec<f32>) -> Result<()> {
    if is_plain_number(column.data_type()) && column.null_count() == 0 {
        append_plain_numbers(column, out);
        return Ok(());
    }
    each_row(column.len(), first_row, |row| {
        out.push(
            as_number(&cells::value(column, row)?).ok_or_else(|| Error::new("the value is null or not a number"))?,
        );
        Ok(())
    })
}

fn append_plain_numbers(values: &dyn Array, out: &mut Vec<f32>) {
    downcast_integer_array!(
        values => out.extend(values.values().iter().map(|&number| number as f32)),
        DataType::Float16 => append_halves(values.as_primitive::<Float16Type>().values(), out),
        DataType::Float32 => out.extend_from_slice(values.as_primitive::<Float32Type>().values()),
        _ => out.extend(values.as_primitive::<Float64Type>().values().iter().map(|&number| number as f32))
    );
}
