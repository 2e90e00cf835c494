"""Measure an index that changes: turnover, replacement, single adds, filters, searching during an add, and memory."""

import argparse
import os
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import nearhop
import sets
from libraries import Faiss, Hnswlib, Nearhop
from sets import Data, Vectors, overlap
from timing import best_seconds, seconds, seconds_at

K = 10
FILTER_QUERIES = 200


def indexed(data: Data, vectors: Vectors) -> nearhop.Index:
    return Nearhop(replace(data, base=vectors)).index


def turnover(data: Data) -> None:
    """Five times over, removes a random twentieth of the index and adds as many new rows."""
    size = len(data.base) // 120 * 20
    index, random = indexed(data, data.base[:size]), np.random.default_rng(0)
    for start in range(size, 6 * size, size // 20):
        index.remove(random.choice(index.keys(), size // 20, replace=False))
        index.add(data.base[start : start + size // 20])
    index.check()
    fresh = indexed(data, index.get(index.keys()))
    for ef in (20, 40, 80):
        used, new = (each.evaluate(data.queries, K, ef=ef).recall for each in (index, fresh))
        print(f"turnover of {size} rows, ef {ef}: recall {used:.4f}, fresh {new:.4f}")
    used, new = (sum(each.stats()["memory"].values()) for each in (index, fresh))
    print(f"turnover: memory {used / new:.3f}x fresh")


def writes(data: Data) -> None:
    size, batch, singles = min(50_000, len(data.base) * 4 // 5), 5000, 2000
    held, rest = data.base[:size], data.base[size:]
    index, peer = indexed(data, held), Hnswlib(replace(data, base=held), singles).index
    keys = np.random.default_rng(0).choice(size, batch, replace=False)
    ours, theirs = seconds(partial(index.add, rest[:batch], keys)), seconds(partial(peer.add_items, rest[:batch], keys))
    print(f"replace {batch} of {size}: {batch / ours:,.0f}/s, hnswlib {batch / theirs:,.0f}/s, {theirs / ours:.1f}x")
    rows = rest[batch : batch + singles]
    ours = seconds(lambda: [index.add(row) for row in rows])
    theirs = seconds(lambda: [peer.add_items(row, key) for key, row in enumerate(rows, size)])
    print(f"one vector per add: {singles / ours:,.0f}/s, hnswlib {singles / theirs:,.0f}/s, {theirs / ours:.1f}x")


def filters(data: Data) -> None:
    """Batches on one thread, at recall 0.95. FAISS gets the better of its graph and its flat scan."""
    base, queries, random = data.base, data.queries[:FILTER_QUERIES], np.random.default_rng(0)
    index, peer = Nearhop(data).index, Faiss(data)
    orders = {"random": random.permutation(len(base)), "regional": np.linalg.norm(base - base[0], axis=1).argsort()}
    for kind, order in orders.items():
        for share in (0.0001, 0.001, 0.01, 0.1, 0.5, 0.9):
            kept = order[: max(K, int(share * len(base)))]
            search = partial(index.search, queries, K, allow=index.filter(kept), threads=1)
            truth = search(exact=True)[0]
            recalls = [overlap(search(recall=target)[0], truth) for target in (0.95, 0.99)]
            ours, selector = best_seconds(partial(search, recall=0.95)), peer.selector(kept)
            scan = seconds(partial(peer.scan, queries, K, selector))
            walk = partial(peer.search, queries, K, selector=selector)
            graph = seconds_at(min(recalls[0], 0.95), walk, partial(overlap, truth=truth), K, give_up=scan)
            theirs, method = min((scan, "scan"), (graph, "graph"))
            print(
                f"{kind:>8} {share:7.2%}: recall {recalls[0]:.3f} at 0.95, {recalls[1]:.3f} at 0.99; "
                f"{len(queries) / ours:9,.0f}/s, FAISS {method} {len(queries) / theirs:7,.0f}/s, {theirs / ours:.1f}x"
            )


def latency(data: Data) -> None:
    """One query at a time, at the default target, beside an `add` on all cores."""
    added = min(100_000, len(data.base) * 4 // 5)
    index, times = indexed(data, data.base[added:]), []
    writer = threading.Thread(target=index.add, args=(data.base[:added],))
    writer.start()
    while writer.is_alive():
        times.append(seconds(partial(index.search, data.queries[len(times) % len(data.queries)], K)))
        time.sleep(0.0005)
    p50, p99, most = 1000 * np.percentile(times, [50, 99, 100])
    print(f"{len(times)} searches while {added} are added: p50 {p50:.2f} ms, p99 {p99:.2f} ms, longest {most:.1f} ms")


def resident(load: Callable[[], object]) -> int:
    """What loading adds to the process's memory, on Linux."""

    def pages() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1])

    before, _held = pages(), load()
    return (pages() - before) * os.sysconf("SC_PAGE_SIZE")


def memory(data: Data) -> None:
    with tempfile.TemporaryDirectory() as folder:
        peer = Hnswlib(data)
        peer.save(f"{folder}/peer")
        load_peer = partial(peer.load, f"{folder}/peer")
        theirs = resident(load_peer)
        for storage in ("f32", "f16", "i8"):
            index = Nearhop(data, storage=storage).index
            index.save(f"{folder}/{storage}")
            size = resident(partial(nearhop.Index.load, f"{folder}/{storage}"))
            print(
                f"{storage}: {size / len(index):.0f} bytes per vector, {size / theirs:.2f}x hnswlib; recall against "
                f"the originals {data.recall(index.search(data.queries, K)[0]):.4f}; {index.stats()['storage_loss']}"
            )
        opening = [lambda: nearhop.Index.load(f"{folder}/f32", mmap=True).search(data.queries[0], K), load_peer]
        ours, theirs = (1000 * min(seconds(job) for _ in range(5)) for job in opening)
        print(f"mapped open and first query: {ours:.1f} ms, hnswlib's load {theirs:.0f} ms, {theirs / ours:.1f}x")


PARTS = {part.__name__: part for part in (turnover, writes, filters, latency, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=sets.load, help=f"{sets.HELP}, of at least 40,000 vectors")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    for name in args.only:
        PARTS[name](args.set)


if __name__ == "__main__":
    main()
