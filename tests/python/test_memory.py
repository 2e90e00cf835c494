"""Running out of memory is an error, and removal gives memory back."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nearhop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads and limits memory as Linux does")


def python(*arguments, **options):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment, **options)


@pytest.mark.parametrize("kind", ["integer", "text"])
@pytest.mark.parametrize("operation", ["add", "search", "get", "attributes", "load", "pickle"])
def test_a_limit_raises_memory_error_and_leaves_the_index_whole(operation, kind, tmp_path):
    run = python(Path(__file__).with_name("limited.py"), operation, kind, tmp_path / "index")
    outcomes = run.stdout.splitlines()
    assert len(outcomes) == 10 and set(outcomes) == {"refused", "done"}, (outcomes, run.stderr)


BUILD = """
import resource, sys
from nearhop.__main__ import main
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (int(sys.argv.pop()) << 20), -1))
sys.exit(main())
"""


@pytest.mark.parametrize("suffix", ["npy", "parquet"])
def test_a_limit_ends_a_build_with_one_line_and_leaves_the_old_index(suffix, tmp_path):
    vectors = np.tile(np.random.default_rng(1).standard_normal((40_000, 8), np.float32), 20)
    source, output = tmp_path / f"vectors.{suffix}", tmp_path / "index"
    if suffix == "npy":
        np.save(source, vectors)
    else:
        pytest.importorskip("pandas").DataFrame({"embedding": list(vectors)}).to_parquet(source)
    statuses = set()
    for spare in [16, 20, 26, 34, 44, 58, 76, 100, 140, 600]:
        nearhop.Index(2).save(output)
        run = python("-c", BUILD, "build", source, "-o", output, "--ef-construction", "16", str(spare))
        statuses.add(run.returncode)
        assert len(nearhop.Index.load(output)) == (0 if run.returncode else len(vectors))
        if run.returncode:
            assert run.stderr.startswith("error: ") and "memory" in run.stderr and run.stderr.count("\n") == 1
    assert statuses == {0, 1}


REMOVE = """
import sys, numpy as np, nearhop
resident = lambda: int(open("/proc/self/statm").read().split()[1])
vectors = np.tile(np.random.default_rng(1).standard_normal((100_000, 8), np.float32), 16)
keys = np.array([f"row {at}" for at in range(len(vectors))], object)
doomed = keys[np.arange(len(keys)) % 20 > 0]
empty = resident()
index = nearhop.Index(128, "l2", ef_construction=16)
index.add(vectors, keys)
full = resident()
for part in np.array_split(doomed, int(sys.argv[1])):
    index.remove(part)
print((resident() - empty) / (full - empty))
"""


@pytest.mark.parametrize("calls", [1, 500])
def test_memory_follows_the_rows(calls):
    assert float(python("-c", REMOVE, str(calls), check=True).stdout) < 0.3
