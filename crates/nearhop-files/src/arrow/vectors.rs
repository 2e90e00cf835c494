//! A column of lists of numbers, as vectors.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::DataType;
use half::slice::HalfFloatSliceExt;

use crate::error::refuse;
use crate::input::check_length;
use crate::{Error, Place, Result};

/// The type of the numbers, if this is a flat list of them.
pub fn number_type(list: &DataType) -> Option<&DataType> {
    let (DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) = list else {
        return None;
    };
    Some(item.data_type()).filter(|item| item.is_integer() || item.is_floating())
}

/// The numbers of all rows, and where those of one row are among them.
fn numbers(column: &dyn Array, row: usize) -> (&ArrayRef, Range<usize>) {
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
pub fn length(column: &dyn Array, row: usize) -> Result<usize> {
    let (values, range) = numbers(column, row);
    if column.is_null(row) || range.is_empty() {
        refuse!("the vector is null or empty");
    }
    let nulls = values.nulls().filter(|nulls| nulls.null_count() > 0);
    match nulls.and_then(|nulls| range.clone().position(|at| nulls.is_null(at))) {
        Some(position) => refuse!("value {position} of the vector is null"),
        None => Ok(range.len()),
    }
}

/// Appends every row of a column that has one, and whose type has a [`number_type`].
pub fn append(column: &dyn Array, first_row: u64, dim: usize, out: &mut Vec<f32>) -> Result<()> {
    for (row, place) in (0..column.len()).zip(first_row..) {
        length(column, row)
            .and_then(|length| check_length(length, dim))
            .map_err(|error| error.at(Place::Row(place)))?;
    }
    let (values, first) = numbers(column, 0);
    let values = &*values.slice(first.start, column.len() * dim);
    downcast_integer_array!(
        values => out.extend(values.values().iter().map(|&number| number as f32)),
        DataType::Float32 => out.extend_from_slice(values.as_primitive::<Float32Type>().values()),
        DataType::Float64 => out.extend(values.as_primitive::<Float64Type>().values().iter().map(|&number| number as f32)),
        DataType::Float16 => {
            let start = out.len();
            out.resize(start + values.len(), 0.0);
            values.as_primitive::<Float16Type>().values().convert_to_f32_slice(&mut out[start..]);
        }
        other => return Err(Error::new(format!("the vectors hold {other}, and not numbers")))
    );
    Ok(())
}
