"""Check the recall target on held-out queries, and race exact search against FAISS's flat index.

Exits with 1 if a figure is out of bounds.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial

import faiss

import nearhop
import sets
from libraries import CORES, Nearhop
from sets import Data
from timing import best_seconds

MAX_SHORTFALL = 0.01
MAX_SLOWDOWN = 1.5
EXACT_QUERIES = 500

Findings = Iterator[tuple[str, bool]]


def smallest_ef(recall_at: Callable[[int], float], target: float, k: int, size: int) -> int:
    """By doubling, then bisection. It is the index's size if nothing less meets the target."""
    misses, meets = k - 1, k
    while meets < size and recall_at(meets) < target:
        misses, meets = meets, min(2 * meets, size)
    while meets - misses > 1 + meets // 50:
        middle = (misses + meets) // 2
        misses, meets = (middle, meets) if recall_at(middle) < target else (misses, middle)
    return meets


def targets(index: nearhop.Index, data: Data, k: int) -> Findings:
    search = partial(index.search, data.queries, k)
    recall_at = cache(lambda ef: data.recall(search(ef=ef)[0]))
    for target in 0.9, 0.95, 0.99:
        ef, recall = smallest_ef(recall_at, target, k, len(index)), data.recall(search(recall=target)[0])
        chosen, ideal = (best_seconds(partial(search, threads=1, **how)) for how in ({"recall": target}, {"ef": ef}))
        line = f"k = {k:3}, target {target:4}: recall {recall:.4f}, {chosen / ideal:.2f}x the time of ef {ef}"
        yield line, recall >= target - MAX_SHORTFALL and chosen <= MAX_SLOWDOWN * ideal


def exact(index: nearhop.Index, data: Data) -> Findings:
    flat, queries = faiss.IndexFlat(data.dim, data.faiss_metric), data.queries[:EXACT_QUERIES]
    flat.add(data.base)
    for threads in sorted({1, CORES}):
        faiss.omp_set_num_threads(threads)
        searches = partial(index.search, exact=True, threads=threads), flat.search
        ours, theirs = (len(queries) / best_seconds(partial(search, queries, 10), 1) for search in searches)
        yield f"exact, threads = {threads}: {ours:,.0f}/s, FAISS {theirs:,.0f}/s, {ours / theirs:.2f}x", ours >= theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=sets.load, help=sets.HELP)
    data = parser.parse_args().set
    index, failed = Nearhop(data).index, False
    for findings in *(targets(index, data, k) for k in (1, 10, 100)), exact(index, data):
        for line, within in findings:
            print(line if within else f"{line}: out of bounds", flush=True)
            failed |= not within
    return failed


if __name__ == "__main__":
    sys.exit(main())
