"""Vectors and keys in Ray's Datasets and Arrow's tables."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import ray.data
from numpy.typing import NDArray

from nearhop._arrays import as_float32

_File: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = ray.data.Dataset | _File | Sequence[_File]


@contextmanager
def overriding(options: object, name: str, value: object) -> Iterator[None]:
    before = getattr(options, name, None)
    setattr(options, name, value)
    try:
        yield
    finally:
        setattr(options, name, before)


def as_dataset(source: Source) -> ray.data.Dataset:
    if isinstance(source, ray.data.Dataset):
        return source
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(paths, Sequence):
        raise TypeError(f"expected a Ray Dataset or the path of Parquet files, not {type(source).__name__}")
    # Workers have working folders of their own.
    names = [str(path) if "://" in str(path) else os.path.abspath(path) for path in paths]
    # The newer reader starts eight processes for each read, only to list the files.
    with overriding(ray.data.DataContext.get_current(), "use_datasource_v2", False):
        return ray.data.read_parquet(names)


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _holds_vectors(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)  # A tensor is stored as a list.
    return _is_list(kind) and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


def vector_column(names: Sequence[str], kinds: Sequence[Any], column: str | None) -> str:
    """The column that was asked for, or else the only one with lists of numbers."""
    if column is not None:
        return named_column(names, column)
    # Arrow has no type yet for a pandas column of arrays.
    found = [name for name, kind in zip(names, kinds, strict=True) if _holds_vectors(kind) or kind is object]
    if len(found) != 1:
        raise ValueError(f"pass column= to say which of these columns holds the vectors: {', '.join(found or names)}")
    return found[0]


def named_column(names: Sequence[str], column: str) -> str:
    if column not in names:
        raise ValueError(f"there is no column {column!r}, only {', '.join(names)}")
    return column


def matrix(table: pa.Table, column: str) -> NDArray[np.float32]:
    """A column as rows of float32. The table must have a row."""
    cells = table[column].combine_chunks()
    cells = getattr(cells, "storage", cells)
    if not _holds_vectors(cells.type):
        raise TypeError(f"the column {column!r} holds {cells.type}, not lists of numbers")
    if not cells.null_count:
        with suppress(pa.ArrowInvalid):  # The lists differ in length, and `as_float32` names the row.
            cells = cells.cast(pa.list_(cells.type.value_type, len(cells[0])))
    return as_float32(cells)


def list_column(rows: NDArray[Any], kind: pa.DataType) -> pa.Array:
    offsets = np.arange(len(rows) + 1) * rows.shape[1]
    return pa.LargeListArray.from_arrays(offsets, pa.array(rows.ravel(), kind))
