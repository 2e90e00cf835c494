"""Rows of unequal length, as masked arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def masked_rows(lengths: NDArray[Any], keys: NDArray[Any], distances: NDArray[np.float32]) -> tuple[Any, Any]:
    """From rows that lie end to end. What is under the mask is plainly no answer, for code that ignores it."""
    mask = np.arange(lengths.max()) >= lengths[:, None]

    def padded(values: NDArray[Any], padding: Any) -> Any:
        table = np.full(mask.shape, padding, values.dtype)
        table[~mask] = values
        # NumPy takes a plain None for no fill value at all.
        fill: Any = np.array(padding, values.dtype)
        return np.ma.MaskedArray(table, mask.copy(), fill_value=fill)

    return padded(keys, None if keys.dtype == object else np.iinfo(keys.dtype).max), padded(distances, np.inf)
