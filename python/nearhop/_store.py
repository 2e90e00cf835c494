"""What the LangChain and LlamaIndex stores share."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from nearhop._native import Index


class Row(NamedTuple):
    key: Any
    attributes: dict[str, Any]
    distance: float
    vector: Any


class Store:
    """An index at a path, which the first `add` creates, since only that tells the dimension."""

    def __init__(self, path: str | os.PathLike[str], options: dict[str, Any]) -> None:
        self._path = os.path.abspath(path)
        self._options = options
        self._index: Index | None = None
        # A wrong option or a damaged file should show here.
        self.index()

    def index(self) -> Index | None:
        """None until this or another process has created it."""
        if self._index is None:
            with suppress(FileNotFoundError):
                self._index = Index.open(self._path, **self._options)
        return self._index

    def add(self, vectors: list[list[float]], keys: list[str], attributes: list[dict[str, Any]]) -> None:
        if self._index is None:
            self._index = Index.open(self._path, **{"dim": len(vectors[0]), **self._options})
        self._index.add(vectors, keys, attributes=attributes)

    def remove(self, keys: Iterable[str] | None, where: Any) -> None:
        if (index := self.index()) is not None:
            index.remove(keys, where=where)

    def search(self, query: list[float], k: int, with_vectors: bool = False, **options: Any) -> list[Row]:
        def find(index: Index) -> tuple[list[Any], list[float]]:
            keys, distances = index.search(query, k, **options)
            return keys.tolist(), distances.tolist()

        return self._rows(find, with_vectors)

    def get(self, keys: Iterable[str] | None, where: Any = None) -> list[Row]:
        """Those of the keys that are there and meet the condition, in the order given."""
        wanted = None if keys is None else list(keys)

        def find(index: Index) -> tuple[list[Any], list[float]]:
            found = index.keys(where if wanted is None else index.filter(wanted, where=where)).tolist()
            if wanted is not None:
                found = list(filter(set(found).__contains__, wanted))
            return found, [0.0] * len(found)

        return self._rows(find, with_vectors=True)

    def _rows(self, find: Callable[[Index], tuple[list[Any], list[float]]], with_vectors: bool) -> list[Row]:
        while (index := self.index()) is not None:
            keys, distances = find(index)
            # Another writer may remove a key before it is read. Then the answer has changed, and is found again.
            with suppress(KeyError):
                vectors = index.get(keys) if with_vectors else [None] * len(keys)
                return list(map(Row, keys, index.attributes(keys), distances, vectors))
        return []
