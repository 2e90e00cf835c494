"""`nearhop.ray` on a cluster of two nodes. test_ray.py runs this file, fenced off from the network."""

import copy
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from numpy.testing import assert_equal
from ray.cluster_utils import Cluster

import nearhop.ray
from nearhop import CorruptIndexError, ShardedIndex

psutil = import_module("psutil")  # Ray brings it.

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run test_ray.py, which fences Ray in"

VECTORS = np.random.default_rng(1).standard_normal((24_000, 12), np.float32)
QUERIES = np.random.default_rng(2).standard_normal((600, 12), np.float32)
KEYS = [f"doc {row % 23_000}" for row in range(len(VECTORS))]
SETTINGS = {"shards": 5, "partition": "region", "metric": "l2", "recall": 0.9}


def test_a_local_cluster_starts_quietly(tmp_path):
    program = """if True:
        import os, numpy, ray, nearhop.ray
        from ray._common.usage.usage_lib import usage_stats_enabled
        nearhop.ShardedIndex.build("index", numpy.eye(3), shards=2)
        assert nearhop.ray.serve("index").search([0, 1, 0], 1)[0].tolist() == [1]
        assert not ray.get(ray.remote(usage_stats_enabled).remote())
        assert not ray.init(ignore_reinit_error=True).dashboard_url
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)


@pytest.fixture(scope="module")
def cluster():
    node = {"num_cpus": 1, "object_store_memory": 200 << 20}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    cluster.add_node(**node)
    nearhop.ray.init(cluster.address)
    yield cluster
    ray.shutdown()
    cluster.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The index that a local build makes."""
    folder = tmp_path_factory.mktemp("local")
    ShardedIndex.build(folder, VECTORS, KEYS, **SETTINGS)
    return folder


@pytest.fixture(scope="module")
def server(cluster, folder):
    with nearhop.ray.serve(folder) as server:
        yield server


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def kill_worker(task, job):
    """Kill a worker of this test's cluster once it runs `task`, which must be before `job` ends."""
    while not job.done():
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                title = " ".join(process.cmdline())
                if title.startswith("ray::") and task in title:
                    return process.kill()
        time.sleep(0.002)
    pytest.fail(f"no worker ran {task}: {job.exception()}")


def freeze(actor):
    """Stop an actor's process, so that calls to it stay in flight."""
    pid = ray.get(actor.__ray_call__.remote(lambda _: os.getpid()))
    os.kill(pid, signal.SIGSTOP)
    return pid


def test_a_build_survives_a_kill_and_equals_the_local_one(cluster, folder, tmp_path):
    table = pa.table({"id": KEYS, "title": KEYS, "embedding": list(VECTORS)})
    (tmp_path / "parts").mkdir()
    for part in range(4):
        pq.write_table(table.slice(6000 * part, 6000), tmp_path / f"parts/{part}.parquet")
    with ThreadPoolExecutor() as pool:
        job = pool.submit(nearhop.ray.build, tmp_path / "parts", tmp_path / "index", **SETTINGS)
        kill_worker("_build_shard", job)
    assert contents(job.result()) == contents(folder)

    np.save(tmp_path / "query.npy", QUERIES[:1])
    command = [sys.executable, "-m", "nearhop", "search", "index", "query.npy", "--format", "jsonl", "--exact"]
    printed = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert printed["keys"] == ShardedIndex(folder).search(QUERIES[0], exact=True)[0].tolist()


def test_rows_without_keys_are_numbered_in_order(cluster, tmp_path):
    def first_block_last(batch):
        time.sleep(0.0 if batch["id"][0] else 1.0)
        return pd.DataFrame({"vector": list(np.stack([batch["id"], batch["id"] + 1], axis=1))})

    data = ray.data.range(90, override_num_blocks=3).map_batches(first_block_last)
    built = nearhop.ray.build(data, tmp_path / "ray", shards=1, storage="f16")
    ShardedIndex.build(tmp_path / "local", [[row, row + 1] for row in range(90)], shards=1, storage="f16")
    assert contents(built) == contents(tmp_path / "local")


@pytest.mark.parametrize("keys", [[uuid.UUID(int=1), uuid.UUID(int=2)], [-1, 2**62 + 1]], ids=["uuid", "negative"])
def test_keys_of_other_kinds(keys, cluster, tmp_path):
    expected = [key if isinstance(key, int) else str(key) for key in keys]
    table = pa.table({"_id": keys, "v": [[1.0, 0.0], [0.0, 1.0]], "n": [1, 2]})
    built = nearhop.ray.build(ray.data.from_arrow(table), tmp_path / "index", shards=3, attributes="all")
    with nearhop.ray.serve(built) as server:
        assert server.keys().tolist() == server.search([1, 0], 2)[0].tolist() == expected
        assert server.attributes(keys[1]) == {"n": 2}


def test_a_failed_build_keeps_the_old_index(cluster, folder, tmp_path):
    target = shutil.copytree(folder, tmp_path / "index")
    good = pa.table({"key": [1, 2], "v": [[1.0, 2.0], [3.0, 4.0]]})
    for keys, vectors, options, error, message in [
        ([3, 4], [[1.0, 2.0], [np.nan, 1.0]], {}, ValueError, "starts at row 2, row 1 holds NaN"),
        ([3, 4], [[1.0, 2.0], [1.0]], {}, ValueError, "row 1 has 1 dimensions"),
        ([3, 4], [[1.0, 2.0], None], {}, ValueError, "row 1 is not a vector"),
        ([3, None], good["v"], {}, TypeError, "row 1: a key is"),
        ([3, 4], good["v"], {"column": "w"}, ValueError, "no column 'w'"),
        ([3, 4], good["v"], {"threads": 2}, ValueError, "threads must be from 1 to 1"),
        ([3, 4], good["v"], {"recall": 2}, ValueError, "recall must be"),
    ]:
        data = ray.data.from_arrow([good, pa.table({"key": keys, "v": vectors})])
        with pytest.raises(error, match=message):
            nearhop.ray.build(data, target, shards=2, **options)
        assert contents(target) == contents(folder)


def test_a_server_answers_as_the_folder_does(server, folder):
    local = ShardedIndex(folder)
    each = [KEYS[row : row + 7] for row in range(len(QUERIES))]
    for options in [{"exact": True}, {"ef": 12}, {"allow": each}, {"deny": KEYS[::2], "exact": True}]:
        assert_equal(server.search(QUERIES, **options), local.search(QUERIES, **options))
    assert_equal(server.search(QUERIES[0], 3, allow=iter(KEYS[:9])), local.search(QUERIES[0], 3, allow=KEYS[:9]))
    in_task = ray.get(ray.remote(lambda held: held.search(QUERIES)).remote(server))
    assert_equal(in_task, copy.copy(local).search(QUERIES))
    uneven = {"allow": [KEYS[: 3 * row] for row in range(9)], "deny": [KEYS[row : row + 2] for row in range(9)]}
    assert server.search(QUERIES[:9], **uneven)[0].tolist() == local.search(QUERIES[:9], **uneven)[0].tolist()
    tenth = local.search(QUERIES, exact=True)[1][:, -1:]
    assert np.mean(server.search(QUERIES)[1] <= tenth) >= SETTINGS["recall"]
    assert np.mean(server.search(QUERIES, recall=0.99)[1] <= tenth) >= 0.99
    assert server.stats()["observed_recall"]["audited"] > 0
    with pytest.raises(TypeError, match="keys are strings"):
        server.search(QUERIES, allow=[1])
    with pytest.raises(ValueError, match="row 1 holds NaN"):
        server.search([QUERIES[0], QUERIES[0] * np.nan])


def test_attributes_are_built_filtered_on_and_fetched(cluster, tmp_path):
    rows = range(3000)
    columns = {"doc": [row // 5 for row in rows], "rare": ["yes" if row == 7 else None for row in rows]}
    data = ray.data.from_arrow(pa.table({"vector": list(VECTORS[:3000]), **columns}))
    built = nearhop.ray.build(data, tmp_path / "index", shards=3, attributes="all", metric="l2")
    local = ShardedIndex.build(tmp_path / "local", VECTORS[:3000], attributes=columns, shards=3, metric="l2")
    early = {"doc": {"$lt": 300}}
    with nearhop.ray.serve(built) as server:
        for options in [{"where": early, "group_by": "doc"}, {"where": [{"rare": "yes"}, local.filter(where=early)]}]:
            keys, _ = server.search(QUERIES[:2], exact=True, **options)
            assert keys.tolist() == local.search(QUERIES[:2], exact=True, **options)[0].tolist()
            assert server.attributes(keys) == local.attributes(keys)
        assert server.attributes(7, "rare") == {"rare": "yes"}
        assert server.count(early) == 1500 and server.keys({"rare": {"$exists": True}}).tolist() == [7]
        with pytest.raises(ValueError, match="no row has had"):
            server.search(QUERIES[0], where={"rarer": "yes"})


def test_the_example_in_the_docs(cluster, tmp_path, monkeypatch):
    for name, rows in ("embeddings", VECTORS[:500]), ("questions", QUERIES[:20]):
        (tmp_path / name).mkdir()
        pq.write_table(pa.table({"vector": list(rows)}), tmp_path / name / "0.parquet")
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/scale.md").read_text("utf-8")
    names = {"queries": QUERIES[:20]}
    example = page.split("```py\n")[1].split("```")[0]
    # The paths that nearhop takes may be relative. Those that Ray takes may not.
    exec(example.replace("/shared/answers", str(tmp_path / "answers")).replace("/shared/", ""), names)
    assert sorted(pq.read_table("answers")["keys"].to_pylist()) == sorted(names["keys"].tolist())


def test_a_damaged_shard_is_not_served(cluster, folder, tmp_path):
    target = shutil.copytree(folder, tmp_path / "index")
    next(target.glob("shard-0003-*")).unlink()
    with pytest.raises(CorruptIndexError, match=r"shard-0003.* is missing"):
        nearhop.ray.serve(target, actors=1)


def test_a_join_survives_kills_and_returns_each_row_once(server, folder):
    table = pa.table({"row": range(len(QUERIES)), "query": list(QUERIES)})
    data = ray.data.from_arrow([table.slice(start, 100) for start in range(0, len(table), 100)])
    with pytest.raises(ValueError, match="into="):
        server.join(data, into=("row", "distances"))
    joined = server.join(data, 4, batch_size=64, ef=12)
    pid = freeze(server.actors[0])
    with ThreadPoolExecutor() as pool:
        try:
            job = pool.submit(joined.take_all)
            kill_worker("add_neighbours", job)
        finally:
            os.kill(pid, signal.SIGKILL)
    rows = sorted(job.result(), key=lambda row: row["row"])
    keys, distances = ShardedIndex(folder).search(QUERIES, 4, ef=12)
    assert [row["row"] for row in rows] == list(range(len(QUERIES)))
    assert_equal([[list(row[name]) for row in rows] for name in ("keys", "distances")], [keys, distances])


def test_serving_survives_the_loss_of_an_actor_and_of_a_node(cluster, server):
    expected = server.search(QUERIES, ef=12)
    pid = freeze(server.actors[1])
    with ThreadPoolExecutor() as pool:
        job = pool.submit(server.search, QUERIES, ef=12)
        time.sleep(0.3)
        waiting = not job.done()
        os.kill(pid, signal.SIGKILL)
    assert waiting
    assert_equal(job.result(), expected)

    cluster.remove_node(next(iter(cluster.worker_nodes)))
    assert_equal(server.search(QUERIES, ef=12), expected)
    server.close()
    with pytest.raises(ValueError, match="closed"):
        server.search(QUERIES)
