"""Groups, similar keys, radii and pairs, against NumPy."""

import itertools

import numpy as np
import pytest

import nearhop

RNG = np.random.default_rng(3)
DIM = 48
SPREAD = RNG.standard_normal((8, DIM))


def sample(rows):
    return (RNG.standard_normal((rows, 8)) @ SPREAD + 0.3 * RNG.standard_normal((rows, DIM))).astype(np.float32)


BASE = sample(6000)
# 700 near copies of one row, one of each of 300 others, and exact copies of two more.
NEAR = np.concatenate([np.repeat(BASE[:1], 700, 0), BASE[1:301]])
VECTORS = np.concatenate([BASE, NEAR + 0.01 * RNG.standard_normal(NEAR.shape, np.float32), BASE[[400, 400, 401]]])
ROWS = np.arange(len(VECTORS))


def distances(queries, vectors=VECTORS):
    queries, vectors = queries.astype("f8"), vectors.astype("f8")
    return np.sqrt(np.maximum((queries**2).sum(1)[:, None] + (vectors**2).sum(1) - 2 * queries @ vectors.T, 0))


@pytest.fixture(scope="module", params=["index", "shards"])
def index(request, tmp_path_factory):
    attributes = {"third": ROWS % 3}
    if request.param == "shards":
        folder = tmp_path_factory.mktemp("joins") / "shards"
        return nearhop.ShardedIndex.build(folder, VECTORS, attributes=attributes, shards=2, metric="l2")
    index = nearhop.Index(DIM, "l2")
    index.add(VECTORS, attributes=attributes)
    return index


@pytest.mark.parametrize("where", [None, {"third": {"$ne": 1}}], ids=str)
def test_pairs_finds_each_once(index, where):
    eligible = ROWS[ROWS % 3 != 1] if where else ROWS
    close = np.argwhere(np.triu(distances(VECTORS[eligible], VECTORS[eligible]) <= 0.5, 1))
    first, second, apart = index.pairs(0.5, where=where, exact=True)
    assert len(first) > 100_000
    assert np.array_equal(np.c_[first, second], eligible[close])
    assert np.allclose(apart, np.linalg.norm(VECTORS[first] - VECTORS[second], axis=1), atol=1e-5)
    # Nearly all pairs are within the one large group, so the target is held to on the 300 that stand alone.
    found = list(zip(*index.pairs(0.5, where=where)[:2], strict=True))
    assert found == sorted(set(found) & set(zip(first, second, strict=True)))
    assert len(first) - len(found) <= 3
    groups = index.duplicates(0.5, where=where, exact=True)
    assert sorted(pair for keys in groups for pair in itertools.combinations(keys, 2)) == list(
        zip(first, second, strict=True)
    )


def test_duplicates_does_not_list_the_pairs_of_exact_copies():
    index = nearhop.Index(2, "l2")
    index.add(np.repeat([[0, 0], [0, 0.1], [5, 5]], [60_000, 1, 1], 0))
    assert [len(keys) for keys in index.duplicates(0.2)] == [60_001]
    with pytest.raises(ValueError, match="too many pairs"):
        index.pairs(0.2)


def test_a_batch_of_radii(index):
    queries = VECTORS[[0, 1, 3000]] + 0.001
    keys, found = index.search_radius(queries, 0.5, where=[None, {"third": 2}, {"third": 0}])
    within = distances(queries) <= 0.5
    assert [sorted(row) for row in keys] == [ROWS[within[0]].tolist(), [], [3000]]
    assert [len(row) for row in found] == [701, 0, 1]
    assert index.search_radius(np.empty((0, DIM)), 1) == ([], [])
    with pytest.raises(ValueError, match="row 1"):
        index.search_radius([queries[0], [np.nan] * DIM], 1)


def test_similar_leaves_out_the_key_but_not_its_copies(index):
    keys = ROWS[400:700]
    truth = distances(VECTORS[keys])
    truth[np.arange(300), keys] = np.inf
    found, apart = index.similar(keys, 5)
    assert found.shape == (300, 5) and (found != keys[:, None]).all()
    assert (apart <= np.sort(truth)[:, 4:5] + 1e-4).mean() >= 0.98
    assert index.similar(400, 2)[0].tolist() == [7000, 7001]
    assert sorted(index.similar(500, 5, group_by="third")[0] % 3) == [0, 1, 2]
    assert (index.similar(500, 5, where={"third": 0})[0] % 3 == 0).all()
    with pytest.raises(KeyError):
        index.similar(10**6)


def test_a_graph_among_the_keys_of_a_condition():
    index = nearhop.Index(DIM, "l2")
    index.add(BASE, attributes={"third": ROWS[:6000] % 3})
    members = index.keys({"third": 1})
    keys, found = index.knn_graph(4, where={"third": 1})
    assert keys.shape == (2000, 4) and (keys % 3 == 1).all()
    assert (found <= np.sort(distances(BASE[members], BASE[members]))[:, 4:5] + 1e-4).mean() >= 0.98


@pytest.mark.parametrize("chunks", [1, 10, 400])
def test_groups_meet_the_target(chunks):
    documents = np.arange(20_000) // chunks
    vectors = sample(20_000 // chunks)[documents] + 0.3 * sample(20_000)
    index = nearhop.Index(DIM, "l2")
    index.add(vectors, attributes={"doc": documents})
    queries = sample(300)
    apart = distances(queries, vectors).reshape(300, -1, chunks)
    nearest = np.argsort(apart.min(2))[:, :10]
    truth = nearest * chunks + np.take_along_axis(apart.argmin(2), nearest, 1)
    found = [index.search(query, 10, group_by="doc")[0] for query in queries]
    assert all(len(set(documents[keys])) == 10 for keys in found)
    assert np.mean([np.isin(keys, best).mean() for keys, best in zip(found, truth, strict=True)]) >= 0.98
