import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, SupportsIndex, TypeAlias, final
from uuid import UUID

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearhop._evaluation import Evaluation

_Path: TypeAlias = str | os.PathLike[str]
_Key: TypeAlias = SupportsIndex | str | UUID
_Keys: TypeAlias = _Key | Iterable[_Key]
_KeySet: TypeAlias = _Keys | Filter
_KeySets: TypeAlias = _KeySet | Iterable[_KeySet] | None  # one for all queries, or one for each
_Condition: TypeAlias = Mapping[str, Any] | str | Filter | None  # a string is JSON
_Conditions: TypeAlias = _Condition | Sequence[_Condition]
_Attributes: TypeAlias = Any  # a dict of columns, a list of dicts, a data frame or an Arrow table
_KeyArray: TypeAlias = NDArray[Any]  # uint64, int64, or str objects
_Found: TypeAlias = tuple[_KeyArray, NDArray[np.float32]]

__version__: str
MAX_M: int

class CorruptIndexError(ValueError): ...

@final
class Filter:
    def __new__(cls, keys: _KeySet | None = None, where: _Condition = None) -> Filter: ...
    def __len__(self) -> int: ...
    def __contains__(self, key: object, /) -> bool: ...

class _Searchable:
    @property
    def dim(self) -> int: ...
    @property
    def metric(self) -> str: ...
    @property
    def recall(self) -> float: ...
    def get(self, keys: _Keys) -> NDArray[np.float32]: ...
    def attributes(self, keys: _Keys | Iterable[_Keys], names: str | Iterable[str] | None = None) -> Any: ...
    def keys(self, where: _Condition = None) -> _KeyArray: ...
    def count(self, where: _Condition = None) -> int: ...
    def filter(self, keys: _KeySet | None = None, *, where: _Condition = None) -> Filter: ...
    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        where: _Conditions = None,
        allow: _KeySets = None,
        deny: _KeySets = None,
        group_by: str | None = None,
        ef: int | None = None,
        recall: float | None = None,
        exact: bool = False,
        threads: int | None = None,
    ) -> _Found: ...
    def similar(
        self,
        keys: _Keys,
        k: int = 10,
        *,
        where: _Conditions = None,
        allow: _KeySets = None,
        deny: _KeySets = None,
        group_by: str | None = None,
        ef: int | None = None,
        recall: float | None = None,
        exact: bool = False,
        threads: int | None = None,
    ) -> _Found: ...
    def search_radius(
        self,
        query: ArrayLike,
        radius: float,
        *,
        where: _Conditions = None,
        allow: _KeySets = None,
        deny: _KeySets = None,
        group_by: str | None = None,
        ef: int | None = None,
        recall: float | None = None,
        exact: bool = False,
        threads: int | None = None,
    ) -> tuple[Any, Any]: ...  # arrays for one query, and lists of them for many
    def pairs(
        self,
        radius: float,
        *,
        where: _Condition = None,
        allow: _KeySet | None = None,
        deny: _KeySet | None = None,
        ef: int | None = None,
        recall: float | None = None,
        exact: bool = False,
        threads: int | None = None,
    ) -> tuple[_KeyArray, _KeyArray, NDArray[np.float32]]: ...
    def duplicates(
        self,
        radius: float,
        *,
        where: _Condition = None,
        allow: _KeySet | None = None,
        deny: _KeySet | None = None,
        ef: int | None = None,
        recall: float | None = None,
        exact: bool = False,
        threads: int | None = None,
    ) -> list[_KeyArray]: ...
    def evaluate(
        self,
        queries: ArrayLike | None = None,
        k: int = 10,
        *,
        ef: int | None = None,
        recall: float | None = None,
        allow: _KeySets = None,
        deny: _KeySets = None,
        where: _Conditions = None,
    ) -> Evaluation: ...
    def stats(self) -> dict[str, Any]: ...
    def check(self) -> None: ...
    def __len__(self) -> int: ...
    def __contains__(self, key: object, /) -> bool: ...
    def __iter__(self) -> Iterator[Any]: ...

@final
class _Transaction:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, *details: object) -> None: ...

@final
class Index(_Searchable):
    def __new__(
        cls,
        dim: int,
        metric: str = "cosine",
        *,
        m: int | None = None,
        ef_construction: int = 200,
        recall: float = 0.99,
        storage: str = "f32",
        seed: int = 0,
    ) -> Index: ...
    @staticmethod
    def open(
        path: _Path,
        dim: int | None = None,
        metric: str | None = None,
        *,
        readonly: bool = False,
        mmap: bool = False,
        sync: bool = True,
        m: int | None = None,
        ef_construction: int | None = None,
        recall: float | None = None,
        storage: str | None = None,
        seed: int | None = None,
    ) -> Index: ...
    def transaction(self) -> _Transaction: ...
    def checkpoint(self) -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Index: ...
    def __exit__(self, *details: object) -> None: ...
    @staticmethod
    def load(path: _Path | IO[bytes], *, mmap: bool = False) -> Index: ...
    def save(self, path: _Path | IO[bytes]) -> None: ...
    @property
    def m(self) -> int: ...
    @property
    def ef_construction(self) -> int: ...
    @property
    def storage(self) -> str: ...
    @property
    def seed(self) -> int: ...
    metadata: dict[str, str]
    def add(
        self,
        vectors: ArrayLike,
        keys: _Keys | None = None,
        *,
        attributes: _Attributes = None,
        threads: int | None = None,
        progress: bool | Callable[[int, int], object] | None = None,
    ) -> _KeyArray: ...
    def update(self, keys: _Keys, attributes: _Attributes) -> None: ...
    def remove(self, keys: _KeySet | None = None, *, where: _Condition = None) -> int: ...
    def merge(self, other: Index) -> None: ...
    def knn_graph(
        self,
        k: int,
        *,
        where: _Condition = None,
        ef: int | None = None,
        recall: float | None = None,
        exact: bool = False,
        threads: int | None = None,
    ) -> _Found: ...
    def tune(self, queries: ArrayLike, k: int = 10) -> None: ...
    def _search_isolated(
        self, queries: ArrayLike, k: int, *, ef: int | None, exact: bool, threads: int | None
    ) -> _Found: ...
    def _to_bytes(self) -> bytes: ...

@final
class ShardedIndex(_Searchable):
    def __new__(cls, path: _Path, *, mmap: bool = False) -> ShardedIndex: ...
    @staticmethod
    def load(path: _Path, *, mmap: bool = False) -> ShardedIndex: ...
    @staticmethod
    def build(
        path: _Path,
        vectors: ArrayLike,
        keys: _Keys | None = None,
        *,
        shards: int,
        attributes: _Attributes = None,
        partition: str = "hash",
        metric: str = "cosine",
        threads: int | None = None,
        progress: bool | Callable[[int, int], object] | None = None,
        **settings: Any,
    ) -> ShardedIndex: ...
    @property
    def shards(self) -> int: ...
    @property
    def partition(self) -> str: ...

_Piece: TypeAlias = NDArray[np.uint8]

@final
class ShardPlan:
    def __new__(cls, state: str) -> ShardPlan: ...
    @staticmethod
    def create(dim: int, metric: str, shards: int, others: dict[str, Any]) -> ShardPlan: ...
    def split_by_key(self, vectors: ArrayLike, keys: _Keys, attributes: _Attributes) -> list[_Piece]: ...
    def fit_regions(self, groups: Iterable[Sequence[_Piece]], threads: int) -> ShardPlan: ...
    def split_by_region(self, group: Sequence[_Piece], threads: int) -> list[_Piece]: ...
    def build_shard(self, number: int, group: Sequence[_Piece], workspace: _Path, threads: int) -> str: ...

@final
class ShardDraft:
    def __new__(cls, path: _Path) -> ShardDraft: ...
    @property
    def workspace(self) -> Path: ...
    def commit(self, plan: ShardPlan, built: list[str]) -> None: ...
    def close(self) -> None: ...

@final
class Manifest:
    def __new__(cls, state: str) -> Manifest: ...
    @staticmethod
    def read(path: _Path) -> Manifest: ...
    @property
    def shards(self) -> int: ...
    @property
    def vectors(self) -> int: ...
    @property
    def dim(self) -> int: ...
    @property
    def key_dtype(self) -> str: ...
    def observed_recall(self) -> dict[str, Any] | None: ...
    def check(self, where: _Condition, names: Any) -> None: ...
    def load_shard(self, path: _Path, number: int, mmap: bool) -> Index: ...
    def scatter(
        self,
        ask: Callable[[list[Any]], list[Any]],
        queries: ArrayLike,
        k: int,
        filters: Sequence[Any],
        group_by: str | None,
        **effort: Any,
    ) -> _Found: ...

def answer_visit(
    shard: Index, queries: ArrayLike, k: int, effort: str, filters: Sequence[Any], group_by: str | None
) -> tuple[Any, ...]: ...
def shard_keys(shard: Index, where: _Condition) -> _KeyArray: ...
def shard_attributes(shard: Index, keys: Sequence[_Key], names: Any) -> list[dict[str, Any]]: ...
def default_key_column(names: Sequence[str]) -> str | None: ...
def plain_keys(keys: _Keys) -> list[int | str]: ...
def is_one_per_query(sets: object) -> bool: ...
def index_from_bytes(data: bytes) -> Index: ...
def read_hnswlib(path: _Path) -> dict[str, Any]: ...
def write_hnswlib(index: Index, path: _Path, capacity: int) -> None: ...
def replace_file(path: _Path, data: bytes) -> None: ...
def available_cores() -> int: ...
def run_command(args: list[str]) -> int: ...
