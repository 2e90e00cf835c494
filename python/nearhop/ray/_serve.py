"""Actors that hold shards, and the handle that searches them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import ray
import ray.data
from numpy.typing import ArrayLike, NDArray

from nearhop._arrays import as_float32
from nearhop._native import Index, Manifest, answer_visit, is_one_per_query, plain_keys, shard_attributes, shard_keys
from nearhop.ray._cluster import cores_by_node, init, shared_folder
from nearhop.ray._tables import Source, as_dataset, list_column, matrix, vector_column

# A call is tried this many more times while its actor restarts. With no limit, a call that kills actors never ends.
_RETRIES = 10

# A shard's number, how hard it must try, and the rows of its queries.
_Visit = tuple[int, str, NDArray[Any]]


def _select(rows: NDArray[Any], filters: Sequence[Any]) -> list[Any]:
    """Return these rows' part of `allow`, `deny` and `where`."""
    allow, deny, where = filters
    per_query = (is_one_per_query(allow), is_one_per_query(deny), isinstance(where, list | tuple))
    return [[given[row] for row in rows] if each else given for given, each in zip(filters, per_query, strict=True)]


def _key_list(keys: Any) -> list[Any]:
    return plain_keys(keys.compressed() if isinstance(keys, np.ma.MaskedArray) else keys)


class ShardHolder:
    """An actor. It loads a shard on first use, so that a damaged one fails calls with its own error."""

    def __init__(self, manifest: Manifest, folder: Path, mmap: bool) -> None:
        self._manifest, self._folder, self._mmap = manifest, folder, mmap
        self._shards: dict[int, Index] = {}

    def load(self, numbers: Iterable[int]) -> None:
        for number in set(numbers) - self._shards.keys():
            self._shards[number] = self._manifest.load_shard(self._folder, number, self._mmap)

    def answer(
        self, visits: list[_Visit], k: int, queries: NDArray[np.float32], filters: Sequence[Any], group_by: str | None
    ) -> list[Any]:
        self.load(shard for shard, _, _ in visits)
        return [
            answer_visit(self._shards[shard], queries[rows], k, effort, _select(rows, filters), group_by)
            for shard, effort, rows in visits
        ]

    def keys(self, numbers: Iterable[int], where: Any) -> list[NDArray[Any]]:
        self.load(numbers)
        return [shard_keys(self._shards[number], where) for number in numbers]

    def count(self, numbers: Iterable[int], where: Any) -> int:
        return sum(map(len, self.keys(numbers, where)))

    def attributes(self, numbers: Iterable[int], keys: list[Any], names: Any) -> dict[Any, dict[str, Any]]:
        self.load(numbers)
        found: dict[Any, dict[str, Any]] = {}
        for shard in map(self._shards.__getitem__, numbers):
            held = [key for key in keys if key in shard]
            found.update(zip(held, shard_attributes(shard, held, names), strict=True))
        return found


def serve(path: str | os.PathLike[str], *, actors: int | None = None, mmap: bool = False) -> "Server":
    """Load a folder's shards into actors, by default one on each node, and return once all are ready.

    An actor that crashes restarts, on another node if need be, and calls wait for it. Actors reserve no cores, so they
    never keep a join's tasks from running. With `mmap`, the vectors stay on shared storage until they are read.
    """
    folder = shared_folder(path)
    manifest = Manifest.read(folder)
    if actors is not None and actors < 1:
        raise ValueError("actors must be at least 1")
    init()
    count = min(actors or len(cores_by_node()), manifest.shards)
    holder: Any = ray.remote(ShardHolder)
    holder = holder.options(num_cpus=0, scheduling_strategy="SPREAD", max_restarts=-1, max_task_retries=_RETRIES)
    server = Server(manifest, [holder.remote(manifest, folder, mmap) for _ in range(count)])
    try:
        server._ask_all("load")
    except BaseException:
        server.close()
        raise
    return server


class Server:
    """The handle that `serve` returns. It can be passed to tasks and actors, and used as a context manager."""

    def __init__(self, manifest: Manifest, actors: list[Any]) -> None:
        self._manifest = manifest
        self.actors = actors
        """Ray's handles. Shard `n` is in `actors[n % len(actors)]`."""

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        where: Any = None,
        allow: Any = None,
        deny: Any = None,
        group_by: str | None = None,
        **effort: Any,
    ) -> tuple[NDArray[Any], NDArray[np.float32]]:
        """As `ShardedIndex.search`, with `ef`, `recall` or `exact` as `effort`.

        A call costs at least one round trip, so give it many queries.
        """
        self._require_open()
        queries = as_float32(queries)
        filters = [list(given) if isinstance(given, Iterator) else given for given in (allow, deny, where)]

        def ask(visits: list[_Visit]) -> list[Any]:
            return self._ask(visits, queries.reshape(-1, self._manifest.dim), k, filters, group_by)

        return self._manifest.scatter(ask, queries, k, filters, group_by, **effort)

    def attributes(self, keys: Any, names: Any = None) -> Any:
        """As `ShardedIndex.attributes`."""
        names = list(names) if isinstance(names, Iterator) else names
        self._manifest.check(None, names)
        is_one, has_rows = isinstance(keys, str) or not isinstance(keys, Iterable), is_one_per_query(keys)
        rows = [_key_list(row) for row in (keys if has_rows else [[keys] if is_one else keys])]
        wanted = list({key for row in rows for key in row})
        found = {key: own for part in self._ask_all("attributes", wanted, names) for key, own in part.items()}
        answers = [[dict(found[key]) for key in row] for row in rows]
        return answers if has_rows else answers[0][0] if is_one else answers[0]

    def keys(self, where: Any = None) -> NDArray[Any]:
        """As `ShardedIndex.keys`."""
        self._manifest.check(where, None)
        parts = [keys.astype(self._manifest.key_dtype) for part in self._ask_all("keys", where) for keys in part]
        return np.sort(np.concatenate(parts))

    def count(self, where: Any = None) -> int:
        """As `ShardedIndex.count`."""
        self._manifest.check(where, None)
        return sum(self._ask_all("count", where))

    def _require_open(self) -> None:
        if not self.actors:
            raise ValueError("the server is closed")

    def _ask_all(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of every actor, with the numbers of its shards first."""
        self._require_open()
        numbers = range(self._manifest.shards)
        step = len(self.actors)
        return ray.get(
            [getattr(actor, method).remote(numbers[at::step], *arguments) for at, actor in enumerate(self.actors)]
        )

    def _ask(
        self, visits: list[_Visit], queries: NDArray[np.float32], k: int, filters: Sequence[Any], group_by: str | None
    ) -> list[Any]:
        """Send each actor its visits, with only the queries that they need."""
        by_actor: dict[int, list[_Visit]] = defaultdict(list)
        for visit in visits:
            by_actor[visit[0] % len(self.actors)].append(visit)
        calls = []
        for actor, own in by_actor.items():
            needed = np.unique(np.concatenate([rows for _, _, rows in own]))
            renumbered = [(shard, how, np.searchsorted(needed, rows)) for shard, how, rows in own]
            calls.append(
                self.actors[actor].answer.remote(renumbered, k, queries[needed], _select(needed, filters), group_by)
            )
        answers = dict(zip(by_actor, map(iter, ray.get(calls)), strict=True))
        return [next(answers[shard % len(self.actors)]) for shard, _, _ in visits]

    def join(
        self,
        queries: Source,
        k: int = 10,
        *,
        column: str | None = None,
        into: tuple[str, str] = ("keys", "distances"),
        batch_size: int = 4096,
        **options: Any,
    ) -> ray.data.Dataset:
        """Return a lazy Dataset with each row of `queries` once, and its neighbours in the two new columns `into`.

        `column` is as in `build`. `options` are those of `search`, with one filter for all rows. The server must stay
        open until the result has been read.
        """
        dataset = as_dataset(queries)
        schema = dataset.schema()
        if schema is None or not schema.names:
            return dataset
        column = vector_column(schema.names, schema.types, column)
        if len(set(into) - set(schema.names)) != 2:
            raise ValueError(f"pass into= with two names that the queries do not have as columns, not {into}")
        options = {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
        self.search(np.empty((0, self._manifest.dim)), k, **options)  # Bad options should fail now.
        dtype = self._manifest.key_dtype
        key_type = pa.large_string() if dtype == "object" else pa.type_for_alias(dtype)

        def add_neighbours(batch: pa.Table) -> pa.Table:
            keys, distances = self.search(matrix(batch, column), k, **options)
            batch = batch.append_column(into[0], list_column(keys, key_type))
            return batch.append_column(into[1], list_column(distances, pa.float32()))

        return dataset.map_batches(add_neighbours, batch_size=batch_size, batch_format="pyarrow")

    def stats(self) -> dict[str, Any]:
        """Return `observed_recall`, as `Index.stats` does. Each copy of this handle audits its own searches."""
        return {"observed_recall": self._manifest.observed_recall()}

    def close(self) -> None:
        """Stop the actors."""
        while self.actors:
            ray.kill(self.actors.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._manifest.vectors
