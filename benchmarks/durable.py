"""Measure an index that lives on disk, on Linux: its adds beside other stores', its readers, its log and its memory."""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import nearhop
import sets
from sets import Data, Vectors
from stores import WRITERS
from timing import seconds

K = 10
CALL = 1000
SINGLES = 300
PEER_SINGLES = 30
FORK = multiprocessing.get_context("fork")


def filled(path: Path, data: Data, held_back: float = 0.4) -> tuple[nearhop.Index, Vectors]:
    """An open index of the first rows, and the rest."""
    first = int(len(data.base) * (1 - held_back))
    index = nearhop.Index.open(path, data.dim, data.metric)
    index.add(data.base[:first])
    index.checkpoint()
    return index, data.base[first:]


def calls(rows: Vectors) -> list[Vectors]:
    return [rows[start : start + CALL] for start in range(0, len(rows), CALL)]


def log_bytes(path: Path) -> int:
    log = path.with_name(path.name + "-log")
    return log.stat().st_size if log.exists() else 0


def each(add: Callable[[Vectors], object], parts: Vectors | list[Vectors]) -> float:
    return seconds(lambda: [add(part) for part in parts])


def singles(data: Data, path: Path) -> None:
    """In turns, since the time of a sync drifts."""
    index, rest = filled(path, data)
    index.add(rest[:1])
    unsynced = nearhop.Index.open(path, sync=False)
    start = log_bytes(path)
    each(index.add, rest[1 : SINGLES + 1])
    record = os.urandom((log_bytes(path) - start) // SINGLES)
    with path.with_name("bare").open("ab", 0) as bare:
        adds = {"nearhop": index.add, "sync=False": unsynced.add}
        adds["a bare append and sync"] = lambda _: (bare.write(record), os.fsync(bare.fileno()))
        adds |= {
            name: make(data, path.with_name(f"peer-{number}")) for number, (name, make) in enumerate(WRITERS.items())
        }
        times = {name: [] for name in adds}
        for turn, (name, add) in enumerate(5 * list(adds.items()), 2):
            len(index), len(unsynced)
            count = PEER_SINGLES if name in WRITERS else SINGLES
            times[name].append(each(add, rest[turn * SINGLES :][:count]) / count)
    for name, taken in times.items():
        ratio = np.median(taken) / np.median(times["nearhop"])
        print(f"single adds, {name}: {1 / np.median(taken):,.0f}/s; ours are {ratio:.2f}x")


def batches(data: Data, path: Path) -> None:
    index, rest = filled(path, data)
    in_memory = each(nearhop.Index.load(path).add, calls(rest))
    durable = each(index.add, calls(rest))
    print(
        f"{len(rest)} rows in calls of {CALL}: {len(rest) / durable:,.0f}/s, {in_memory / durable:.2f}x that in memory"
    )


def searches(data: Data, path: Path) -> None:
    index, rest = filled(path, data)
    for state in ("no log", "a log"):
        both = [nearhop.Index.open(path), nearhop.Index.load(path)]
        parts = 8 * np.array_split(data.queries, 20)
        # In short turns, since the machine's speed drifts. The audit settles in the first two passes.
        times = [[each(partial(one.search, k=K), part) for one in both] for part in parts]
        opened, loaded = np.sum(times[40:], 0) / (6 * len(data.queries))
        print(f"a search, with {state}: {opened * 1e6:.1f} µs, {opened / loaded:.2f}x that of a loaded index")
        index.add(rest[0])


def written() -> int:
    """The bytes that this process has sent to the disk, in whole pages."""
    return int(Path("/proc/self/io").read_text().split()[11])


def small_changes(path: Path, rows: Vectors) -> None:
    before = written()
    with nearhop.Index.open(path, mmap=True) as index:
        for row, (updated, removed) in zip(rows, index.keys()[: 2 * SINGLES // 3].reshape(-1, 2), strict=False):
            index.add(row)
            index.update(updated, {"seen": True})
            index.remove(removed)
    sizes = f"{(written() - before) / 1e6:.1f} MB written, {log_bytes(path) / 1e6:.1f} MB of log"
    print(f"{SINGLES} single changes to an index of {path.stat().st_size / 1e6:,.0f} MB: {sizes}")


def writes(data: Data, path: Path) -> None:
    with nearhop.Index.open(path, data.dim, data.metric) as index:
        index.add(data.base)
    small_changes(path, data.queries)


def recovery(data: Data, path: Path) -> None:
    """Rows are replaced until a checkpoint is due. The file and its log from just before it are kept by hard links."""
    index = nearhop.Index.open(path, data.dim, data.metric)
    index.add(data.base)
    index.checkpoint()
    keys, kept = np.random.default_rng(0).permutation(len(data.base)), path.with_name("kept")
    for call, own in enumerate(calls(keys)):
        index.add(data.base[own][:, ::-1], own)
        if call == 0:
            os.link(path, kept)
            os.link(f"{path}-log", f"{kept}-log")
        elif not path.samefile(kept):
            break
    taken = [seconds(partial(nearhop.Index.open, each)) for each in (kept, path)]
    sizes = f"{kept.stat().st_size / 1e6:.0f} MB with {log_bytes(kept) / 1e6:.0f} MB of log"
    print(f"opening {sizes}: {taken[0]:.2f} s; with no log {taken[1]:.2f} s")


def reader(data: Data, path: Path) -> None:
    """The writer has one core and the reader the other. The index more than doubles, so its codes are fitted again."""

    def write(index: nearhop.Index, rows: Vectors) -> None:
        for number, call in enumerate(calls(rows), 1):
            index.add(call, threads=1)
            if number % 50 == 0:
                index.checkpoint()

    for mmap in (False, True):
        index, rows = filled(own := path.with_suffix(f".{mmap}"), data, 0.6)
        follower, times = nearhop.Index.open(own, readonly=True, mmap=mmap), []
        each(partial(follower.search, k=K), data.queries)
        (writer := FORK.Process(target=write, args=(index, rows))).start()
        while writer.is_alive():
            times.append(seconds(partial(follower.search, data.queries[len(times) % len(data.queries)], K)))
        p50, p999 = 1000 * np.percentile(times, [50, 99.9])
        longest = ", ".join(f"{1000 * taken:.0f}" for taken in sorted(times)[-4:])
        figures = f"p50 {p50:.2f} ms, p99.9 {p999:.1f} ms, longest {longest} ms"
        print(f"a reader with {mmap=}, while {len(rows)} rows are added: {figures}")


def large(data: Data, path: Path, gigabytes: float = 3) -> None:
    """Blends of the set's rows, under a limit of 1 GB on private memory for each 3 GB of them."""
    random, source, later = np.random.default_rng(0), path.with_name("first.npy"), path.with_name("later.npy")
    count = int(gigabytes * 1e9 / (4 * data.dim))
    for file, rows in [(source, count), (later, 200 * CALL)]:
        for part in calls(np.lib.format.open_memmap(file, "w+", np.float32, (rows, data.dim))):
            main, other = data.base[random.integers(len(data.base), size=(2, len(part)))]
            part[:] = main + 0.3 * other

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9 / 3),) * 2)

    def run(*arguments: object) -> None:
        subprocess.run([sys.executable, *map(str, arguments)], check=True, preexec_fn=limit)

    np.save(queries := path.with_name("queries.npy"), data.queries[:300])
    # Blends count as hard data, whose doubled links would by themselves take half of the limit at 384 dimensions.
    run("-m", "nearhop", "build", source, "-o", path, "--metric", data.metric, "--m", 16)
    run("-m", "nearhop", "inspect", path)
    run(Path(__file__).with_name("changer.py"), path, later, queries)

    # With no limit, it is grown by a third, to ten times the size of a usual set.
    with nearhop.Index.open(path, mmap=True) as index:
        index.add(-np.load(source, mmap_mode="r")[: count // 3])
        index.checkpoint()
    small_changes(path, data.queries)


PARTS = {part.__name__: part for part in (reader, batches, searches, writes, recovery, large, singles)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=sets.load, help=f"{sets.HELP}, of at least 40,000 vectors")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--folder", help="where the files go; the default is the system's temporary folder")
    parser.add_argument("--gigabytes", type=float, default=3, help="the vectors of the large index")
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            part = partial(large, gigabytes=args.gigabytes) if name == "large" else PARTS[name]
            part(args.set, Path(folder) / "index")


if __name__ == "__main__":
    main()
