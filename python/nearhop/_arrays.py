"""Turns the arrays that users have into C-ordered float32. The native module calls this for anything else."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_float32(vectors: Any) -> NDArray[np.float32]:
    """Convert without a copy where possible. Missing values become NaN, which the index refuses by row."""
    array = _as_numpy(vectors)
    if array.dtype == object and array.ndim in (1, 2):
        array = _from_objects(array)
    if array.dtype.kind not in "biuf":
        found = f"an array of {array.dtype}" if array.ndim else type(vectors).__name__
        raise TypeError(f"vectors must be a dense array of real numbers, not {found}")
    return _cast(array)


def _cast(array: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):  # The index refuses the resulting infinity, and names its row.
        floats = np.asarray(array, np.float32, order="C")
    return floats if floats.flags.aligned else floats.copy()


def _as_numpy(vectors: Any) -> NDArray[Any]:
    # A library that has not been imported cannot have made the argument.
    if (torch := sys.modules.get("torch")) and isinstance(vectors, torch.Tensor):
        vectors = (vectors.float() if vectors.is_floating_point() else vectors).numpy(force=True)
    elif (arrow := sys.modules.get("pyarrow")) and isinstance(vectors, arrow.Array | arrow.ChunkedArray):
        vectors = _from_arrow(arrow, vectors)
    elif (masked := sys.modules.get("numpy.ma")) and masked.is_masked(vectors):
        vectors = np.where(vectors.mask, np.nan, vectors.data)
    try:
        return np.asarray(vectors)
    except (ValueError, TypeError, RuntimeError):
        if not isinstance(vectors, list | tuple):
            raise
        # Ragged rows, or tensors that NumPy cannot read: take them one by one.
        return np.fromiter(vectors, object)


def _from_arrow(arrow: Any, column: Any) -> Any:
    """View a column of fixed-size lists as a matrix. NumPy sees other lists as an array per row."""
    if not arrow.types.is_fixed_size_list(column.type) or column.null_count:
        return column
    chunks = column.chunks if isinstance(column, arrow.ChunkedArray) else [column]
    values = arrow.chunked_array([chunk.flatten() for chunk in chunks], column.type.value_type)
    return values.to_numpy().reshape(len(column), column.type.list_size)


def _from_objects(array: NDArray[Any]) -> NDArray[Any]:
    """Stack a column that holds one vector per cell, or a table with mixed column types."""
    if array.size == 0:
        return array.astype(np.float32)
    if array.ndim == 2 and array.shape[1] == 1 and np.ndim(array[0, 0]):
        array = array[:, 0]
    if array.ndim == 1 and not any(hasattr(cell, "__len__") for cell in array):
        return _row(array, 0)
    width = len(_row(array[0], 0))
    rows = np.empty((len(array), width), np.float32)
    with np.errstate(over="ignore"):
        for number, cell in enumerate(array):
            row = _row(cell, number)
            if len(row) != width:
                raise ValueError(f"row {number} has {len(row)} dimensions, but row 0 has {width}")
            rows[number] = row
    return rows


def _row(cell: Any, number: int) -> NDArray[Any]:
    row = _as_numpy(cell)
    if row.dtype == object:
        row = _as_numpy(row.tolist())
    if row.ndim != 1 or row.dtype.kind not in "biuf":
        raise ValueError(f"row {number} is not a vector of numbers")
    return row
