"""Race nearhop against its peers on one set: build time, and queries per second on one thread at equal recall."""

import argparse
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import sets
from libraries import Faiss, Hnswlib, NearhopByRecall, Scann, SymphonyQG
from sets import Data, Vectors
from timing import Point, efforts, interpolated, timed

K = 10
TARGETS = 0.95, 0.99
TOP_RECALL = 0.996
ROUNDS = 3
LIBRARIES: dict[str, Callable[[Data], Any]] = {
    "nearhop": NearhopByRecall,
    "hnswlib": Hnswlib,
    "faiss": Faiss,
    "symqg-32": partial(SymphonyQG, degree=32, bits=32),
    "symqg-32-8bit": partial(SymphonyQG, degree=32, bits=8),
    "symqg-64": partial(SymphonyQG, degree=64, bits=32),
    "scann": Scann,
}


def in_a_batch(library: Any, queries: Vectors, effort: int) -> Any:
    return library.search(queries, K, effort)


def one_by_one(library: Any, queries: Vectors, effort: int) -> Any:
    return [library.search(query, K, effort) for query in queries[:, None]]


MODES = {"batch": in_a_batch, "one": one_by_one}


def sweep(library: Any, data: Data) -> Iterator[int]:
    """The efforts to time. Finding them also gives nearhop's audit its first few thousand queries."""
    for effort in efforts(K, 1.25):
        yield effort
        if data.recall(in_a_batch(library, data.queries, effort)) >= TOP_RECALL:
            break


def curves(libraries: dict[str, Any], data: Data, search: Callable[[Any, Vectors, int], Any]) -> dict[str, list[Point]]:
    """The libraries take turns, so that a slow spell of the machine falls on all of them."""
    turns = sorted((effort, name) for name, library in libraries.items() for effort in sweep(library, data))
    runs: dict[tuple[int, str], list[Point]] = {turn: [] for turn in turns}
    for effort, name in turns * ROUNDS:
        found, taken = timed(partial(search, libraries[name], data.queries, effort))
        runs[effort, name].append(Point(data.recall(found), taken))
    best = {turn: min(points, key=lambda point: point.seconds) for turn, points in runs.items()}
    return {name: [point for (_, owner), point in best.items() if owner == name] for name in libraries}


def seconds_on(curve: list[Point], target: float) -> float:
    """Infinite if the curve never reaches the target."""
    for at, point in enumerate(curve):
        if point.recall >= target:
            return interpolated(target, curve[at - 1], point) if at else point.seconds
    return math.inf


def plot(curves: dict[str, list[Point]], data: Data, path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure((7, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        recalls, times = zip(*points, strict=True)
        axes.plot(recalls, [len(data.queries) / taken for taken in times], marker=".", label=name)
    title = f"{data.name}: {len(data.base):,} vectors, a batch on one thread"
    axes.set(title=title, xlabel=f"Recall@{K}", ylabel="Queries per second", xlim=(0.9, 1), ylim=(0, None))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=sets.load, help=sets.HELP)
    parser.add_argument("--peers", nargs="*", choices=list(LIBRARIES)[1:], default=["hnswlib", "faiss", "symqg-32"])
    parser.add_argument("--plot", type=Path, help="draw recall against speed in this .svg or .png file")
    args = parser.parse_args()
    data, libraries, builds = args.set, {}, {}
    for name in "nearhop", *args.peers:
        libraries[name], builds[name] = timed(partial(LIBRARIES[name], data))
    by_mode = {mode: curves(libraries, data, search) for mode, search in MODES.items()}
    columns = list(product(MODES, TARGETS))
    print(f"{data.name:16}{'build s':>12}" + "".join(f"{f'{mode}@{target}':>12}" for mode, target in columns))
    for name, built in builds.items():
        rates = (len(data.queries) / seconds_on(by_mode[mode][name], target) for mode, target in columns)
        print(f"{name:16}{built:12.2f}" + "".join(f"{rate:12,.0f}" for rate in rates))
    if args.plot:
        plot(by_mode["batch"], data, args.plot)


if __name__ == "__main__":
    main()
