#!/usr/bin/env python3
"""Measure an index that changes: turnover, replacement, single adds, filters, searching during an add, and memory.

Needs nearhop, NumPy, hnswlib and faiss-cpu.
"""

import argparse
import os
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

# Where these are set, they can pin the BLAS under FAISS to slow kernels.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import faiss
import hnswlib
import numpy as np
from numpy.typing import NDArray

import nearhop

Vectors = NDArray[np.float32]
K = 10
FILTER_QUERIES = 100


@dataclass
class Data:
    base: Vectors
    queries: Vectors
    metric: str

    def index(self, vectors: Vectors, **settings: Any) -> nearhop.Index:
        index = nearhop.Index(vectors.shape[1], self.metric, **settings)
        index.add(vectors)
        return index

    def peer(self, vectors: Vectors, capacity: int) -> hnswlib.Index:
        peer = hnswlib.Index(self.metric, vectors.shape[1])
        peer.init_index(capacity, M=16, ef_construction=200)
        peer.add_items(vectors)
        return peer


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def overlap(found: NDArray[Any], truth: NDArray[Any]) -> float:
    return float(np.mean([np.isin(right, row).mean() for row, right in zip(found, truth, strict=True)]))


def turnover(data: Data) -> None:
    """Five times over, removes a random twentieth of the index and adds as many new rows."""
    size = len(data.base) // 120 * 20
    index, random = data.index(data.base[:size]), np.random.default_rng(0)
    for start in range(size, 6 * size, size // 20):
        index.remove(random.choice(index.keys(), size // 20, replace=False))
        index.add(data.base[start : start + size // 20])
    index.check()
    fresh = data.index(index.get(index.keys()))
    for ef in (20, 40, 80):
        used, new = (each.evaluate(data.queries, K, ef=ef).recall for each in (index, fresh))
        print(f"turnover of {size} rows, ef {ef}: recall {used:.4f}, fresh {new:.4f}")
    used, new = (sum(each.stats()["memory"].values()) for each in (index, fresh))
    print(f"turnover: memory {used / new:.3f}x fresh")


def writes(data: Data) -> None:
    size, batch, singles = min(50_000, len(data.base) * 4 // 5), 5000, 2000
    held, rest = data.base[:size], data.base[size:]
    index, peer = data.index(held), data.peer(held, size + singles)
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
    index = data.index(base)
    graph = faiss.IndexHNSWFlat(
        base.shape[1], 16, faiss.METRIC_L2 if data.metric == "l2" else faiss.METRIC_INNER_PRODUCT
    )
    graph.hnsw.efConstruction = 200
    graph.add(base)
    faiss.omp_set_num_threads(1)
    orders = {"random": random.permutation(len(base)), "regional": np.linalg.norm(base - base[0], axis=1).argsort()}
    for kind, order in orders.items():
        for share in (0.0001, 0.001, 0.01, 0.1, 0.5, 0.9):
            kept = order[: max(K, int(share * len(base)))]
            search = partial(index.search, queries, K, allow=index.filter(kept), threads=1)
            truth = search(exact=True)[0]
            recalls = [overlap(search(recall=target)[0], truth) for target in (0.95, 0.99)]
            ours = min(seconds(partial(search, recall=0.95)) for _ in range(3))
            theirs, method = fastest_faiss(graph, queries, kept, truth, min(recalls[0], 0.95))
            print(
                f"{kind:>8} {share:7.2%}: recall {recalls[0]:.3f} at 0.95, {recalls[1]:.3f} at 0.99; "
                f"{len(queries) / ours:9,.0f}/s, FAISS {method} {len(queries) / theirs:7,.0f}/s, {theirs / ours:.1f}x"
            )


def fastest_faiss(
    graph: faiss.IndexHNSWFlat, queries: Vectors, kept: NDArray[Any], truth: NDArray[Any], recall: float
) -> tuple[float, str]:
    bits = np.packbits(np.isin(np.arange(graph.ntotal), kept), bitorder="little")
    selector = faiss.IDSelectorBitmap(bits)
    scan = seconds(partial(graph.storage.search, queries, K, params=faiss.SearchParameters(sel=selector)))
    for ef in (round(K * 1.3**step) for step in range(24)):
        walk = partial(graph.search, queries, K, params=faiss.SearchParametersHNSW(sel=selector, efSearch=ef))
        if (taken := seconds(walk)) > scan:
            break
        if overlap(walk()[1], truth) >= recall:
            return min(taken, seconds(walk), seconds(walk)), "graph"
    return scan, "scan"


def latency(data: Data) -> None:
    """One query at a time, at the default target, beside an `add` on all cores."""
    added = min(100_000, len(data.base) * 4 // 5)
    index, times = data.index(data.base[added:]), []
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
        data.peer(data.base, len(data.base)).save_index(f"{folder}/peer")

        def load_peer() -> hnswlib.Index:
            peer = hnswlib.Index(data.metric, data.base.shape[1])
            peer.load_index(f"{folder}/peer")
            return peer

        theirs, truth = resident(load_peer), None
        for storage in ("f32", "f16", "i8"):
            index = data.index(data.base, storage=storage)
            truth = index.search(data.queries, K, exact=True)[0] if truth is None else truth
            index.save(f"{folder}/{storage}")
            size = resident(partial(nearhop.Index.load, f"{folder}/{storage}"))
            print(
                f"{storage}: {size / len(index):.0f} bytes per vector, {size / theirs:.2f}x hnswlib; recall against "
                f"the originals {overlap(index.search(data.queries, K)[0], truth):.4f}; {index.stats()['storage_loss']}"
            )
        opening = [lambda: nearhop.Index.load(f"{folder}/f32", mmap=True).search(data.queries[0], K), load_peer]
        ours, theirs = (1000 * min(seconds(job) for _ in range(5)) for job in opening)
        print(f"mapped open and first query: {ours:.1f} ms, hnswlib's load {theirs:.0f} ms, {theirs / ours:.1f}x")


PARTS = {part.__name__: part for part in (turnover, writes, filters, latency, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path, help="a .npy file of at least 40,000 vectors")
    parser.add_argument("queries", type=Path, help="a .npy file of other vectors")
    parser.add_argument("--metric", choices=["l2", "cosine"], default="cosine")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    base, queries = (np.ascontiguousarray(np.load(path), np.float32) for path in (args.base, args.queries))
    if args.metric == "cosine":
        faiss.normalize_L2(base)
    for name in args.only:
        PARTS[name](Data(base, queries, args.metric))


if __name__ == "__main__":
    main()
