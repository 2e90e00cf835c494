#!/usr/bin/env python3
"""Check a saved index's recall target on held-out queries, and race its exact search against FAISS's flat index.

Needs nearhop and NumPy, and faiss-cpu for the race. Exits with 1 if a figure is out of bounds.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path

# Where these are set, they can pin the BLAS under FAISS to slow kernels.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np
from numpy.typing import NDArray

import nearhop

MAX_SHORTFALL = 0.01
MAX_SLOWDOWN = 1.5
TIE = 1e-6  # the index ranks in float32, so distances this close, relative to their size, are tied
BLOCK = 8192  # stored rows per matrix product


class Truth:
    """Exact distances in float64, by NumPy alone."""

    def __init__(self, index: nearhop.Index, queries: NDArray[np.float32], depth: int) -> None:
        self.metric = index.stats()["metric"]
        self.keys = np.asarray(index.keys())
        self.base = index.get(self.keys)
        self.queries = self.widen(queries)
        self.nearest = np.sort(self.distances(self.nearest_rows(depth)), axis=1)

    def widen(self, vectors: NDArray[np.floating]) -> NDArray[np.float64]:
        wide = vectors.astype(np.float64)
        return wide / np.linalg.norm(wide, axis=1, keepdims=True) if self.metric == "cosine" else wide

    def nearest_rows(self, depth: int) -> NDArray[np.intp]:
        scores = np.empty((len(self.queries), 0))
        rows = np.empty((len(self.queries), 0), np.intp)
        for start in range(0, len(self.base), BLOCK):
            block = self.widen(self.base[start : start + BLOCK])
            offset = (block**2).sum(axis=1) / 2 if self.metric == "l2" else 0
            fresh = offset - self.queries @ block.T
            scores = np.hstack([scores, fresh])
            rows = np.hstack([rows, np.broadcast_to(start + np.arange(len(block)), fresh.shape)])
            best = scores.argpartition(depth - 1, axis=1)[:, :depth]
            scores, rows = np.take_along_axis(scores, best, 1), np.take_along_axis(rows, best, 1)
        return rows

    def distances(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """From each query to its own list of rows. They rank as the metric does."""
        pairs = zip(self.queries, (self.widen(self.base[each]) for each in rows), strict=True)
        if self.metric == "ip":
            return np.array([-(vectors @ query) for query, vectors in pairs])
        return np.array([np.linalg.norm(vectors - query, axis=1) for query, vectors in pairs])

    def recall(self, keys: NDArray[np.generic]) -> float:
        """The share of answers no farther than the true k-th neighbour. A repeated key counts once."""
        rows = np.sort(np.searchsorted(self.keys, keys), axis=1)
        kth = self.nearest[:, [rows.shape[1] - 1]]
        near = self.distances(rows) <= kth + TIE * np.abs(kth)
        return float((near & (np.diff(rows, prepend=-1) != 0)).mean())


@dataclass
class TargetResult:
    k: int
    target: float
    recall: float
    microseconds: float
    smallest_ef: int
    smallest_ef_microseconds: float
    slowdown: float

    def ok(self) -> bool:
        return self.recall >= self.target - MAX_SHORTFALL and self.slowdown <= MAX_SLOWDOWN


@dataclass
class ExactResult:
    threads: int
    nearhop_queries_per_second: float
    faiss_queries_per_second: float
    ratio: float

    def ok(self) -> bool:
        return self.ratio >= 1


def best_seconds(contestants: list[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's best time. They take turns, so that a noisy moment hits them all."""

    def timed(contestant: Callable[[], object]) -> float:
        start = time.perf_counter()
        contestant()
        return time.perf_counter() - start

    return np.min([[timed(contestant) for contestant in contestants] for _ in range(rounds)], axis=0).tolist()


def smallest_ef(recall_at: Callable[[int], float], target: float, k: int, size: int) -> int:
    """By doubling, then bisection. It is the index's size if nothing less meets the target."""
    misses, meets = k - 1, k
    while meets < size and recall_at(meets) < target:
        misses, meets = meets, min(2 * meets, size)
    while meets - misses > 1:
        middle = (misses + meets) // 2
        misses, meets = (middle, meets) if recall_at(middle) < target else (misses, middle)
    return meets


def check_targets(
    index: nearhop.Index, queries: NDArray[np.float32], truth: Truth, k: int, targets: list[float], rounds: int
) -> list[TargetResult]:
    search = partial(index.search, queries, k)
    recall_at = cache(lambda ef: truth.recall(search(ef=ef)[0]))
    results = []
    for target in targets:
        ef = smallest_ef(recall_at, target, k, len(index))
        recall = truth.recall(search(recall=target)[0])
        seconds = best_seconds([partial(search, recall=target, threads=1), partial(search, ef=ef, threads=1)], rounds)
        chosen, ideal = (1e6 * each / len(queries) for each in seconds)
        results.append(TargetResult(k, target, recall, chosen, ef, ideal, chosen / ideal))
    return results


def race_exact(index: nearhop.Index, queries: NDArray[np.float32], rounds: int) -> list[ExactResult]:
    import faiss

    metric = index.stats()["metric"]
    base = np.array(index.get(index.keys()))
    if metric == "cosine":
        faiss.normalize_L2(base)
    flat = faiss.IndexFlat(base.shape[1], faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT)
    flat.add(base)
    results = []
    for threads in sorted({1, faiss.omp_get_max_threads()}):
        faiss.omp_set_num_threads(threads)
        contestants = [
            partial(index.search, queries, 10, exact=True, threads=threads),
            partial(flat.search, queries, 10),
        ]
        ours, theirs = (len(queries) / seconds for seconds in best_seconds(contestants, rounds))
        results.append(ExactResult(threads, ours, theirs, ours / theirs))
    return results


def show(targets: list[TargetResult], exact: list[ExactResult]) -> None:
    def verdict(result: TargetResult | ExactResult) -> str:
        return "" if result.ok() else "  out of bounds"

    if targets:
        print(f"{'k':>4}{'target':>8}{'recall':>9}{'µs':>9}{'smallest ef':>13}{'its µs':>9}{'slowdown':>10}")
    for row in targets:
        print(
            f"{row.k:>4}{row.target:>8}{row.recall:>9.4f}{row.microseconds:>9.1f}{row.smallest_ef:>13}"
            f"{row.smallest_ef_microseconds:>9.1f}{row.slowdown:>9.2f}x{verdict(row)}"
        )
    for race in exact:
        print(
            f"exact, k = 10, threads = {race.threads}: {race.nearhop_queries_per_second:,.0f} queries/s, "
            f"FAISS {race.faiss_queries_per_second:,.0f}, {race.ratio:.2f}x{verdict(race)}"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, help="a saved index")
    parser.add_argument("queries", type=Path, help="a .npy file of queries that are not in the index")
    parser.add_argument("--recall", type=float, nargs="+", default=[0.9, 0.95, 0.99], help="the targets")
    parser.add_argument("-k", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--rounds", type=int, default=3, help="each time is the best of this many")
    parser.add_argument("--only", choices=["targets", "exact"], help="run one of the two parts")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    args = parser.parse_args()
    index = nearhop.Index.load(args.index)
    queries = np.ascontiguousarray(np.load(args.queries), dtype=np.float32)
    if not 1 <= min(args.k) <= max(args.k) <= min(len(index), BLOCK):
        parser.error(f"k must be from 1 to {min(len(index), BLOCK)}")

    targets: list[TargetResult] = []
    if args.only != "exact":
        truth = Truth(index, queries, max(args.k))
        targets = [row for k in args.k for row in check_targets(index, queries, truth, k, args.recall, args.rounds)]
    exact = [] if args.only == "targets" else race_exact(index, queries, args.rounds)
    if args.json:
        print(json.dumps({"targets": list(map(asdict, targets)), "exact": list(map(asdict, exact))}, indent=1))
    else:
        show(targets, exact)
    return 0 if all(result.ok() for result in (*targets, *exact)) else 1


if __name__ == "__main__":
    sys.exit(main())
