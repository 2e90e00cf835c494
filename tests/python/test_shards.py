"""`ShardedIndex`, and the commands that take a folder."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_equal

from nearhop import CorruptIndexError, Index, ShardedIndex


@pytest.fixture
def run(tmp_path):
    def run(line, code=0):
        command = [sys.executable, "-m", "nearhop", *line.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    return run


@pytest.mark.parametrize("partition", ["hash", "region"])
def test_it_answers_as_one_index_does(partition, index, vectors, queries, tmp_path):
    sharded = ShardedIndex.build(tmp_path, vectors, shards=4, partition=partition, metric="l2", recall=0.95)
    assert (len(sharded), sharded.dim, sharded.shards, sharded.partition) == (3000, 16, 4, partition)
    each = [range(row, row + 6) for row in range(len(queries))]
    for options in [{}, {"allow": sharded.filter(range(0, 3000, 7))}, {"deny": range(2000)}, {"allow": each}]:
        assert_equal(sharded.search(queries, exact=True, **options), index.search(queries, exact=True, **options))
    assert_equal(sharded.search(queries[0], exact=True), index.search(queries[0], exact=True))
    assert_equal(sharded.search_radius(queries[0], 4, exact=True), index.search_radius(queries[0], 4, exact=True))
    assert_equal(sharded.get([5, 2999]), vectors[[5, 2999]])
    assert list(sharded) == list(range(3000)) and 7 in sharded and "7" not in sharded
    assert sharded.evaluate(queries).recall >= 0.94
    assert sum(shard["vectors"] for shard in sharded.stats()["shards"]) == 3000
    assert sum(len(Index.load(path)) for path in tmp_path.glob("*.nearhop")) == 3000
    assert_equal(pickle.loads(pickle.dumps(sharded)).search(queries), ShardedIndex.load(tmp_path).search(queries))


def test_a_failed_build_keeps_the_old_index(vectors, tmp_path):
    def stop(_done, _total):
        raise KeyboardInterrupt

    ShardedIndex.build(tmp_path, np.eye(2), ["a", "b"], shards=2)
    many = np.random.default_rng(3).standard_normal((60_000, 16))
    for rows, options, error in [
        (np.zeros((2, 2)), {}, ValueError),
        (vectors[0], {}, ValueError),
        (vectors, {"partition": "size"}, ValueError),
        (vectors, {"ef": 3}, TypeError),
        (np.eye(2), {"keys": [1, "a"]}, TypeError),
        (many, {"progress": stop}, KeyboardInterrupt),
    ]:
        with pytest.raises(error):
            ShardedIndex.build(tmp_path, rows, shards=2, **options)
        assert list(ShardedIndex(tmp_path)) == ["a", "b"]
    with pytest.raises(FileNotFoundError):
        ShardedIndex(tmp_path / "absent")


@pytest.mark.parametrize("partition", ["hash", "region"])
def test_the_commands_take_a_folder(partition, run, vectors, queries, tmp_path):
    np.save(tmp_path / "base.npy", vectors)
    np.save(tmp_path / "queries.npy", queries)
    (tmp_path / "keys.txt").write_text("\n".join(map(str, range(0, 3000, 9))))
    run("build base.npy -o one")
    assert f"3 shards by {partition}" in run(f"build base.npy -o many --shards 3 --partition {partition}")
    for options in "", "--allow keys.txt", "--deny keys.txt --mmap":
        assert run(f"search many queries.npy --exact {options}") == run(f"search one queries.npy --exact {options}")
    figures = json.loads(run("inspect many --json --queries queries.npy"))
    assert (figures["vectors"], len(figures["shards"]), figures["memory"]["vectors"]) == (3000, 3, vectors.nbytes)
    assert figures["evaluation"]["recall"] >= 0.98
    assert f"3, by {partition}" in run("inspect many")
    assert "inspect and export to Parquet take shards" in run("export many -o out.bin", code=1)

    shard = next((tmp_path / "many").glob("shard-0001-*"))
    shard.unlink()
    for line in "search many queries.npy", "inspect many":
        assert f"{shard.name} is missing" in run(line, code=1)
    with pytest.raises(CorruptIndexError, match=shard.name):
        ShardedIndex(tmp_path / "many")


def test_a_bad_row_is_named_and_leaves_no_folder(run, tmp_path):
    (tmp_path / "rows.csv").write_text("id,x,y\na,1,2\nb,0,0\n")
    assert "line 3" in run("build rows.csv -o many --shards 2", code=1)
    assert "--shards" in run("build rows.csv -o many --partition region", code=2)
    assert not (tmp_path / "many").exists()
