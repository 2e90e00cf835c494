"""Rows and keys to put in files, and the commands that read them back."""

import json
import subprocess
import sys

import numpy as np

from nearhop import Index

ROWS, DIM = 300, 12
RNG = np.random.default_rng(0)
FLOATS = RNG.standard_normal((ROWS, DIM)).astype(np.float32)
# Every number type holds these exactly.
SMALL = RNG.integers(1, 128, (ROWS, DIM)).astype(np.float32)
IDS = RNG.permutation(ROWS) * 7 + 2**60
WORDS = [f"é{row}" for row in range(ROWS)]
UNSIGNED = IDS.astype("u8") + 2**63
SIGNED = IDS * np.resize([1, -1], ROWS)


def nearhop(*args, code=0, **options):
    command = [sys.executable, "-m", "nearhop", *map(str, args)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def build(path, *options):
    index = path.with_name(path.name + ".nearhop")
    nearhop("build", path, "-o", index, *options)
    return index


def refusal(path, *options):
    return nearhop("build", path, "-o", path.with_name("refused.nearhop"), *options, code=1)


def search(index, queries, *options):
    np.save(index.with_name("queries.npy"), queries)
    lines = nearhop("search", index, index.with_name("queries.npy"), "--format", "jsonl", *options).splitlines()
    answers = [json.loads(line) for line in lines]
    return [answer["keys"] for answer in answers], np.array([answer["distances"] for answer in answers])


def assert_holds(index, vectors, keys):
    """The L2 index has exactly these vectors under these keys."""
    loaded = Index.load(index)
    assert loaded.metric == "l2" and len(loaded) == len(keys)
    np.testing.assert_array_equal(loaded.get(keys), vectors)


def jsonl(x, path, **columns):
    rows = [{"embedding": row.tolist(), **{name: keys[i] for name, keys in columns.items()}} for i, row in enumerate(x)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
