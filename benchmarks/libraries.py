"""nearhop and its peers behind one interface. Each builds on all cores when it is made, and searches on one."""

import os
from typing import Any

import faiss
import hnswlib
import numpy as np

import nearhop
from sets import Data, Rows, Vectors

CORES = os.cpu_count() or 1
M, EF_CONSTRUCTION = 16, 200


class Nearhop:
    def __init__(self, data: Data, **settings: Any) -> None:
        self.index = nearhop.Index(data.dim, data.metric, **settings)
        self.index.add(data.base)

    def search(self, queries: Vectors, k: int, effort: int) -> Rows:
        return self.index.search(queries, k, ef=effort, threads=1)[0]

    def add(self, vectors: Vectors) -> None:
        self.index.add(vectors)

    def save(self, path: str) -> None:
        self.index.save(path)

    def load(self, path: str) -> object:
        return nearhop.Index.load(path)


class NearhopByRecall(Nearhop):
    """As users call it. The effort stands for a target, whose misses fall about as fast as those of a beam do."""

    def search(self, queries: Vectors, k: int, effort: int) -> Rows:
        return self.index.search(queries, k, recall=1 - 0.15 * (k / effort) ** 1.5, threads=1)[0]


class Hnswlib:
    def __init__(self, data: Data, spare: int = 0) -> None:
        self.index = hnswlib.Index("l2" if data.metric == "l2" else "ip", data.dim)
        self.index.init_index(len(data.base) + spare, M=M, ef_construction=EF_CONSTRUCTION)
        self.index.add_items(data.base)

    def search(self, queries: Vectors, k: int, effort: int) -> Rows:
        self.index.set_ef(effort)
        return self.index.knn_query(queries, k, 1)[0]

    def add(self, vectors: Vectors) -> None:
        self.index.add_items(vectors)

    def save(self, path: str) -> None:
        self.index.save_index(path)

    def load(self, path: str) -> object:
        index = hnswlib.Index(self.index.space, self.index.dim)
        index.load_index(path)
        return index


class Faiss:
    def __init__(self, data: Data) -> None:
        self.index = faiss.IndexHNSWFlat(data.dim, M, data.faiss_metric)
        self.index.hnsw.efConstruction = EF_CONSTRUCTION
        faiss.omp_set_num_threads(CORES)
        self.index.add(data.base)
        faiss.omp_set_num_threads(1)

    def search(self, queries: Vectors, k: int, effort: int, selector: Any = None) -> Rows:
        return self.index.search(queries, k, params=faiss.SearchParametersHNSW(efSearch=effort, sel=selector))[1]

    def scan(self, queries: Vectors, k: int, selector: Any = None) -> Rows:
        return self.index.storage.search(queries, k, params=faiss.SearchParameters(sel=selector))[1]

    def selector(self, kept: Rows) -> Any:
        return faiss.IDSelectorBitmap(np.packbits(np.isin(np.arange(self.index.ntotal), kept), bitorder="little"))

    def add(self, vectors: Vectors) -> None:
        self.index.add(vectors)

    def save(self, path: str) -> None:
        faiss.write_index(self.index, path)

    def load(self, path: str) -> object:
        return faiss.read_index(path)


class SymphonyQG:
    def __init__(self, data: Data, degree: int, bits: int) -> None:
        from rabitqlib import SymqgIndex

        self.index = SymqgIndex(data.dim, max_degree=degree, nbits=bits, metric="ip" if data.metric == "ip" else "l2")
        self.index.add(data.base, num_threads=CORES)

    def search(self, queries: Vectors, k: int, effort: int) -> Rows:
        return self.index.search(queries, k, effort, num_threads=1)[0]


class Scann:
    """Clusters and no graph: the effort sets how many are searched, and how many candidates are reranked."""

    LEAVES = 1500

    def __init__(self, data: Data) -> None:
        from scann.scann_ops_pybind import builder

        plan = builder(data.base, 10, "squared_l2" if data.metric == "l2" else "dot_product")
        plan.set_n_training_threads(CORES)
        plan.tree(self.LEAVES, 100, 150_000, spherical=data.metric == "cosine", quantize_centroids=True)
        plan.score_ah(2, np.nan if data.metric == "l2" else 0.2)
        self.index = plan.reorder(100).build()

    def search(self, queries: Vectors, k: int, effort: int) -> Rows:
        knobs = k, 6 * k + effort // 3, min(effort // 2, self.LEAVES)
        if len(queries) == 1:
            return self.index.search(queries[0], *knobs)[0]
        return self.index.search_batched(queries, *knobs)[0]
