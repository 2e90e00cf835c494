"""A sharded build as Ray tasks. The driver handles only references to rows, never the rows."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import ray
import ray.data

from nearhop._native import ShardDraft, ShardPlan, default_key_column
from nearhop.ray._cluster import cores_by_node, init, shared_folder
from nearhop.ray._tables import Source, as_dataset, matrix, named_column, overriding, vector_column

# References to a shard's pieces. Ray fetches them for a task if they are arguments, but not if they are in a list.
_Group = list[Any]


class _Columns(NamedTuple):
    vector: str
    key: str | None
    attributes: list[str]


def build(
    data: Source,
    path: str | os.PathLike[str],
    *,
    shards: int,
    partition: str = "hash",
    column: str | None = None,
    key_column: str | None = None,
    attributes: str | Iterable[str] = (),
    metric: str = "cosine",
    threads: int | None = None,
    **settings: Any,
) -> Path:
    """Build a folder of shards from a Dataset or from Parquet files, and return its path.

    `column` defaults to the only column of lists of numbers. `key_column` defaults to one named id, key, _id or ids.
    Without one, rows are numbered from 0. Of rows with one key the last wins. `attributes` names the columns to keep as
    attributes, or is "all". `settings` are those of `nearhop.Index`.

    Each shard's task takes `threads` cores, so more threads mean fewer shards in a node's memory at once. An index that
    is already in the folder is replaced only once the new one is whole.
    """
    if partition not in ("hash", "region"):
        raise ValueError(f"partition must be one of hash, region, not {partition!r}")
    ShardPlan.create(1, metric, shards, settings)  # A bad setting should fail before any data is read.
    folder = shared_folder(path)
    init()
    cores = cores_by_node()
    threads = max(1, min(*cores, sum(cores) // shards)) if threads is None else threads
    if not 1 <= threads <= max(cores):
        raise ValueError(f"threads must be from 1 to {max(cores)}, the cores of the largest node, not {threads}")

    with closing(ShardDraft(folder)) as draft:
        blocks, columns = _read(as_dataset(data), column, key_column, attributes)
        shapes = ray.get([_task(_shape).remote(block, columns.vector) for block in blocks])
        dims = [dim for rows, dim in shapes if rows]
        if not dims:
            raise ValueError("there are no vectors in the data")
        plan: Any = ray.put(ShardPlan.create(dims[0], metric, shards, settings))

        starts = accumulate((rows for rows, _ in shapes), initial=0)
        split = _task(_split_by_key, num_returns=shards + 1)
        inputs = [(block, start) for block, start, (rows, _) in zip(blocks, starts, shapes, strict=False) if rows]
        groups = _regroup(split.remote(plan, block, columns, start) for block, start in inputs)
        del blocks, inputs  # Ray frees what nothing refers to.
        if partition == "region":
            plan = _task(_fit_regions, num_cpus=threads).remote(plan, groups, threads)
            split = _task(_split_by_region, num_cpus=threads, num_returns=shards + 1)
            groups = _regroup(split.remote(plan, threads, *group) for group in groups)

        make = _task(_build_shard, num_cpus=threads, scheduling_strategy="SPREAD")
        built = _finish([make.remote(plan, at, draft.workspace, threads, *group) for at, group in enumerate(groups)])
        draft.commit(ray.get(plan), built)
    return folder


def _task(function: Callable[..., Any], **options: Any) -> Any:
    return ray.remote(function).options(**options)


def _read(
    dataset: ray.data.Dataset, column: str | None, key_column: str | None, attributes: str | Iterable[str]
) -> tuple[list[Any], _Columns]:
    """References to the dataset's blocks in order, and what their columns are."""
    schema = dataset.schema()
    if schema is None or not schema.names:
        raise ValueError("there are no vectors in the data")
    column = vector_column(schema.names, schema.types, column)
    if key_column is None:
        key_column = default_key_column(schema.names)
    used = [column, named_column(schema.names, key_column)] if key_column else [column]
    if isinstance(attributes, str):
        attributes = [name for name in schema.names if name not in used] if attributes == "all" else [attributes]
    kept = [named_column(schema.names, name) for name in attributes]
    dataset = dataset.select_columns(list(dict.fromkeys(used + kept)))

    # The order numbers the rows, settles repeated keys and makes the bytes reproducible.
    with overriding(dataset.context.execution_options, "preserve_order", True):
        return dataset.to_arrow_refs(), _Columns(column, key_column, kept)


def _regroup(splits: Iterable[list[Any]]) -> list[_Group]:
    """Turn each task's pieces into each shard's, once every task has said that it succeeded."""
    *groups, outcomes = map(list, zip(*splits, strict=True))
    _finish(outcomes)
    return groups


def _finish(tasks: list[Any]) -> list[Any]:
    """The tasks' results. If one fails or the wait is interrupted, the rest end too."""
    try:
        return ray.get(tasks)
    except (ValueError, TypeError):
        # Ray can abort this process if a task is cancelled just as it starts, and bad input is not worth that risk.
        ray.wait(tasks, num_returns=len(tasks), fetch_local=False)
        raise
    except BaseException:
        for task in tasks:
            ray.cancel(task, force=True)
        raise


def _shape(block: pa.Table, column: str) -> tuple[int, int]:
    return len(block), matrix(block.slice(0, 1), column).shape[-1] if len(block) else 0


def _split_by_key(plan: ShardPlan, block: pa.Table, columns: _Columns, start: int) -> list[Any]:
    keys = block[columns.key].to_pylist() if columns.key else np.arange(start, start + len(block))
    try:
        attributes = block.select(columns.attributes) if columns.attributes else None
        return [*plan.split_by_key(matrix(block, columns.vector), keys, attributes), None]
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in the block that starts at row {start}, {error}") from None


def _fit_regions(plan: ShardPlan, groups: list[_Group], threads: int) -> ShardPlan:
    return plan.fit_regions(map(ray.get, groups), threads)


def _split_by_region(plan: ShardPlan, threads: int, *group: Any) -> list[Any]:
    return [*plan.split_by_region(group, threads), None]


def _build_shard(plan: ShardPlan, number: int, workspace: Path, threads: int, *group: Any) -> str:
    return plan.build_shard(number, group, workspace, threads)
