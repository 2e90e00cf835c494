"""Attributes from NumPy, pandas, polars and Arrow, as plain Python values. None of the last three is imported here."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np

# The rows that are Python objects at a time.
_BLOCK = 16_384
# By their names in NumPy, pandas, polars and Arrow.
_NARROW_FLOATS = {"float16": np.float16, "halffloat": np.float16, "float32": np.float32, "float": np.float32}


def plain(value: Any) -> Any:
    """The plain value that one of another type stands for."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mcS":
        return _listed(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | range | Set):
        return list(value)
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    if hasattr(value, "as_py"):
        return value.as_py()
    if _is_from(value, "pandas", "polars", "pyarrow") and hasattr(value, "__len__"):
        return _listed(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be stored or compared")


def blocks(table: Any, rows: int) -> Iterator[tuple[int, list[Any], list[list[Any]]]]:
    """Yield a count of rows, the names, and a list for each name, until there have been `rows` rows."""
    names, columns = _columns(table)
    columns = [_spread(column, rows) for column in columns]
    for name, column in zip(names, columns, strict=True):
        if len(column) != rows:
            raise ValueError(f"the attribute {name!r} has {len(column)} values, and {rows} are needed")
    for start in range(0, rows, _BLOCK):
        part = slice(start, start + _BLOCK)
        yield min(_BLOCK, rows - start), names, [_listed(getattr(column, "iloc", column)[part]) for column in columns]


def _is_from(value: Any, *packages: str) -> bool:
    return type(value).__module__.partition(".")[0] in packages


def _columns(table: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(table, Mapping):
        return list(table), list(table.values())
    if hasattr(table, "column_names") and hasattr(table, "columns"):
        return table.column_names, table.columns
    if hasattr(table, "get_columns"):
        return table.columns, table.get_columns()
    if hasattr(table, "iloc") and table.ndim == 2:
        return list(table.columns), [column for _, column in table.items()]
    if isinstance(table, np.ndarray) and table.dtype.names:
        return list(table.dtype.names), [table[name] for name in table.dtype.names]
    raise TypeError(
        "attributes must be a dict of columns, a list of dicts, a data frame or an Arrow table, "
        f"not {type(table).__name__}"
    )


def _spread(column: Any, rows: int) -> Any:
    """One value stands for a column that has it in every row."""
    if isinstance(column, str | bytes | Mapping) or not isinstance(column, Iterable) or getattr(column, "ndim", 1) == 0:
        return [column] * rows
    if isinstance(column, Set):
        raise TypeError("a column of attributes cannot be a set, which has no order")
    return column if hasattr(column, "__getitem__") else list(column)


def _listed(column: Any) -> Any:
    kind = str(getattr(column, "dtype", getattr(column, "type", ""))).lower().removesuffix("[pyarrow]")
    if kind in _NARROW_FLOATS:
        # As they would be written, so that 0.1 as a float32 equals the 0.1 of a condition. A missing one becomes NaN.
        return np.asarray(column, _NARROW_FLOATS[kind]).astype(str).astype(float).tolist()
    if _is_from(column, "pandas") and isinstance(column.dtype, np.dtype):
        column = column.to_numpy()
    if isinstance(column, np.ndarray | np.generic):
        if column.dtype.kind == "m":
            return list(np.atleast_1d(column))  # `tolist` may turn these into bare numbers.
        if column.dtype.kind == "M" and np.datetime_data(column.dtype.str)[0] not in "YMWD":
            column = column.astype("datetime64[us]")
    if _is_from(column, "pyarrow") and getattr(column.type, "unit", None) == "ns" and hasattr(column.type, "tz"):
        column = column.cast(sys.modules["pyarrow"].timestamp("us", column.type.tz), safe=False)
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(column, method):
            return getattr(column, method)()
    return list(column)
