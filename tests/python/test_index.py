import copy
import errno
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import nearhop


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_search_finds_neighbours_with_exact_distances(metric, vectors, queries):
    index = nearhop.Index(16, metric)
    assert_array_equal(index.add(vectors), np.arange(len(vectors)))
    truth = reference.nearest(metric, queries, vectors, 10)
    keys, distances = index.search(queries, ef=100)
    assert (keys.dtype, distances.dtype) == (np.uint64, np.float32)
    assert reference.recall(keys, truth) > 0.95
    expected = np.take_along_axis(reference.distances(metric, queries, vectors), keys.astype(int), 1)
    assert_allclose(distances, expected, atol=1e-5)
    assert_array_equal(index.search(queries, exact=True)[0], truth)
    assert reference.recall(index.search(queries)[0], truth) > 0.97
    assert_array_equal(index.get(index.keys()), vectors)


def test_results_take_the_shape_of_the_query(index, queries):
    assert index.search(queries[0], 3)[0].shape == (3,)
    assert index.search(queries[:1], 3)[1].shape == (1, 3)
    assert index.search(queries[:0], 3)[0].shape == (0, 3)
    assert index.search(queries[:2], 10**9)[0].shape == (2, len(index))
    assert nearhop.Index(16).search(queries)[0].shape == (len(queries), 0)
    assert index.get(5).shape == (16,)
    assert index.get([]).shape == (0, 16)


def test_settings_are_visible():
    index = nearhop.Index(8, "ip", m=12, ef_construction=50, recall=0.9, storage="f16", seed=7)
    settings = index.dim, index.metric, index.m, index.ef_construction, index.recall, index.storage, index.seed
    assert settings == (8, "ip", 12, 50, 0.9, "f16", 7)
    assert "dim=8" in repr(index)


@pytest.mark.parametrize(
    "settings",
    [
        {"dim": 0},
        {"dim": -1},
        {"dim": 2**70},
        {"metric": "dot"},
        {"storage": "i4"},
        {"m": -2},
        {"recall": 1.5},
        {"seed": -1},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError):
        nearhop.Index(**{"dim": 4, **settings})


@pytest.mark.parametrize(
    "options",
    [
        {"k": -1},
        {"ef": -1},
        {"threads": -1},
        {"threads": 0},
        {"recall": 2},
        {"ef": 9, "recall": 0.9},
        {"ef": 9, "exact": True},
    ],
)
def test_bad_search_options_are_refused(options, index, queries):
    with pytest.raises(ValueError):
        index.search(queries, **options)


def test_a_bad_row_is_named_and_nothing_changes(index, vectors):
    bad = vectors[:2000].copy()
    bad[1700, 3] = np.nan
    for call in index.add, index.search, index.tune, index.evaluate:
        with pytest.raises(ValueError, match="row 1700"):
            call(bad)
    assert len(index) == len(vectors)
    with pytest.raises(ValueError, match="row 1"):
        nearhop.Index(2).add([[1, 0], [0, 0]])


def test_replace_remove_and_merge(index, vectors):
    index.add(vectors[1] + 100, 0)
    assert_array_equal(index.get(0), vectors[1] + 100)
    assert index.remove([1, 2, 10**9]) == 2
    assert 1 not in index
    with pytest.raises(KeyError) as missing:
        index.get([0, 1])
    assert missing.value.args == (1,)
    other = nearhop.Index(16, "l2")
    other.add(vectors[1], 5000)
    index.merge(other)
    assert index.search(vectors[1], 1)[0] == 5000
    assert list(index) == [0, *range(3, len(vectors)), 5000]
    index.check()


def test_filters(index, vectors, queries):
    even = np.arange(0, len(vectors), 2)
    truth = 2 * reference.nearest("l2", queries, vectors[even], 10)
    prepared = index.filter(even)
    assert (len(prepared), 2 in prepared, 3 in prepared) == (len(even), True, False)
    for allow in even, even.tolist(), set(even.tolist()), range(0, 3000, 2), prepared, copy.deepcopy(prepared):
        assert_array_equal(index.search(queries, exact=True, allow=allow)[0], truth)
    assert reference.recall(index.search(queries, deny=even + 1)[0], truth) > 0.97
    assert set(index.search(queries[0], allow=[1, 2, 3], deny=[2])[0]) == {1, 3}
    assert index.search(queries, allow=[])[0].shape == (len(queries), 0)


def test_a_filter_for_each_query(index, queries):
    for allow in [[7], index.filter([8])], np.array([[7], [8]]):
        assert index.search(queries[:2], allow=allow)[0].tolist() == [[7], [8]]
    many = np.tile(queries, (20, 1))
    allow = [[row, row + 1] for row in range(len(many) - 1)] + [[5]]
    keys, _ = index.search(many, allow=allow)
    assert [set(row.compressed()) for row in keys] == [set(allowed) for allowed in allow]
    with pytest.raises(ValueError, match="2 filters for 40 queries"):
        index.search(queries, allow=[[1], [2]])


def test_rows_of_unequal_length_are_masked(index, vectors, queries):
    keys, distances = index.search(queries[:3], 3, allow=[range(100), [], [7]])
    assert_array_equal(keys[0], index.search(queries[0], 3, allow=range(100))[0])
    assert keys.count(1).tolist() == distances.count(1).tolist() == [3, 0, 1]
    assert (keys.dtype, distances.dtype) == (np.uint64, np.float32)
    assert keys.data[2].tolist() == keys.filled()[2].tolist() == [7, 2**64 - 1, 2**64 - 1]
    assert np.isinf(distances.data[1]).all()
    assert type(index.search(queries[:2], 3, allow=[[1, 2], [3, 4]])[0]) is np.ndarray

    named = nearhop.Index(16)
    named.add(vectors[:2], ["a", "b"])
    assert named.search(queries[:2], deny=[["a", "b"], ["a"]])[0].data.tolist() == [[None], ["b"]]


def test_deny_for_each_query(index, queries):
    nearest = index.search(queries, 10, exact=True)[0]
    assert_array_equal(index.search(queries, 6, exact=True, deny=nearest[:, :4])[0], nearest[:, 4:])
    keys, _ = index.search(queries[:2], allow=index.filter([1, 2, 3]), deny=[[1, 2], index.filter([2, 3])])
    assert keys.tolist() == [[3], [1]]
    with pytest.raises(ValueError, match="deny has 2 filters for 40 queries"):
        index.search(queries, deny=[[1], [2]])


def test_search_radius(index, vectors, queries):
    exact = reference.distances("l2", queries[:1], vectors)[0]
    radius = np.sort(exact)[20:22].mean()
    assert_array_equal(index.search_radius(queries[0], radius, exact=True)[0], np.argsort(exact)[:21])
    keys, distances = index.search_radius(queries[0], radius, deny=exact.argmin())
    assert 18 <= len(keys) <= 20 and exact.argmin() not in keys and distances.max() <= radius


def test_knn_graph(index, vectors):
    keys, distances = index.knn_graph(5)
    assert keys.shape == distances.shape == (len(vectors), 5)
    assert reference.recall(keys[:100], reference.nearest("l2", vectors[:100], vectors, 6)[:, 1:]) > 0.97
    assert nearhop.Index(4).knn_graph(3)[0].shape[0] == 0


def test_evaluate_tune_and_stats(index, vectors, queries):
    result = index.evaluate(queries, ef=10)
    found = reference.recall(index.search(queries, ef=10)[0], reference.nearest("l2", queries, vectors, 10))
    assert result.recall == pytest.approx(found, abs=0.01)
    assert result.recall_low <= result.recall <= result.recall_high
    assert (result.queries, result.k, result.ef) == (len(queries), 10, 10)
    assert index.evaluate().recall > 0.95
    index.tune(np.random.default_rng(3).standard_normal((300, 16)))
    stats = index.stats()
    assert (stats["vectors"], stats["metric"], stats["tuned"]) == (len(vectors), "l2", True)


def test_metadata_is_a_dict_that_persists(index, tmp_path):
    held = index.metadata
    index.metadata["model"] = "minilm"
    held.update(a="1", b="2")
    del index.metadata["a"]
    index.metadata |= {"c": "3"}
    assert index.metadata.pop("c") == "3"
    with pytest.raises(TypeError, match="string"):
        index.metadata["dim"] = 16
    index.save(tmp_path / "a.nearhop")
    assert json.loads(json.dumps(nearhop.Index.load(tmp_path / "a.nearhop").metadata)) == {"b": "2", "model": "minilm"}
    copy.copy(index.metadata).clear()
    assert len(index.metadata) == 2


@pytest.mark.parametrize("way", ["load", "mmap", "pickle", "copy", "deepcopy"])
def test_a_copy_is_equal_and_independent(way, index, queries, tmp_path):
    index.metadata["model"] = "minilm"
    index.save(tmp_path / "a.nearhop")
    twin = {
        "load": lambda: nearhop.Index.load(str(tmp_path / "a.nearhop")),
        "mmap": lambda: nearhop.Index.load(tmp_path / "a.nearhop", mmap=True),
        "pickle": lambda: pickle.loads(pickle.dumps(index)),
        "copy": lambda: copy.copy(index),
        "deepcopy": lambda: copy.deepcopy(index),
    }[way]()
    assert_array_equal(twin.search(queries), index.search(queries))
    assert twin.metadata == {"model": "minilm"}
    twin.remove(0)
    assert 0 in index


def test_file_errors(index, tmp_path):
    with pytest.raises(FileNotFoundError) as missing:
        nearhop.Index.load(tmp_path / "absent")
    assert "absent" in str(missing.value)
    assert sys.platform == "win32" or missing.value.errno == errno.ENOENT
    with pytest.raises(FileNotFoundError):
        index.save(tmp_path / "absent" / "a.nearhop")
    path = tmp_path / "a.nearhop"
    index.save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(nearhop.CorruptIndexError, match=r"a\.nearhop") as corrupt:
        nearhop.Index.load(path)
    assert type(pickle.loads(pickle.dumps(corrupt.value))) is nearhop.CorruptIndexError


def test_importing_needs_only_numpy():
    program = (
        "import sys, nearhop, nearhop.hnswlib; assert not {'sklearn', 'scipy', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_command_shares_files_with_the_module(vectors, tmp_path):
    def command(*args):
        return subprocess.run([sys.executable, "-m", "nearhop", *args], cwd=tmp_path, capture_output=True, text=True)

    np.save(tmp_path / "vectors.npy", vectors)
    assert command("build", "vectors.npy", "-o", "a.nearhop").returncode == 0
    assert_array_equal(nearhop.Index.load(tmp_path / "a.nearhop").get(7), vectors[7])
    failed = command("build", "absent.npy", "-o", "a.nearhop")
    assert failed.returncode != 0 and "absent.npy" in failed.stderr and "Traceback" not in failed.stderr
