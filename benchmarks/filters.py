"""Time searches under conditions, one query per call with a new condition each, and compare with other stores."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import nearhop
import sets
from attributed import Attributed, Case, K
from stores import PEERS, Search, with_texts
from timing import seconds, timed

# A peer answers a case's queries for about this many seconds.
PEER_SECONDS = 1.5
LEAST_ANSWERS = 3
TARGETS = (0.99, 0.995, 0.998, 0.999, 1.0)


def each_query(workload: Attributed, search: Callable[[Any, int], Any]) -> tuple[list[Any], float]:
    """The answers and the mean seconds of a second pass over the queries, when the audit has settled."""
    queries = list(workload.data.queries)
    for _ in range(2):
        found, taken = timed(lambda: [search(query, row) for row, query in enumerate(queries)])
    return found, taken / len(queries)


def build(workload: Attributed) -> nearhop.Index:
    data, columns = workload.data, workload.columns()
    bare = seconds(partial(nearhop.Index(data.dim, data.metric).add, data.base))
    index = nearhop.Index(data.dim, data.metric)
    taken = seconds(partial(index.add, data.base, attributes=columns))
    each = index.stats()["memory"]["attributes"] / len(index)
    print(f"build: {taken:.1f} s, {taken / bare:.2f}x that without attributes, which take {each:.0f} bytes a row")
    for name, test in [("tenant", "t0"), ("price", {"$lt": 1})]:
        print(f"first condition on {name}: {seconds(partial(index.count, {name: test})) * 1e3:.0f} ms")
    return index


def conditions(workload: Attributed, index: nearhop.Index, cases: list[Case]) -> None:
    _, plain = each_query(workload, lambda query, _: index.search(query, K))
    print(f"unfiltered: {plain * 1e6:.0f} µs")
    for case in cases:
        found, taken = each_query(
            workload, lambda query, row, case=case: index.search(query, K, where=case.conditions[row])[0]
        )
        print(
            f"{case.name:22}{taken * 1e6:6.0f} µs {taken / plain:5.1f}x, recall {workload.recall(case, found):.3f}",
            flush=True,
        )


def prepared(workload: Attributed, index: nearhop.Index) -> None:
    """A prepared filter alone, beside keys that each query has seen, and with an add before each query."""
    queries = workload.data.queries
    for share in (0.01, 0.5):
        cheap = {"price": {"$lt": 1000 * workload.variety * share}}
        for kind, kept in [("keys", index.filter(index.keys(cheap))), ("a condition", index.filter(where=cheap))]:
            seen = index.search(queries, 100, allow=kept)[0][:, ::2].copy()
            _, alone = each_query(workload, lambda query, _, kept=kept: index.search(query, K, allow=kept))
            _, both = each_query(
                workload, lambda query, row, kept=kept, seen=seen: index.search(query, K, allow=kept, deny=seen[row])
            )
            added, after_add = [], []
            for query in queries:
                added.extend(index.add(-query, attributes={"price": 0.0}))
                after_add.append(seconds(partial(index.search, query, K, allow=kept)))
            index.remove(added)
            ratios = f"with 50 denied {both / alone:.2f}x; after an add {np.mean(after_add) / alone:.2f}x"
            print(f"prepared {kind}, {share:.0%}: {alone * 1e6:.0f} µs; {ratios}")


def for_a_while(workload: Attributed, case: Case, search: Search) -> tuple[list[Any], float]:
    """The answers to the first queries, and how many came in a second."""
    search(workload.data.queries[-1], case.conditions[-1])
    found, start = [], time.perf_counter()
    for query, condition in zip(workload.data.queries, case.conditions, strict=True):
        found.append(search(query, condition)[0])
        if (taken := time.perf_counter() - start) > PEER_SECONDS and len(found) >= LEAST_ANSWERS:
            break
    return found, len(found) / taken


def stores(workload: Attributed, index: nearhop.Index, cases: list[Case], names: list[str]) -> None:
    """Against each peer, our target is raised until we find as much as it did on the queries that it answered."""

    @cache
    def ours(number: int, target: float) -> tuple[list[Any], float]:
        search, asked = with_texts(index, target), cases[number].conditions
        if target == 1:
            return for_a_while(workload, cases[number], search)  # An exact search has no audit to settle.
        found, taken = each_query(workload, lambda query, row: search(query, asked[row])[0])
        return found, 1 / taken

    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            search, taken = timed(partial(PEERS[name], workload.data, workload.columns(), Path(folder) / name))
            print(f"{name}: built in {taken:.0f} s")
            for number, case in enumerate(cases):
                theirs, their_rate = for_a_while(workload, case, search)
                their_recall = workload.recall(case, theirs)
                for target in TARGETS:
                    found, rate = ours(number, target)
                    if (recall := workload.recall(case, found[: len(theirs)])) >= their_recall:
                        break
                print(
                    f"{name:8}{case.name:22}{their_rate:8.1f}/s, recall {their_recall:.4f} of {len(theirs):4}; ours at "
                    f"{target:<6}{rate:8.0f}/s, recall {recall:.4f}: {rate / their_rate:7.1f}x; at the default target "
                    f"{ours(number, TARGETS[0])[1] / their_rate:7.1f}x",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", help=sets.HELP)
    parser.add_argument("--variety", type=int, default=1, help="multiply the number of distinct values by this")
    parser.add_argument("--only", nargs="+", default=[""], help="run the cases whose names have one of these in them")
    parser.add_argument("--against", nargs="+", choices=PEERS, help="compare with these stores, fetching the texts")
    options = parser.parse_args()
    workload = Attributed(sets.load(options.set), options.variety)
    cases = [case for case in workload.cases() if any(part in case.name for part in options.only)]
    index = build(workload)
    if options.against:
        stores(workload, index, cases, options.against)
    else:
        conditions(workload, index, cases)
        prepared(workload, index)


if __name__ == "__main__":
    main()
