"""Run as a program: tries one operation under ten limits on memory, each in a process of its own."""

import os
import pickle
import resource
import sys
from pathlib import Path

import numpy as np

import nearhop

MB = 1 << 20
ROWS, DIM = 40_000, 160


def address_space():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def operations(index, vectors, keys, path):
    pickled = pickle.dumps(index)
    many = np.tile(keys, 3)
    return {
        "add": lambda: index.add(vectors[ROWS:], keys[ROWS:]),
        "search": lambda: index.search(vectors[:1500], 400, exact=True, deny=many[::2]),
        "get": lambda: index.get(many[np.arange(len(many)) % len(keys) < ROWS]),
        "attributes": lambda: (
            index.update(keys[:ROWS], {"text": "word " * 100, "name": keys[:ROWS], "tags": [["a", "b"]] * ROWS}),
            index.count({"name": {"$gt": keys[9]}, "text": {"$ne": ""}, "tags": {"$contains": "a"}}),
            index.attributes(keys[:ROWS]),
        ),
        "load": lambda: [nearhop.Index.load(path) for _ in range(2)],
        "pickle": lambda: (pickle.dumps(index), pickle.loads(pickled)),
    }


def attempt(operation, spare, is_whole):
    """Return "done", "refused" or how the process failed."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return {0: "done", 3: "refused"}.get(status, f"status {status}")
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (address_space() + spare, hard))
    try:
        operation()
        status = 0
    except MemoryError:
        status = 3
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    os._exit(status if is_whole() else 4)


def main(name, kind, path):
    random = np.random.default_rng(1)
    vectors = np.tile(random.standard_normal((2 * ROWS, 8), np.float32), DIM // 8)
    keys = np.arange(2 * ROWS) if kind == "integer" else np.array([f"row {at:040}" for at in range(2 * ROWS)], object)
    index = nearhop.Index(DIM, "l2", m=8, ef_construction=16)
    # A helper thread would leave its share of the allocator behind, as room that the limit does not count.
    index.add(vectors[:ROWS], keys[:ROWS], threads=1)
    index.save(path)

    def is_whole():
        index.check()
        held = np.array([key in index for key in keys])
        return held[:ROWS].all() and np.array_equal(index.get(keys[held]), vectors[held])

    operation = operations(index, vectors, keys, path)[name]
    for spare in [16, 20, 26, 34, 44, 58, 76, 100, 140, 600]:
        print(attempt(operation, spare * MB, is_whole), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
