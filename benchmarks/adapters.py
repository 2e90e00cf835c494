"""Time the Python layer: the cost of a call, the hnswlib drop-in and the scikit-learn transformer.

benchmarks/run adapters call
benchmarks/run adapters hnswlib SET hnswlib|nearhop.hnswlib
benchmarks/run adapters sklearn SET    (Euclidean data)

"""

import argparse
import importlib
import timeit
from functools import partial
from typing import Any

import numpy as np

import nearhop
import sets
from timing import best_seconds, seconds, timed

K = 10


def call() -> None:
    """A search of an empty index does everything but search: arguments, checks, the GIL and two new arrays."""
    names = {"index": nearhop.Index(128), "query": np.ones(128, np.float32)}
    rounds = timeit.repeat("index.search(query, 10, ef=20, threads=1)", globals=names, number=20_000, repeat=25)
    print(f"{np.median(rounds) / 20_000 * 1e9:.0f} ns per call")


def hnswlib(data: sets.Data, module: str) -> None:
    """A program written for hnswlib, under either import. Builds use every core, and queries use one."""
    base, queries = data.base, data.queries
    index = importlib.import_module(module).Index(data.metric, data.dim)
    index.init_index(len(base), M=16, ef_construction=200)
    print(f"{module}: built in {seconds(partial(index.add_items, base)):.1f} s")
    index.set_num_threads(1)
    for ef in 10, 20, 40, 80:
        index.set_ef(ef)
        labels, _ = index.knn_query(queries, K)
        batch = best_seconds(partial(index.knn_query, queries, K))
        loop = best_seconds(lambda: [index.knn_query(query, K) for query in queries])
        rates = f"{len(queries) / batch:7,.0f} queries/s in a batch, {len(queries) / loop:7,.0f} one per call"
        print(f"  ef {ef:3}: recall {data.recall(labels):.4f}, {rates}")


def sklearn(data: sets.Data, neighbours: int) -> None:
    """`fit_transform` on one thread, the better of two runs, with the recall of 1,000 rows against exact search."""
    from pynndescent import PyNNDescentTransformer
    from sklearn.neighbors import NearestNeighbors

    from nearhop.sklearn import KNeighborsTransformer

    base = data.base
    sample = np.random.default_rng(0).choice(len(base), 1000, replace=False)
    truth = NearestNeighbors(n_neighbors=neighbours + 1).fit(base).kneighbors(base[sample], return_distance=False)
    settings: dict[str, Any] = {"n_neighbors": neighbours, "n_jobs": 1, "random_state": 0}
    PyNNDescentTransformer(**settings).fit_transform(base[:5000])  # Compiles its kernels.
    ours = {f"nearhop, recall={r}": KNeighborsTransformer(**settings, recall=r) for r in (0.98, 0.99)}
    for name, transformer in {**ours, "PyNNDescent": PyNNDescentTransformer(**settings)}.items():
        graph, taken = min((timed(partial(transformer.fit_transform, base)) for _ in range(2)), key=lambda run: run[1])
        found = [list(set(row) - {own}) for row, own in zip(graph.tocsr()[sample].tolil().rows, sample, strict=True)]
        print(f"{name}: {taken:.2f} s, recall {sets.overlap(found, truth[:, 1:]):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for run in call, hnswlib, sklearn:
        command = commands.add_parser(run.__name__, help=run.__doc__)
        command.set_defaults(run=run)
        if run is not call:
            command.add_argument("data", type=sets.load, metavar="SET", help=sets.HELP)
        if run is hnswlib:
            command.add_argument("module", choices=["hnswlib", "nearhop.hnswlib"])
        if run is sklearn:
            command.add_argument("--neighbours", type=int, default=15)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
