"""Race nearhop against its peers on one set: build time, and queries per second on one thread at equal recall."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sets
from libraries import Faiss, Hnswlib, NearhopByRecall, Scann, SymphonyQG
from timing import best_seconds, efforts, seconds_at, timed

K = 10
TARGETS = 0.95, 0.99
LIBRARIES: dict[str, Callable[[sets.Data], Any]] = {
    "nearhop": NearhopByRecall,
    "hnswlib": Hnswlib,
    "faiss": Faiss,
    "symqg-32": partial(SymphonyQG, degree=32, bits=32),
    "symqg-32-8bit": partial(SymphonyQG, degree=32, bits=8),
    "symqg-64": partial(SymphonyQG, degree=64, bits=32),
    "scann": Scann,
}


def rates(library: Any, data: sets.Data) -> list[float]:
    """At each target: in one batch, then with a call per query."""
    singles = list(data.queries[:, None])
    searches = [partial(library.search, data.queries, K), lambda ef: [library.search(one, K, ef) for one in singles]]
    times = (seconds_at(target, search, data.recall, K, 1.2) for search in searches for target in TARGETS)
    return [len(singles) / taken for taken in times]


def curve(library: Any, data: sets.Data) -> list[tuple[float, float]]:
    """Recall and queries per second in a batch, until recall reaches 0.998."""
    points = []
    for effort in efforts(K, 1.3):
        search = partial(library.search, data.queries, K, effort)
        points.append((data.recall(search()), len(data.queries) / best_seconds(search)))
        if points[-1][0] >= 0.998:
            break
    return points


def plot(curves: dict[str, list[tuple[float, float]]], data: sets.Data, path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure((7, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*zip(*points, strict=True), marker=".", label=name)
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
    columns = ["build s", *(f"{mode}@{target}" for mode in ("batch", "one") for target in TARGETS)]
    print(f"{args.set.name:16}" + "".join(f"{column:>12}" for column in columns))
    curves = {}
    for name in "nearhop", *args.peers:
        library, built = timed(partial(LIBRARIES[name], args.set))
        print(f"{name:16}{built:12.2f}" + "".join(f"{rate:12,.0f}" for rate in rates(library, args.set)), flush=True)
        if args.plot:
            curves[name] = curve(library, args.set)
    if args.plot:
        plot(curves, args.set, args.plot)


if __name__ == "__main__":
    main()
