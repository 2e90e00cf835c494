"""Data to measure on, from files or generated, with its exact neighbours. Nothing here uses nearhop."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import faiss
import h5py
import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Rows = NDArray[Any]

HELP = "an ann-benchmarks HDF5 file, or a folder with base.npy, query.npy and a file `metric` (l2, cosine or ip)"
DEPTH = 100
TIE = 1e-6  # Libraries rank in float32, so distances this close, relative to their size, are tied.

# FAISS would otherwise scan a few hundred short queries without its matrix product, which is twice as slow.
faiss.cvar.distance_compute_blas_threshold = 20


@dataclass
class Data:
    """Under cosine the vectors have unit length, so a library may use the inner product."""

    name: str
    base: Vectors
    queries: Vectors
    metric: str

    def __post_init__(self) -> None:
        self.base, self.queries = (np.ascontiguousarray(rows, np.float32) for rows in (self.base, self.queries))
        if self.metric == "cosine":
            faiss.normalize_L2(self.base)
            faiss.normalize_L2(self.queries)

    @property
    def dim(self) -> int:
        return self.base.shape[1]

    @property
    def faiss_metric(self) -> int:
        return faiss.METRIC_L2 if self.metric == "l2" else faiss.METRIC_INNER_PRODUCT

    @cached_property
    def nearest(self) -> NDArray[np.float64]:
        """Each query's smallest distances: a float32 shortlist, measured again in float64."""
        _, shortlist = faiss.knn(self.queries, self.base, min(2 * DEPTH, len(self.base)), self.faiss_metric)
        return np.sort(self.distances(shortlist))[:, :DEPTH]

    def distances(self, rows: Rows) -> NDArray[np.float64]:
        """From each query to its own list of rows. They rank as the metric does."""
        pairs = zip(self.queries.astype(np.float64), rows, strict=True)
        if self.metric == "ip":
            return np.array([-(self.base[each] @ query) for query, each in pairs])
        return np.array([np.linalg.norm(self.base[each] - query, axis=1) for query, each in pairs])

    def recall(self, found: Rows) -> float:
        """The share of answers no farther than the true k-th neighbour. A repeated row counts once."""
        rows = np.sort(np.reshape(found, (len(self.queries), -1)).astype(np.int64))
        valid = (rows >= 0) & (rows < len(self.base)) & (np.diff(rows, prepend=-1) != 0)
        kth = self.nearest[:, [rows.shape[1] - 1]]
        return float(np.mean(valid & (self.distances(rows * valid) <= kth + TIE * np.abs(kth))))


def overlap(found: Rows, truth: Rows) -> float:
    """The mean share of each row of `truth` that was found."""
    return float(np.mean([np.isin(right, row).mean() for row, right in zip(found, truth, strict=True)]))


def load(name: str) -> Data:
    path = Path(name)
    if path.is_dir():
        metric = (path / "metric").read_text().strip()
        return Data(path.name, np.load(path / "base.npy"), np.load(path / "query.npy"), metric)
    with h5py.File(path) as file:
        metric = {"euclidean": "l2", "angular": "cosine", "dot": "ip"}[file.attrs["distance"]]
        return Data(path.stem, file["train"][:], file["test"][:], metric)


def generate(kind: str, size: int, dim: int, queries: int, seed: int = 0) -> Data:
    """
    noise      isotropic, so no projection helps
    curved     a bent sheet of 20 dimensions, with topics of uneven size, as embeddings have
    uneven     the same with lengths spread tenfold, under inner product
    unlike     the same with queries that lie off the sheet, as questions do from passages
    """
    random = np.random.default_rng([dim, seed])

    def normal(*shape: int) -> Vectors:
        return random.standard_normal(shape, np.float32)

    count, name = size + queries, f"{kind}-{dim}"
    if kind == "noise":
        rows = normal(count, dim)
        return Data(name, rows[queries:], rows[:queries], "l2")
    latent = normal(200, 20)[(200 * random.random(count) ** 2).astype(int)] + 0.7 * normal(count, 20)
    rows = np.tanh(latent @ normal(20, dim) / 5) + 0.1 * normal(count, dim)
    if kind == "uneven":
        rows *= np.exp(0.6 * normal(count, 1))
    if kind == "unlike":
        rows[:queries] += 0.5 * (normal(dim) + normal(queries, dim))
    return Data(name, rows[queries:], rows[:queries], "ip" if kind == "uneven" else "cosine")
