"""Check the recall target on usual and on awkward queries, and what it costs beside the best fixed beam.

Exits with 1 if a recall is out of bounds.
"""

import argparse
import copy
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import nearhop
import sets
from libraries import Nearhop
from sets import Data, Rows

K = 10
MAX_SHORTFALL = {0.9: 0.02, 0.95: 0.02, 0.99: 0.01}
FIRST_QUERIES = 30
SETTLING_QUERIES = 20_000
TIMED_PASSES = 7
# A call that takes this many times what its query usually does has been audited.
AUDITED = 3


def kinds(data: Data) -> dict[str, Data]:
    random = np.random.default_rng(0)

    def means(parts: int) -> Rows:
        return data.base[random.integers(len(data.base), size=(len(data.queries), parts))].mean(1)

    shift = 1.5 * data.base[:10_000].std(0).mean() * random.standard_normal(data.dim)
    queries = {"usual": data.queries, "means of 2": means(2), "means of 8": means(8), "shifted": data.queries + shift}
    return {name: Data(data.name, data.base, rows, data.metric) for name, rows in queries.items()}


def singly(index: nearhop.Index, data: Data, k: int = K, **how: Any) -> tuple[Rows, Rows]:
    """The keys and the seconds of a call for each query."""
    found, seconds = [], []
    for query in data.queries:
        start = time.perf_counter()
        keys, _ = index.search(query, k, **how)
        seconds.append(time.perf_counter() - start)
        found.append(keys)
    return np.array(found), np.array(seconds)


def smallest_ef(recall_at: Callable[[int], float], target: float, size: int) -> int:
    """By doubling, then bisection. It is the index's size if nothing less meets the target."""
    misses, meets = K - 1, K
    while meets < size and recall_at(meets) < target:
        misses, meets = meets, min(2 * meets, size)
    while meets - misses > 1 + meets // 50:
        middle = (misses + meets) // 2
        misses, meets = (middle, meets) if recall_at(middle) < target else (misses, middle)
    return meets


def fresh(index: nearhop.Index, data: Data) -> bool:
    """Each figure is of a copy that has seen no query. Returns whether all are within bounds."""
    cells, within = [], True
    for k, target in (K, 0.9), (K, 0.95), (1, 0.99), (K, 0.99), (100, 0.99):
        recall = data.recall(singly(copy.copy(index), data, k, recall=target)[0])
        within &= recall >= target - MAX_SHORTFALL[target]
        cells.append(f"{recall:.3f} for {target} at k = {k}")
    print("  fresh:", ", ".join(cells), "" if within else "OUT OF BOUNDS")
    return within


def settled(index: nearhop.Index, data: Data) -> None:
    index = copy.copy(index)
    passes = [singly(index, data) for _ in range(-(-SETTLING_QUERIES // len(data.queries)))]
    first = Data(data.name, data.base, data.queries[:FIRST_QUERIES], data.metric).recall(passes[0][0][:FIRST_QUERIES])
    true, observed = np.mean([data.recall(found) for found, _ in passes]), index.stats()["observed_recall"]

    recall_at = cache(lambda ef: data.recall(index.search(data.queries, K, ef=ef)[0]))
    ef = smallest_ef(recall_at, data.recall(passes[-1][0]), len(index))
    timed = [(singly(index, data)[1], singly(index, data, ef=ef)[1]) for _ in range(TIMED_PASSES)]
    default, fixed = np.array(timed).swapaxes(0, 1)
    usual = np.median(default, axis=0)
    audits = np.where(default > AUDITED * usual, default - usual, 0)
    stall = max(audits.max(), *((seconds - usual).max() for _, seconds in passes))
    print(
        f"  first {FIRST_QUERIES}: {first:.3f}; first pass {passes[0][1].mean() / default.mean():.1f}x as slow;"
        f" recall {true:.4f}, observed {observed['recall'] if observed else 1:.4f}\n"
        f"  settled: {default.mean() * 1e6:.0f} µs, {default.sum() / fixed.sum():.2f}x ef {ef};"
        f" audits {audits.sum() / default.sum():.1%}, longest {stall * 1e3:.1f} ms",
        flush=True,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=sets.load, help=sets.HELP)
    parser.add_argument("--kinds", nargs="*", help="such as usual, or 'means of 2'; all by default")
    arguments = parser.parse_args()
    index, within = Nearhop(arguments.set).index, True
    for name, data in kinds(arguments.set).items():
        if not arguments.kinds or name in arguments.kinds:
            print(f"{data.name}, {name}")
            within &= fresh(index, data)
            settled(index, data)
    return not within


if __name__ == "__main__":
    sys.exit(main())
