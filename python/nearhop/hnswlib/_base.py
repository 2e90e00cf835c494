"""What `Index` and `BFIndex` share: hnswlib's labels, distances, capacity and errors."""

import functools
import operator
import os
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

import nearhop
from nearhop._arrays import as_float32
from nearhop._native import available_cores

Labels = NDArray[np.uint64]
Floats = NDArray[np.float32]
Found = tuple[Labels, Floats]
LabelFilter = Callable[[int], Any]
Path = str | os.PathLike[str]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class BadValueError(RuntimeError, ValueError):
    """hnswlib's callers catch RuntimeError, and nearhop's catch ValueError."""


class FileError(RuntimeError, OSError):
    """hnswlib's callers catch RuntimeError, and nearhop's catch OSError."""


def runtime_errors(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @functools.wraps(method)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        try:
            return method(*args, **kwargs)
        except RuntimeError:
            raise
        except ValueError as error:
            raise BadValueError(str(error)) from error
        except OSError as error:
            raise FileError(str(error)) from error

    return wrapper


def unsigned(value: int, name: str) -> int:
    """A plain int, as hnswlib's `size_t` arguments take."""
    number = operator.index(value)
    if number < 0:
        raise TypeError(f"{name} must not be negative")
    return number


def as_rows(data: Any) -> Floats:
    rows = data if type(data) is np.ndarray and data.dtype == np.float32 else as_float32(data)
    if rows.ndim not in (1, 2):
        raise BadValueError(f"data must be a 1-D or 2-D array, not {rows.ndim}-D")
    return rows if rows.ndim == 2 else rows[None]


class Base:
    _core: nearhop.Index | None

    def __init__(self, space: str, dim: int) -> None:
        if space not in ("l2", "ip", "cosine"):
            raise BadValueError("Space name must be one of l2, ip, or cosine.")
        self.num_threads = available_cores()
        self._space = space
        self._dim = unsigned(dim, "dim")
        self._core = None
        self._capacity = 0
        self._next_label = 0
        # Keeps the counts in step with the index. Queries do not take it.
        self._lock = threading.RLock()

    @property
    def space(self) -> str:
        return self._space

    @property
    def dim(self) -> int:
        return self._dim

    def set_num_threads(self, num_threads: int) -> None:
        self.num_threads = operator.index(num_threads)

    def get_max_elements(self) -> int:
        return self._capacity

    def get_current_count(self) -> int:
        return 0 if self._core is None else len(self._core)

    def __repr__(self) -> str:
        return f"<hnswlib.{type(self).__name__}(space='{self._space}', dim={self._dim})>"

    @property
    def _index(self) -> nearhop.Index:
        if self._core is None:
            raise RuntimeError("The index is not initiated: call init_index or load_index first.")
        return self._core

    def _start(self, index: nearhop.Index, max_elements: int) -> None:
        if self._core is not None:
            raise RuntimeError("The index is already initiated.")
        self._capacity = unsigned(max_elements, "max_elements")
        self._core = index

    def _threads(self, num_threads: int) -> int | None:
        threads = num_threads if num_threads > 0 else self.num_threads
        return threads if threads > 0 else None

    def _labels(self, ids: Any, rows: int) -> Labels:
        if ids is None:
            return np.arange(self._next_label, self._next_label + rows, dtype=np.uint64)
        labels = np.atleast_1d(np.asarray(ids, np.uint64))
        if labels.shape != (rows,):
            raise BadValueError(f"ids has shape {labels.shape}, but there are {rows} vectors")
        return labels

    def _check_room(self, extra: int) -> None:
        if self.get_current_count() + extra > self._capacity:
            raise RuntimeError("The number of elements exceeds the specified limit")

    def _check_dim(self, dim: int) -> None:
        if dim != self._dim:
            raise BadValueError(f"the saved vectors have {dim} dimensions, but this index has {self._dim}")

    def _stored(self, vectors: Floats) -> Floats:
        """The vectors as hnswlib would hold them."""
        if self._space == "cosine":
            vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[:, None]
        return vectors

    def _allowed(self, accepts: LabelFilter) -> list[int]:
        return [label for label in self._index.keys().tolist() if accepts(label)]

    def _answer(self, found: Found, k: int) -> Found:
        labels, distances = found
        if len(labels) == 0:
            return labels.reshape(0, k), distances.reshape(0, k)
        if labels.shape[1] < k:
            raise RuntimeError(
                f"Cannot return the results in a contiguous 2D array: k={k}, but {labels.shape[1]} items qualify"
            )
        if self._space == "l2":
            np.square(distances, distances)
        elif self._space == "ip":
            distances += 1
        return found
