"""Finding or starting the cluster."""

import os
from pathlib import Path

import ray


def init(address: str | None = None) -> None:
    """Connect to the cluster at `address` or RAY_ADDRESS, unless this process is connected already.

    With neither, start a local one with usage reporting and the dashboard off. `build` and `serve` call this. Call it
    yourself before you make a Dataset, or Ray starts with its own defaults.
    """
    if ray.is_initialized():
        return
    if address := address or os.environ.get("RAY_ADDRESS"):
        ray.init(address)
    else:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        ray.init("local", include_dashboard=False)


def cores_by_node() -> list[int]:
    """The cores of each node that runs tasks."""
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    return [count for count in cores if count] or [1]


def shared_folder(path: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(path):
        raise ValueError(f"an index needs a folder that every node has mounted, not {path}")
    return Path(path).absolute()
