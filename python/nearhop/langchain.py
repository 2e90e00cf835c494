"""A LangChain vector store that lives in one nearhop index. It needs `pip install 'nearhop[langchain]'`."""

import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from nearhop._native import Index
from nearhop._store import Row, Store

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("nearhop.langchain needs LangChain: pip install 'nearhop[langchain]'") from error

_TEXT = "page_content"
# An attribute cannot be None, so the names of such entries are listed here.
_NONES = "_nones"

_Filter = dict[str, Any] | None


class NearhopVectorStore(VectorStore):
    """Documents in the index at `path`, which is created if need be. The `options` are those of `Index.open`.

    A document's id is its key, and its metadata and text are attributes. A `filter` is a nearhop condition, and a
    search's other options, such as `recall` or `group_by`, are those of `Index.search`.
    """

    def __init__(self, path: str | os.PathLike[str], embedding: Embeddings, **options: Any) -> None:
        self._store = Store(path, options)
        self._embedding = embedding

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @property
    def index(self) -> Index | None:
        """None until the first document is added."""
        return self._store.index()

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **options: Any,
    ) -> Self:
        """The `options` are those of the constructor, and must include `path`."""
        store = cls(embedding=embedding, **options)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **_: Any,
    ) -> list[str]:
        """Add or replace them in one commit."""
        texts = list(texts)
        for name, given in [("metadatas", metadatas), ("ids", ids)]:
            if given and len(given) != len(texts):
                raise ValueError(f"there are {len(given)} {name} for {len(texts)} texts")
        keys = [str(uuid.uuid4() if key in (None, "") else key) for key in ids or [""] * len(texts)]
        attributes = list(map(_attributes, texts, metadatas or [{}] * len(texts)))
        if texts:
            self._store.add(self._embedding.embed_documents(texts), keys, attributes)
        return keys

    def delete(self, ids: list[str] | None = None, *, filter: _Filter = None, **unknown: Any) -> bool:
        """Delete by id, by a filter such as `{"source": "faq.md"}`, or with both only the ids that pass it."""
        if unknown or (ids is None and filter is None):
            raise TypeError("delete takes ids, filter= or both, and nothing else")
        self._store.remove(ids, filter)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return list(map(_document, self._store.get(ids)))

    def similarity_search(self, query: str, k: int = 4, **options: Any) -> list[Document]:
        return self.similarity_search_by_vector(self._embedding.embed_query(query), k, **options)

    def similarity_search_by_vector(self, embedding: list[float], k: int = 4, **options: Any) -> list[Document]:
        return list(map(_document, self._search(embedding, k, **options)))

    def similarity_search_with_score(self, query: str, k: int = 4, **options: Any) -> list[tuple[Document, float]]:
        """A score is a distance, so smaller is nearer."""
        return [
            (_document(row), row.distance) for row in self._search(self._embedding.embed_query(query), k, **options)
        ]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        embedding = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(embedding, k, fetch_k, lambda_mult, **options)

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        rows = self._search(embedding, max(k, fetch_k), with_vectors=True, **options)
        chosen = maximal_marginal_relevance(np.array(embedding), [row.vector for row in rows], lambda_mult, k)
        return [_document(rows[at]) for at in chosen]

    def _search(self, embedding: list[float], k: int, filter: _Filter = None, **options: Any) -> list[Row]:
        return self._store.search(embedding, k, where=filter, **options)

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        def relevance(distance: float) -> float:
            metric = "cosine" if self.index is None else self.index.metric
            scores = {"cosine": 1 - distance, "ip": -distance, "l2": self._euclidean_relevance_score_fn(distance)}
            return min(max(scores[metric], 0.0), 1.0)

        return relevance


def _attributes(text: str, metadata: dict[str, Any]) -> dict[str, Any]:
    if taken := metadata.keys() & {_TEXT, _NONES}:
        raise ValueError(f"metadata cannot have the name {min(taken)!r}, which the store itself uses")
    return {**metadata, _TEXT: text, _NONES: [name for name, value in metadata.items() if value is None] or None}


def _document(row: Row) -> Document:
    text, nones = row.attributes.pop(_TEXT, ""), row.attributes.pop(_NONES, ())
    return Document(text, id=str(row.key), metadata=dict.fromkeys(nones) | row.attributes)
