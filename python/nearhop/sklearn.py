"""A scikit-learn `KNeighborsTransformer` that searches a nearhop index."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from nearhop import Index

__all__ = ["KNeighborsTransformer"]

_METRICS = {"minkowski": "l2", "euclidean": "l2", "l2": "l2", "sqeuclidean": "l2", "cosine": "cosine"}
_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_MODES = ("distance", "connectivity")

_Neighbours = tuple[NDArray[np.float64], NDArray[np.intp]]


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Transform X into a sparse graph of approximate nearest neighbours.

    Takes the parameters of `sklearn.neighbors.KNeighborsTransformer`, and those of `nearhop.Index`.

    Parameters
    ----------
    mode : "distance" or "connectivity"
        A row holds n_neighbors + 1 distances, because a sample is its own neighbour, or n_neighbors ones.
    n_neighbors : int
    algorithm : str
        "brute" searches exactly. The other values search the graph.
    leaf_size : int
        Has no effect.
    metric : "minkowski", "euclidean", "l2", "sqeuclidean" or "cosine"
    p, metric_params
        Only p=2, with no further parameters, is supported.
    n_jobs : int or None
        Threads. None uses all cores.
    recall : float
        The share of the true neighbours to find.
    ef : int or None
        A fixed beam, in place of the recall target.
    m, ef_construction
        As in `nearhop.Index`. A graph that is searched once repays less care in building, so the beam is smaller.
    random_state : int, RandomState or None
        Seeds the graph.

    Attributes
    ----------
    index_ : nearhop.Index
    effective_metric_ : str
    n_features_in_, n_samples_fit_ : int
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float = 0.99,
        ef: int | None = None,
        m: int | None = None,
        ef_construction: int = 64,
        random_state: Any = 0,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall
        self.ef = ef
        self.m = m
        self.ef_construction = ef_construction
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X."""
        self._check_parameters()
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        metric = _METRICS[self.metric]
        # The index holds float32, in which a large offset (a timestamp, a map coordinate) would swallow the
        # differences. Euclidean distances do not depend on the origin, so move it into the data.
        shifted = metric == "l2" and X.dtype == np.float64
        self._origin = np.quantile(X[:: len(X) // 1000 + 1], 0.5, axis=0, method="lower") if shifted else None
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        index = Index(X.shape[1], metric, m=self.m, ef_construction=self.ef_construction, recall=self.recall, seed=seed)
        index.add(self._shift(X), threads=self._threads())
        self.index_ = index
        self.effective_metric_ = "euclidean" if self.metric == "minkowski" else self.metric
        self.n_samples_fit_ = self._n_features_out = len(X)
        return self

    def transform(self, X: Any) -> Any:
        """Return the graph from the rows of X to the fitted samples, in CSR form, each row nearest first."""
        check_is_fitted(self)
        X = self._queries(X)
        return self._graph(*self._search(X, self._row_length()), self.mode)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the graph of the samples. Each row starts with the sample itself."""
        self.fit(X)
        self._check_count(self._row_length(), self.n_samples_fit_)
        distances = np.zeros((self.n_samples_fit_, 1))
        indices = np.arange(self.n_samples_fit_)[:, None]
        if self._row_length() > 1:
            other_distances, others = self._search(None, self._row_length() - 1)
            distances, indices = np.hstack([distances, other_distances]), np.hstack([indices, others])
        return self._graph(distances, indices, self.mode)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return (distances, indices). Without X, these are each fitted sample's neighbours other than itself."""
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        distances, indices = self._search(None if X is None else self._queries(X), k)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """Return the result of `kneighbors` as a CSR matrix."""
        _check_choice("mode", mode, _MODES)
        distances, indices = self.kneighbors(X, n_neighbors)
        return self._graph(distances, indices, mode)

    def _check_parameters(self) -> None:
        _check_choice("mode", self.mode, _MODES)
        _check_choice("algorithm", self.algorithm, _ALGORITHMS)
        _check_choice("metric", self.metric, tuple(_METRICS))
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        if (self.metric == "minkowski" and self.p != 2) or self.metric_params:
            raise ValueError("only p=2, with no metric_params, is supported")

    def _check_count(self, k: int, available: int) -> None:
        check_scalar(k, "n_neighbors", Integral, min_val=1)
        if k > available:
            raise ValueError(f"{k} neighbours are needed, but n_samples = {self.n_samples_fit_} gives only {available}")

    def _row_length(self) -> int:
        return self.n_neighbors + (self.mode == "distance")

    def _threads(self) -> int | None:
        return None if self.n_jobs is None else int(effective_n_jobs(self.n_jobs))

    def _shift(self, X: Any) -> Any:
        return X if self._origin is None else X - self._origin

    def _queries(self, X: Any) -> Any:
        return self._shift(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))

    def _search(self, queries: Any, k: int) -> _Neighbours:
        self._check_count(k, self.n_samples_fit_ - (queries is None))
        exact = self.algorithm == "brute"
        ef = None if exact else self.ef
        if queries is None:
            keys, found = self.index_.knn_graph(k, ef=ef, exact=exact, threads=self._threads())
        else:
            keys, found = self.index_._search_isolated(queries, k, ef=ef, exact=exact, threads=self._threads())
        # Rounding can take a cosine distance just below zero, which consumers of the graph refuse.
        distances = np.maximum(found, 0, dtype=np.float64)
        return distances**2 if self.effective_metric_ == "sqeuclidean" else distances, keys.astype(np.intp)

    def _graph(self, distances: NDArray[np.float64], indices: NDArray[np.intp], mode: str) -> Any:
        rows, k = indices.shape
        weights = distances.ravel() if mode == "distance" else np.ones(rows * k)
        sparse = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        return sparse((weights, indices.ravel(), np.arange(rows + 1) * k), shape=(rows, self.n_samples_fit_))


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
