"""Build, map and search generated data at two sizes through the command line, beside hnswlib at the smaller one.

Needs Linux. The default sizes need 14 GB of disk and 9 GB of memory.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import nearhop
from libraries import Hnswlib
from sets import Data, Rows, Vectors, overlap
from timing import best_seconds, efforts

K, QUERIES, RECALL = 10, 1000, 0.95
Search = Callable[[Vectors, int], Rows]


def run(*arguments: object) -> tuple[float, float, int]:
    """A nearhop command's wall seconds, CPU seconds and peak bytes."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "nearhop", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"nearhop {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


def speeds(search: Search, queries: Vectors, truth: Rows) -> str:
    """Queries per second on one thread."""
    recall = partial(overlap, truth=truth)
    ef = next(ef for ef in efforts(K, 1.05) if recall(search(queries, ef)) >= RECALL)
    jobs = partial(search, queries, ef), lambda: [search(query, ef) for query in queries]
    batch, single = (len(queries) / best_seconds(job, 1) for job in jobs)
    return f"ef {ef}, {batch:,.0f} queries/s in a batch, {single:,.0f} one at a time"


def measure(folder: Path, size: int, clusters: int, with_peer: bool) -> None:
    base, asked, saved = folder / "base.npy", folder / "queries.npy", folder / "index.nearhop"
    shape = ("--dim", 128, "--clusters", clusters, "--query-count", QUERIES)
    run("generate", "embedding", "--n", size, *shape, "-o", base, "--queries", asked)
    wall, cpu, peak = run("build", base, "-o", saved, "--metric", "cosine")
    queries, start = np.load(asked), time.perf_counter()
    nearhop.Index.load(saved, mmap=True).search(queries[0], K)
    mapped, index = time.perf_counter() - start, nearhop.Index.load(saved)
    held = sum(index.stats()["memory"].values())
    print(f"{size:,}: built and saved in {wall:.1f} s, {cpu / wall:.2f} cores busy; peak {peak / held:.2f}x the index")
    print(f"  {held / 1e9:.2f} GB, file {saved.stat().st_size / 1e9:.2f} GB, mapped open and a query {mapped:.2f} s")
    truth = index.search(queries, K, exact=True)[0]
    print("  nearhop:", speeds(lambda batch, ef: index.search(batch, K, ef=ef, threads=1)[0], queries, truth))
    print(f"  recall at the default target of 0.99: {index.evaluate(queries, K).recall:.4f}", flush=True)
    if with_peer:
        peer = Hnswlib(Data("generated", np.load(base), queries, "cosine"))
        print("  hnswlib:", speeds(lambda batch, ef: peer.search(batch, K, ef), queries, truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the data and the index")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--clusters", type=int, default=4, help="fewer make harder data")
    parser.add_argument("--no-peer", action="store_true", help="leave hnswlib out")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for size in args.sizes:
        measure(args.folder, size, args.clusters, size == min(args.sizes) and not args.no_peer)


if __name__ == "__main__":
    main()
