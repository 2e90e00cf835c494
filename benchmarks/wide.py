"""Time every operation through Python, Rust and the command line, beside hnswlib and FAISS, over sizes and dimensions.

Each figure is rows or queries per second. Builds use all cores and everything else one. Searches are at recall 0.95,
except that `default` is nearhop's own choice for 0.99, against peers at the least effort that reaches 0.99.
`first queries` is the same on a fresh index, whose audit has yet to learn that effort.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import nearhop
import sets
from libraries import Faiss, Hnswlib, Nearhop
from sets import Data, overlap
from timing import best_seconds, efforts, seconds, seconds_at, settled_seconds, timed

K, RECALL, QUERIES = 10, 0.95, 500
RELEASE = Path(__file__).parents[1] / "target" / "release"
SHAPES = [("noise", 2), ("noise", 8), ("noise", 16), ("noise", 33), ("uneven", 96), ("unlike", 300), ("curved", 1024)]
SIZES = 1000, 10_000, 100_000
# Each row has a tenant, which the filter keeps one of, and a document, which it shares with so many rows.
TENANTS, DOCUMENT_ROWS = 10, 5
DURABLE_ADDS = 100
COLUMNS = "python", "rust", "cli", "hnswlib", "faiss"
# These do more in nearhop (repair, checksums, fsync) than in its peers, so they are not compared.
UNLIKE = "remove", "save", "load"

Rates = Iterator[tuple[str, float]]


def attributes(size: int) -> dict[str, Any]:
    return {"tenant": np.arange(size) % TENANTS, "document": np.arange(size) // DOCUMENT_ROWS}


def pair_radius(ours: Nearhop, data: Data) -> float:
    """Within it, about half of the rows have another."""
    return float(np.median(ours.index.search(data.base[:QUERIES], 2, exact=True)[1][:, 1]))


def faiss_bound(radius: float, metric: str) -> float:
    return {"l2": radius**2, "cosine": 1 - radius, "ip": -radius}[metric]


def shared(library: Any, data: Data, folder: Path) -> Rates:
    """What every library can do, short of changing its index."""
    count, singles = len(data.queries), list(data.queries[:, None])
    for k in 1, K, 100:
        yield f"search k={k}", count / seconds_at(RECALL, partial(library.search, data.queries, k), data.recall, k)
    one_by_one = seconds_at(RECALL, lambda ef: [library.search(one, K, ef) for one in singles], data.recall, K)
    yield "one by one", count / one_by_one
    yield "save", len(data.base) / seconds(partial(library.save, str(folder / "index")))
    yield "load", len(data.base) / seconds(partial(library.load, str(folder / "index")))


def peer(library: Any, data: Data, stored: Data) -> Rates:
    """A peer's graph of neighbours is a search for its own vectors, timed on a sample."""
    rate = len(data.queries) / seconds_at(0.99, partial(library.search, data.queries, K), data.recall, K)
    yield from (("first queries", rate), ("default", rate))
    search = partial(library.search, stored.queries, K + 1)
    yield "knn_graph", len(stored.queries) / seconds_at(RECALL, search, stored.recall, K + 1)


def ours_and_faiss(ours: Nearhop, theirs: Faiss, data: Data) -> Iterator[tuple[str, float, float]]:
    """The seconds for searches that hnswlib lacks. Under a filter FAISS gets the better of its graph and its scan."""
    search = partial(ours.index.search, data.queries, K, threads=1)
    yield "exact", best_seconds(partial(search, exact=True)), best_seconds(partial(theirs.scan, data.queries, K))

    tenant, selector = {"tenant": 0}, theirs.selector(np.arange(0, len(data.base), TENANTS))
    recall = partial(overlap, truth=search(where=tenant, exact=True)[0])
    scan = best_seconds(partial(theirs.scan, data.queries, K, selector))
    walk = seconds_at(RECALL, partial(theirs.search, data.queries, K, selector=selector), recall, K, give_up=scan)
    yield "where", settled_seconds(partial(search, where=tenant, recall=RECALL)), min(walk, scan)

    # FAISS has no groups, so it is asked for twice as many rows, and the time to drop repeats is not counted.
    recall = partial(overlap, truth=search(group_by="document", exact=True)[0])
    widened = seconds_at(RECALL, partial(theirs.search, data.queries, 2 * K), recall, 2 * K)
    yield "group_by", settled_seconds(partial(search, group_by="document", recall=RECALL)), widened

    radius = float(np.median(search(exact=True)[1][:, -1]))
    bound = faiss_bound(radius, data.metric)
    within = theirs.index.storage.range_search(data.queries, bound)[0][-1]

    def our_count(ef: int) -> int:
        return sum(len(ours.index.search_radius(query, radius, ef=ef)[0]) for query in data.queries)

    def their_count(ef: int) -> int:
        ask = partial(theirs.index.range_search, params=faiss.SearchParametersHNSW(efSearch=ef))
        return sum(len(ask(query, bound)[2]) for query in data.queries[:, None])

    yield "radius", *(seconds_at(RECALL, count, lambda found: found / within, K) for count in (our_count, their_count))


def pairs(ours: Nearhop, theirs: Faiss, stored: Data) -> tuple[float, float]:
    """Rows per second. FAISS searches around a sample of its own vectors, each of which finds itself too."""
    radius, count = pair_radius(ours, stored), len(stored.queries)
    bound = faiss_bound(radius, stored.metric)
    within = theirs.index.storage.range_search(stored.queries, bound)[0][-1] - count

    def their_count(ef: int) -> int:
        ask = partial(theirs.index.range_search, params=faiss.SearchParametersHNSW(efSearch=ef))
        # FAISS aborts on a range search that is long enough for it to split.
        rows = max(1, 10**7 // (stored.dim * ef))
        return sum(len(ask(stored.queries[start : start + rows], bound)[2]) for start in range(0, count, rows))

    their_time = seconds_at(RECALL, their_count, lambda found: (found - count) / within, 2)
    our_time = best_seconds(partial(ours.index.pairs, radius, recall=RECALL, threads=1))
    return len(stored.base) / our_time, count / their_time


def durable_adds(ours: Nearhop, data: Data, folder: Path) -> float:
    ours.index.save(folder / "durable")
    with nearhop.Index.open(folder / "durable") as index:
        return DURABLE_ADDS / seconds(partial(list, map(index.add, data.queries[:DURABLE_ADDS])))


def other_interfaces(ours: Nearhop, data: Data, folder: Path) -> dict[str, dict[str, float]]:
    """A command's time includes starting, reading its files and writing its output."""
    base, queries, one, index = (str(folder / name) for name in ("base.npy", "query.npy", "one.npy", "built"))
    np.save(one, data.queries[:1])
    np.save(base, data.base)
    np.save(queries, data.queries)
    count, size, beams = len(data.queries), len(data.base), {}
    for k in 1, K, 100:
        beams[k] = next(ef for ef in efforts(k, 1.2) if data.recall(ours.search(data.queries, k, ef)) >= RECALL)

    def run(program: str, *arguments: object) -> bytes:
        return subprocess.run([RELEASE / program, *map(str, arguments)], check=True, capture_output=True).stdout

    def command(*arguments: object) -> float:
        return seconds(partial(run, "nearhop", *arguments))

    search = partial(command, "search", index, queries, "--threads", 1, "--format", "csv")
    cli = {"build": size / command("build", base, "-o", index, "--metric", data.metric)}
    cli |= {f"search k={k}": count / search("-k", k, "--ef", ef) for k, ef in beams.items()}
    cli |= {"first queries": count / search(), "exact": count / search("--exact")}
    cli |= {"durable add": 1 / command("add", index, one)}
    cli |= {"remove": count / command("remove", index, *range(count))}
    ours.index.save(index)
    radius = pair_radius(ours, data)
    cli["where"] = count / search("--where", '{"tenant": 0}', "--recall", RECALL)
    cli["group_by"] = count / search("--group-by", "document", "--recall", RECALL)
    if data.metric != "ip":
        cli["pairs"] = size / command("pairs", index, f"--radius={radius}", "--recall", RECALL, "--threads", 1)
    rust = run("examples/operations", base, queries, data.metric, radius, *beams.values())
    return {"cli": cli, "rust": json.loads(rust)}


def measure(data: Data, folder: Path) -> dict[str, dict[str, float]]:
    """Rates by column and operation."""
    table: dict[str, dict[str, float]] = defaultdict(dict)
    size, count, libraries = len(data.base), len(data.queries), {}
    stored = replace(data, queries=data.base[:count])
    for column, build in {"python": Nearhop, "hnswlib": partial(Hnswlib, spare=count), "faiss": Faiss}.items():
        libraries[column], built = timed(partial(build, data))
        table[column]["build"] = size / built
        table[column] |= shared(libraries[column], data, folder)
    ours = libraries["python"]
    for column in "hnswlib", "faiss":
        table[column] |= peer(libraries[column], data, stored)
    search = partial(ours.index.search, data.queries, K, threads=1)
    table["python"]["first queries"] = count / seconds(search)
    table["python"]["default"] = count / settled_seconds(search)
    table["python"]["knn_graph"] = size / best_seconds(partial(ours.index.knn_graph, K, recall=RECALL, threads=1))
    ours.index.update(np.arange(size), attributes(size))
    if data.metric != "ip":  # There, long vectors pair with nearly all others.
        table["python"]["pairs"], table["faiss"]["pairs"] = pairs(ours, libraries["faiss"], stored)
    table["python"]["durable add"] = durable_adds(ours, data, folder)
    for name, our_time, their_time in ours_and_faiss(ours, libraries["faiss"], data):
        table["python"][name], table["faiss"][name] = count / our_time, count / their_time
    table |= other_interfaces(ours, data, folder)
    for column, library in libraries.items():
        table[column]["add one"] = count / seconds(partial(list, map(library.add, data.queries[:, None])))
    table["python"]["remove"] = count / seconds(partial(ours.index.remove, np.arange(count)))
    table["hnswlib"]["remove"] = count / seconds(
        partial(list, map(libraries["hnswlib"].index.mark_deleted, range(count)))
    )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=sets.load, help=f"each {sets.HELP}; by default, generated data")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="of the generated sets")
    parser.add_argument("--seed", type=int, default=0, help="of the generated sets")
    args = parser.parse_args()
    generated = (sets.generate(kind, size, dim, QUERIES, args.seed) for size in args.sizes for kind, dim in SHAPES)
    ratios = []
    for data in args.sets or generated:
        with tempfile.TemporaryDirectory() as folder:
            table = measure(replace(data, queries=data.queries[:QUERIES]), Path(folder))
        title = f"{data.name} x {len(data.base):,}"
        print(f"\n{title:24}" + "".join(f"{column:>12}" for column in (*COLUMNS, "over peers")))
        for name, rate in table["python"].items():
            cells = "".join(
                f"{table[column][name]:12,.0f}" if name in table[column] else " " * 12 for column in COLUMNS
            )
            best = max(table["hnswlib"].get(name, 0), table["faiss"].get(name, 0))
            if best and name not in UNLIKE:
                ratios.append((rate / best, title, name))
                cells += f"{rate / best:11.2f}x"
            print(f"{name:24}{cells}", flush=True)
    print(
        "\nThe worst ratios:",
        *(f"{ratio:.2f}x  {title}: {name}" for ratio, title, name in sorted(ratios)[:5]),
        sep="\n",
    )


if __name__ == "__main__":
    main()
