"""Rows of unequal length, as masked arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def masked_rows(lengths: NDArray[Any], keys: NDArray[Any], distances: NDArray[np.float32]) -> tuple[Any, Any]:
    """From rows that lie end to end. Code that ignores the mask finds a key and a distance that are plainly no answer."""
    mask = np.arange(lengths.max()) >= lengths[:, None]

    def padded(values: NDArray[Any], padding: Any) -> Any:
        table = np.full(mask.shape, padding, values.dtype)
        table[~mask] = values
        # An array of objects cannot have None as its fill value other than through an array.
        return np.ma.MaskedArray(table, mask.copy(), fill_value=np.array(padding, values.dtype))

    return padded(keys, None if keys.dtype == object else np.iinfo(keys.dtype).max), padded(distances, np.inf)
