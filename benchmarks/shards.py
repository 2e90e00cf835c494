"""Time sharded builds and searches.

    benchmarks/run shards build SET WORK none|hash|region    a local build from Parquet; none is one index
    benchmarks/run shards search SET WORK                    those three, at several recall targets
    benchmarks/run shards ray SET WORK hash|region           a Ray build, compared with the local one

SET is a folder with base.npy, query.npy and `metric` (l2 or cosine).
To keep Ray from probing cloud metadata services, run it as: unshare -n sh -c 'ip link set lo up; python ...'
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import nearhop
from timing import timed

K = 10
SHARDS = 16
PARTS = 8
ROUNDS = 5


def parquet(data: Path, work: Path) -> Path:
    """The input of both builds."""
    folder = work / "parquet"
    if not folder.exists():
        folder.mkdir(parents=True)
        for number, rows in enumerate(np.array_split(np.load(data / "base.npy", mmap_mode="r"), PARTS)):
            column = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
            pq.write_table(pa.table({"vector": column}), folder / f"{number}.parquet")
    return folder


def metric(data: Path) -> str:
    return (data / "metric").read_text().strip()


def build(data: Path, work: Path, partition: str) -> None:
    options = [] if partition == "none" else ["--shards", str(SHARDS), "--partition", partition]
    command = [sys.executable, "-m", "nearhop", "build", parquet(data, work), "-o", work / partition, *options]
    subprocess.run([*command, "--metric", metric(data)], check=True)


def ray(data: Path, work: Path, partition: str) -> None:
    import nearhop.ray

    source = parquet(data, work)
    nearhop.ray.init()
    # Start-up includes the first import of Ray Data in each worker.
    nearhop.ray.build(warm_up(work), work / "warm-up", shards=4)
    start = time.perf_counter()
    folder = nearhop.ray.build(source, work / "ray", shards=SHARDS, partition=partition, metric=metric(data))
    print(f"Ray built {SHARDS} shards by {partition} in {time.perf_counter() - start:.1f} s")
    same = (folder / "manifest.json").read_bytes() == (work / partition / "manifest.json").read_bytes()
    print("the same shards as the local build" if same else "shards that DIFFER from the local build")


def warm_up(work: Path) -> list[Path]:
    pq.write_table(pa.table({"vector": [[1.0, 2.0]]}), work / "warm-up.parquet")
    return [work / "warm-up.parquet"] * PARTS


def search(data: Path, work: Path, _partition: str) -> None:
    """One batch on one core. A neighbour counts if it is no farther than the true tenth."""
    queries = np.load(data / "query.npy")
    indexes = {"none": nearhop.Index.load(work / "none")}
    indexes |= {partition: nearhop.ShardedIndex(work / partition) for partition in ("hash", "region")}
    truth = indexes["none"].search(queries, K, exact=True)
    for name, index in indexes.items():
        sizes = [shard["vectors"] for shard in index.stats().get("shards", [{"vectors": len(index)}])]
        same = all(map(np.array_equal, index.search(queries, K, exact=True), truth))
        print(f"{name}: {min(sizes):,} to {max(sizes):,} vectors a shard; exact answers as from one index: {same}")
    for effort in {"ef": K}, *({"recall": recall} for recall in (0.8, 0.9, 0.93, 0.95, 0.99)):
        searches = {name: partial(index.search, queries, K, threads=1, **effort) for name, index in indexes.items()}
        # They take turns, so that a slow spell of the machine falls on all of them.
        rounds = [{name: timed(search) for name, search in searches.items()} for _ in range(1 + ROUNDS)]
        for name in indexes:
            found, seconds = zip(*(each[name] for each in rounds[1:]), strict=True)  # The first audits are slow.
            recall = np.mean(found[-1][1] <= truth[1][:, -1:])
            print(f"{effort} {name}: recall {recall:.4f}, {len(queries) / np.median(seconds):,.0f} queries/s")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (build, search, ray)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("set", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("partition", nargs="?", choices=["none", "hash", "region"], default="hash")
    arguments = parser.parse_args()
    tasks[arguments.task](arguments.set, arguments.work, arguments.partition)
