import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, neighbors
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from nearhop.sklearn import KNeighborsTransformer


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_check_estimator(mode):
    check_estimator(KNeighborsTransformer(mode=mode), on_skip=None)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["minkowski", "sqeuclidean", "cosine"])
def test_exact_graphs_equal_scikit_learns(mode, metric, vectors, queries):
    ours, theirs = (
        kind(mode=mode, metric=metric, algorithm="brute")
        for kind in (KNeighborsTransformer, neighbors.KNeighborsTransformer)
    )
    samples = vectors[:400].astype(np.float64)
    for call in lambda t: t.fit_transform(samples), lambda t: t.transform(queries), lambda t: t.kneighbors_graph():
        graph, expected = call(ours), call(theirs)
        assert graph.shape == expected.shape
        assert_array_equal(graph.indices, expected.indices)
        assert_allclose(graph.data, expected.data, atol=1e-4)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_the_graph_meets_the_recall_even_far_from_the_origin(vectors):
    graph = KNeighborsTransformer(n_neighbors=10).fit_transform(vectors.astype(np.float64) + 1e9)
    assert (
        reference.recall(graph.indices.reshape(-1, 11)[:200], reference.nearest("l2", vectors[:200], vectors, 11))
        > 0.97
    )


def test_copies_keep_an_explicit_diagonal():
    graph = KNeighborsTransformer(n_neighbors=3).fit_transform(np.ones((300, 4)))
    assert graph.nnz == 300 * 4
    assert_array_equal(graph.indices[::4], np.arange(300))


@pytest.mark.parametrize(
    "parameters", [{"metric": "manhattan"}, {"p": 1}, {"mode": "x"}, {"n_neighbors": 0}, {"n_neighbors": 20}]
)
def test_bad_parameters_are_refused(parameters, vectors):
    with pytest.raises(ValueError):
        KNeighborsTransformer(**parameters).fit_transform(vectors[:20])


def test_pipelines():
    samples, blobs = make_blobs(300, n_features=8, centers=4, random_state=0)
    dbscan = make_pipeline(KNeighborsTransformer(n_neighbors=20), DBSCAN(eps=5, metric="precomputed"))
    assert adjusted_rand_score(blobs, dbscan.fit_predict(samples)) > 0.99
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=300, random_state=0)
    embedding = make_pipeline(KNeighborsTransformer(n_neighbors=32), tsne).fit_transform(samples)
    assert trustworthiness(samples, embedding) > 0.9


def test_the_sparse_interface_is_followed(vectors):
    for interface, kind in [("spmatrix", "csr_matrix"), ("sparray", "csr_array")]:
        with config_context(sparse_interface=interface):
            assert type(KNeighborsTransformer().fit_transform(vectors[:20])).__name__ == kind
