"""hnswlib's `Index`."""

import functools
from typing import Any

import numpy as np

from nearhop._native import write_hnswlib
from nearhop.hnswlib import _saved
from nearhop.hnswlib._base import (
    BadValueError,
    Base,
    Floats,
    Found,
    LabelFilter,
    Path,
    as_rows,
    runtime_errors,
    unsigned,
)

_DEFAULT_EF = 10


class Index(Base):
    """An HNSW index with hnswlib's methods and conventions.

    An item that is marked deleted really leaves the graph, so that searches pay nothing for it. Its vector is kept
    aside for `unmark_deleted`, and counts against the capacity until it is replaced.
    """

    def __init__(
        self,
        space: "str | Index | dict[str, Any] | None" = None,
        dim: int | None = None,
        *,
        index: "Index | None" = None,
        params: dict[str, Any] | None = None,
    ) -> None:
        source = next((given for given in (index, params) if given is not None), space)
        if isinstance(source, dict):
            self.__setstate__((source,))
        elif isinstance(source, Index):
            self.__setstate__(source.__getstate__())
        elif isinstance(source, str) and dim is not None:
            self._create(source, dim)
        else:
            raise TypeError("Index takes space and dim, or index, or params")

    def _create(self, space: str, dim: int) -> None:
        super().__init__(space, dim)
        self._deleted: dict[int, Floats] = {}
        self._allow_replace_deleted = False
        self.ef = _DEFAULT_EF

    @property
    def ef(self) -> int:
        return self._ef

    @ef.setter
    def ef(self, ef: int) -> None:
        self._ef = unsigned(ef, "ef")

    @property
    def M(self) -> int:
        return 0 if self._core is None else self._core.m

    @property
    def ef_construction(self) -> int:
        return 0 if self._core is None else self._core.ef_construction

    @property
    def max_elements(self) -> int:
        return self.get_max_elements()

    @property
    def element_count(self) -> int:
        return self.get_current_count()

    def set_ef(self, ef: int) -> None:
        self.ef = ef

    def get_current_count(self) -> int:
        """The slots in use, those of deleted items included."""
        return super().get_current_count() + len(self._deleted)

    @runtime_errors
    def init_index(
        self,
        max_elements: int,
        M: int = 16,
        ef_construction: int = 200,
        random_seed: int = 100,
        allow_replace_deleted: bool = False,
    ) -> None:
        self._start(_saved.new_index(self._space, self._dim, M, ef_construction, random_seed), max_elements)
        self._allow_replace_deleted = bool(allow_replace_deleted)

    def resize_index(self, new_size: int) -> None:
        with self._lock:
            if unsigned(new_size, "new_size") < len(self._index) + len(self._deleted):
                raise RuntimeError("Cannot resize, max element is less than the current number of elements")
            self._capacity = int(new_size)

    @runtime_errors
    def add_items(self, data: Any, ids: Any = None, num_threads: int = -1, replace_deleted: bool = False) -> None:
        """Add or update items. If the call is refused, nothing changes."""
        index, rows = self._index, as_rows(data)
        if replace_deleted and not self._allow_replace_deleted:
            raise RuntimeError("Replacement of deleted elements is disabled in constructor")
        with self._lock:
            labels = self._labels(ids, len(rows))
            absent = [label for label in set(labels.tolist()) if label not in index]
            revived = [label for label in absent if label in self._deleted]
            if revived and self._allow_replace_deleted and not replace_deleted:
                raise RuntimeError(f"Label {revived[0]} is deleted: unmark it, or pass replace_deleted=True")
            self._check_room(len(absent) - (len(self._deleted) if replace_deleted else len(revived)))
            slots = self.get_current_count()
            try:
                index.add(rows, labels, threads=self._threads(num_threads))
            finally:  # Ctrl-C leaves some of the rows added.
                for label in revived:
                    if label in index:
                        del self._deleted[label]
                while replace_deleted and self._deleted and self.get_current_count() > slots:
                    self._deleted.popitem()
            self._next_label += len(rows)

    @runtime_errors
    def knn_query(self, data: Any, k: int = 1, num_threads: int = -1, filter: LabelFilter | None = None) -> Found:
        """Return (labels, distances), each of shape (queries, k), nearest first."""
        queries, k, threads = as_rows(data), unsigned(k, "k"), self._threads(num_threads)
        # The walk ranks by estimates, so it needs a somewhat wider beam to give hnswlib's recall at the same ef.
        ef = max(self._ef, k) * 5 // 4 + k // 3
        if filter is None:
            return self._answer(self._index.search(queries, k, ef=ef, threads=threads), k)
        return self._answer(self._filtered(queries, k, ef, threads, functools.cache(filter)), k)

    def _filtered(self, queries: Floats, k: int, ef: int, threads: int | None, accepts: LabelFilter) -> Found:
        """Ask the filter about ever more of the nearest labels, until asking about all of them would be no dearer."""
        width = 2 * ef
        while 0 < width * len(queries) < len(self._index):
            labels, distances = self._index.search(queries, width, ef=width, threads=threads)
            passed = np.array([[bool(accepts(label)) for label in row] for row in labels.tolist()])
            if passed.sum(axis=1).min() >= ef:
                nearest = np.argsort(~passed, axis=1, kind="stable")[:, :k]
                return np.take_along_axis(labels, nearest, 1), np.take_along_axis(distances, nearest, 1)
            width *= 4
        return self._index.search(queries, k, ef=ef, allow=self._allowed(accepts), threads=threads)

    def get_items(self, ids: Any = None, return_type: str = "numpy") -> Any:
        if return_type not in ("numpy", "list"):
            raise ValueError('return_type should be "numpy" or "list"')
        labels = np.asarray([] if ids is None else ids, np.uint64)
        if labels.ndim == 0:
            raise ValueError("get_items accepts a list of indices and returns a list of vectors")
        vectors = self._stored(self._get(labels.ravel()[: len(labels)]))
        return vectors if return_type == "numpy" else vectors.tolist()

    def _get(self, labels: Any) -> Floats:
        try:
            return self._index.get(labels)
        except KeyError as error:
            raise RuntimeError(f"Label not found: {error}") from None

    def get_ids_list(self) -> list[int]:
        """Every label, deleted ones included."""
        with self._lock:
            return [*self._index.keys().tolist(), *self._deleted]

    def mark_deleted(self, label: int) -> None:
        label = unsigned(label, "label")
        with self._lock:
            if label in self._deleted:
                raise RuntimeError("The requested to delete element is already deleted")
            self._deleted[label] = self._get(label)
            self._index.remove(label)

    @runtime_errors
    def unmark_deleted(self, label: int) -> None:
        label = unsigned(label, "label")
        with self._lock:
            if label in self._index:
                raise RuntimeError("The requested to undelete element is not deleted")
            if label not in self._deleted:
                raise RuntimeError(f"Label not found: {label}")
            self._index.add(self._deleted[label], label)
            del self._deleted[label]

    def index_file_size(self) -> int:
        with self._lock:
            return len(_saved.to_bytes(self._contents()))

    @runtime_errors
    def save_index(self, path_to_index: Path, format: str = "nearhop") -> None:
        """Replace the file atomically. With format="hnswlib", hnswlib can load it, and deleted items are left out."""
        with self._lock:
            if format == "nearhop":
                _saved.save(self._contents(), path_to_index)
            elif format == "hnswlib":
                write_hnswlib(self._index, path_to_index, self._capacity)
            else:
                raise BadValueError('format should be "nearhop" or "hnswlib"')

    @runtime_errors
    def load_index(self, path_to_index: Path, max_elements: int = 0, allow_replace_deleted: bool = False) -> None:
        """Load a file of this class, of hnswlib or of `nearhop.Index`. As in hnswlib, ef goes back to 10."""
        max_elements = unsigned(max_elements, "max_elements")
        contents = _saved.load(path_to_index, self._space, self._threads(-1))
        with self._lock:
            self._adopt(contents)
            if max_elements and max_elements >= self.get_current_count():
                self._capacity = max_elements
            self._allow_replace_deleted = bool(allow_replace_deleted)
            self.ef = _DEFAULT_EF

    def _contents(self) -> _saved.Contents:
        self._index.metadata[_saved.CAPACITY] = str(self._capacity)
        return _saved.Contents(self._index, self._deleted)

    def _adopt(self, contents: _saved.Contents) -> None:
        index = contents.index
        self._check_dim(index.dim)
        labels = index.keys()
        if labels.dtype != np.uint64:
            raise BadValueError("the index has string keys, and hnswlib's labels are integers")
        count = len(index) + len(contents.deleted)
        capacity = max(int(index.metadata.get(_saved.CAPACITY, 0)), count)
        if index.metric != self._space:  # hnswlib lets a file be opened in another space.
            index = _saved.new_index(self._space, self._dim, index.m, index.ef_construction)
            index.add(contents.index.get(labels), labels, threads=self._threads(-1))
        self._core, self._deleted, self._capacity, self._next_label = index, contents.deleted, capacity, count

    def __getstate__(self) -> tuple[dict[str, Any]]:
        with self._lock:
            state = {
                "ser_version": 1,
                "space": self._space,
                "dim": self._dim,
                "index_inited": self._core is not None,
                "num_threads": self.num_threads,
                "ef": self._ef,
                "allow_replace_deleted": self._allow_replace_deleted,
            }
            if self._core is not None:
                state["nearhop"] = _saved.to_bytes(self._contents())
            return (state,)

    @runtime_errors
    def __setstate__(self, pickled: tuple[dict[str, Any]]) -> None:
        (state,) = pickled
        self._create(state["space"], state["dim"])
        self.num_threads, self.ef = state["num_threads"], state["ef"]
        self._allow_replace_deleted = state.get("allow_replace_deleted", False)
        if "nearhop" in state:
            self._adopt(_saved.from_bytes(state["nearhop"]))
        elif state["index_inited"]:
            self._adopt(_saved.from_hnswlib_pickle(state))
