"""The recall target on awkward queries, against NumPy."""

import copy

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

import nearhop
from nearhop.sklearn import KNeighborsTransformer


@pytest.fixture(scope="module")
def clusters():
    random = np.random.default_rng(0)
    centres = random.standard_normal((500, 32), np.float32)
    return np.repeat(centres, 40, 0) + 0.4 * random.standard_normal((20_000, 32), np.float32)


@pytest.fixture(scope="module")
def blends(clusters):
    return clusters[np.random.default_rng(1).integers(len(clusters), size=(600, 3))].mean(1)


@pytest.fixture(scope="module")
def built(clusters):
    index = nearhop.Index(32, "l2", m=8)
    index.add(clusters)
    return index


def test_a_mapped_index_meets_the_target_and_says_so(built, clusters, blends, tmp_path):
    built.save(tmp_path / "index")
    index = nearhop.Index.load(tmp_path / "index", mmap=True)
    truth = reference.nearest("l2", blends, clusters, 10)
    assert reference.recall(index.search(blends, ef=20)[0], truth) < 0.9
    assert index.stats()["observed_recall"] is None

    recall = reference.recall(np.array([index.search(query)[0] for query in blends]), truth)
    observed = index.stats()["observed_recall"]
    assert recall >= 0.98
    assert observed.keys() == {"recall", "low", "high", "queries", "audited"}
    assert observed["audited"] < observed["queries"] == len(blends)
    assert observed["recall"] == pytest.approx(recall, abs=0.01)
    assert copy.copy(index).stats()["observed_recall"] is None


def test_evaluate_takes_filters(built, blends):
    seen = built.search(blends, 60, exact=True)[0]
    denied = built.evaluate(blends, ef=10, deny=seen)
    found, truth = (built.search(blends, deny=seen, **how)[0] for how in ({"ef": 10}, {"exact": True}))
    assert denied.recall == pytest.approx(reference.recall(found, truth), abs=1e-3)
    assert 0 < denied.failed < 1
    assert built.evaluate(blends, deny=seen).recall >= 0.98

    few = built.evaluate(allow=range(30))
    assert (few.recall, few.ef, few.exact_distances) == (1, None, 30)
    with pytest.raises(ValueError, match="needs the queries"):
        built.evaluate(deny=seen)


def test_the_transformer_does_not_depend_on_earlier_searches(clusters, blends):
    transformer = KNeighborsTransformer(n_neighbors=10, m=8).fit(clusters)
    first = transformer.kneighbors(blends[:150], return_distance=False)
    assert reference.recall(first, reference.nearest("l2", blends[:150], clusters, 10)) >= 0.98
    transformer.kneighbors(clusters[:5000])
    assert_array_equal(transformer.kneighbors(blends[:150], return_distance=False), first)
    assert transformer.index_.stats()["observed_recall"] is None
