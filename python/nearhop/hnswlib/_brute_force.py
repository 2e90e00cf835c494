"""hnswlib's `BFIndex`."""

from typing import Any

import numpy as np

import nearhop
from nearhop._native import replace_file
from nearhop.hnswlib._base import BadValueError, Base, Found, LabelFilter, Path, as_rows, runtime_errors, unsigned

_HEADER_BYTES = 24


class BFIndex(Base):
    """Exact search. Its files are hnswlib's: capacity, record size and count, then a record per slot."""

    @runtime_errors
    def init_index(self, max_elements: int) -> None:
        self._start(self._new_index(), max_elements)

    @runtime_errors
    def add_items(self, data: Any, ids: Any = None) -> None:
        index, rows = self._index, as_rows(data)
        with self._lock:
            labels = self._labels(ids, len(rows))
            self._check_room(sum(label not in index for label in set(labels.tolist())))
            index.add(rows, labels, threads=self._threads(-1))
            self._next_label += len(rows)

    @runtime_errors
    def knn_query(self, data: Any, k: int = 1, num_threads: int = -1, filter: LabelFilter | None = None) -> Found:
        allow = None if filter is None else self._allowed(filter)
        found = self._index.search(as_rows(data), k, exact=True, allow=allow, threads=self._threads(num_threads))
        return self._answer(found, k)

    def delete_vector(self, label: int) -> None:
        with self._lock:
            self._index.remove(unsigned(label, "label"))

    @runtime_errors
    def save_index(self, path_to_index: Path) -> None:
        with self._lock:
            labels = self._index.keys()
            records = np.zeros(self._capacity, self._record())
            records["label"][: len(labels)] = labels
            records["vector"][: len(labels)] = self._stored(self._index.get(labels))
        header = np.array([len(records), records.itemsize, len(labels)], "<u8")
        replace_file(path_to_index, b"".join([header.data, records.data]))

    @runtime_errors
    def load_index(self, path_to_index: Path, max_elements: int = 0) -> None:
        data = np.fromfile(path_to_index, np.uint8)
        record = self._record()
        capacity, size, count = data[:_HEADER_BYTES].view("<u8").tolist() if len(data) >= _HEADER_BYTES else (0, 0, 0)
        if size != record.itemsize or count > capacity or len(data) != _HEADER_BYTES + capacity * size:
            raise BadValueError(f"{path_to_index} is not a whole BFIndex of {self._dim} dimensions")
        records = data[_HEADER_BYTES:].view(record)[:count]
        index = self._new_index()
        index.add(records["vector"], records["label"], threads=self._threads(-1))
        with self._lock:
            self._core, self._capacity, self._next_label = index, capacity, count

    def _new_index(self) -> nearhop.Index:
        # The graph is never searched, so build a cheap one. One that is too poor is slow to calibrate.
        return nearhop.Index(self._dim, self._space, m=8, ef_construction=32)

    def _record(self) -> np.dtype[np.void]:
        return np.dtype([("vector", "<f4", (self._dim,)), ("label", "<u8")])
