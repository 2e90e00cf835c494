"""A LlamaIndex vector store that lives in one nearhop index. It needs `pip install 'nearhop[llama-index]'`."""

import asyncio
import math
import os
from collections.abc import Sequence
from typing import Any

from nearhop._native import Index
from nearhop._store import Row, Store

try:
    from llama_index.core.bridge.pydantic import PrivateAttr
    from llama_index.core.indices.query.embedding_utils import get_top_k_mmr_embeddings
    from llama_index.core.schema import BaseNode
    from llama_index.core.vector_stores.types import (
        BasePydanticVectorStore,
        FilterCondition,
        FilterOperator,
        MetadataFilter,
        MetadataFilters,
        VectorStoreQuery,
        VectorStoreQueryMode,
        VectorStoreQueryResult,
    )
    from llama_index.core.vector_stores.utils import metadata_dict_to_node, node_to_metadata_dict
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("nearhop.llama_index needs LlamaIndex: pip install 'nearhop[llama-index]'") from error

_COMPARISONS = {
    FilterOperator[name]: f"${name.lower()}" for name in ("EQ", "NE", "GT", "GTE", "LT", "LTE", "IN", "NIN", "CONTAINS")
}
# Lists the entries that are empty strings or lists, which no condition could tell. It always has "" too.
_EMPTY = "_empty"
# MMR chooses among this many nodes for each that it returns, unless it is given `mmr_prefetch_k`.
_MMR_CANDIDATES = 4

_Condition = dict[str, Any]


class NearhopVectorStore(BasePydanticVectorStore):
    """Nodes in the index at `path`, which is created if need be. The `options` are those of `Index.open`.

    A node's id is its key, and its metadata and content are attributes.
    """

    stores_text: bool = True
    _store: Store = PrivateAttr()

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        super().__init__(stores_text=True)
        self._store = Store(path, options)

    @classmethod
    def class_name(cls) -> str:
        return "NearhopVectorStore"

    @property
    def client(self) -> Index | None:
        """None until the first node is added."""
        return self._store.index()

    def add(self, nodes: Sequence[BaseNode], **_: Any) -> list[str]:
        """Add or replace them in one commit."""
        keys = [node.node_id for node in nodes]
        if keys:
            self._store.add([node.get_embedding() for node in nodes], keys, list(map(_attributes, nodes)))
        return keys

    def delete(self, ref_doc_id: str, **_: Any) -> None:
        self._store.remove(None, {"ref_doc_id": ref_doc_id})

    def delete_nodes(self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None, **_: Any) -> None:
        """With neither ids nor filters, it deletes nothing."""
        where = _condition(filters) or None
        if node_ids is not None or where:
            self._store.remove(node_ids, where)

    def clear(self) -> None:
        if (index := self.client) is not None:
            with index.transaction():
                index.remove(index.keys())

    def get_nodes(self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None) -> list[BaseNode]:
        return list(map(_node, self._store.get(node_ids, _condition(filters) or None)))

    def query(self, query: VectorStoreQuery, **options: Any) -> VectorStoreQueryResult:
        """The `options` are `mmr_threshold`, `mmr_prefetch_k` and those of `Index.search`."""
        if query.query_embedding is None or query.mode not in (VectorStoreQueryMode.DEFAULT, VectorStoreQueryMode.MMR):
            raise ValueError("nearhop searches by an embedding, in the mode 'default' or 'mmr'")
        parts = [_condition(query.filters), {"ref_doc_id": {"$in": query.doc_ids}} if query.doc_ids else {}]
        # A retriever passes an empty list of ids to mean any node.
        for name, own in [("where", _joined("$and", parts)), ("allow", query.node_ids)]:
            if own and options.setdefault(name, own) is not own:
                raise ValueError(f"{name}= cannot be given beside the query's own filters or ids")
        threshold = options.pop("mmr_threshold", query.mmr_threshold)
        candidates = options.pop("mmr_prefetch_k", _MMR_CANDIDATES * query.similarity_top_k)

        if query.mode == VectorStoreQueryMode.MMR:
            rows = self._store.search(query.query_embedding, candidates, with_vectors=True, **options)
            scores, chosen = get_top_k_mmr_embeddings(
                query.query_embedding,
                [row.vector.tolist() for row in rows],
                similarity_top_k=query.similarity_top_k,
                mmr_threshold=threshold,
            )
            rows = [rows[at] for at in chosen]
        else:
            rows = self._store.search(query.query_embedding, query.similarity_top_k, **options)
            scores = [self._similarity(row.distance) for row in rows]
        return VectorStoreQueryResult(list(map(_node, rows)), scores, [row.key for row in rows])

    def _similarity(self, distance: float) -> float:
        metric = "cosine" if self.client is None else self.client.metric
        return math.exp(-distance) if metric == "l2" else 1 - distance if metric == "cosine" else -distance

    # The inherited ones would hold up the event loop while they wait for the disk or another writer.

    async def async_add(self, nodes: Sequence[BaseNode], **_: Any) -> list[str]:
        return await asyncio.to_thread(self.add, nodes)

    async def adelete(self, ref_doc_id: str, **_: Any) -> None:
        await asyncio.to_thread(self.delete, ref_doc_id)

    async def adelete_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None, **_: Any
    ) -> None:
        await asyncio.to_thread(self.delete_nodes, node_ids, filters)

    async def aclear(self) -> None:
        await asyncio.to_thread(self.clear)

    async def aquery(self, query: VectorStoreQuery, **options: Any) -> VectorStoreQueryResult:
        return await asyncio.to_thread(self.query, query, **options)


def _attributes(node: BaseNode) -> dict[str, Any]:
    attributes = node_to_metadata_dict(node)
    return attributes | {_EMPTY: ["", *(name for name, value in attributes.items() if value in ("", []))]}


def _node(row: Row) -> BaseNode:
    node = metadata_dict_to_node(row.attributes)
    node.embedding = None if row.vector is None else row.vector.tolist()
    return node


def _joined(operator: str, parts: list[_Condition]) -> _Condition:
    given = [part for part in parts if part]
    return {operator: given} if given else {}


def _condition(filters: MetadataFilters | MetadataFilter | None) -> _Condition:
    """Empty if there is nothing to test."""
    if isinstance(filters, MetadataFilter):
        return _comparison(filters.key, filters.operator, filters.value)
    if filters is None:
        return {}
    parts = list(map(_condition, filters.filters))
    if filters.condition == FilterCondition.NOT:
        return {"$not": any_part} if (any_part := _joined("$or", parts)) else {}
    return _joined("$or" if filters.condition == FilterCondition.OR else "$and", parts)


def _comparison(name: str, operator: FilterOperator, value: Any) -> _Condition:
    if operator in _COMPARISONS:
        return {name: {_COMPARISONS[operator]: value}}
    if operator in (FilterOperator.ANY, FilterOperator.ALL):
        items = value if isinstance(value, list) else [value]
        return {"$or" if operator == FilterOperator.ANY else "$and": [{name: {"$contains": item}} for item in items]}
    if operator == FilterOperator.IS_EMPTY:
        return {"$or": [{name: {"$exists": False}}, {_EMPTY: {"$contains": name}}]}
    raise ValueError(f"nearhop has no filter for the operator {operator.value!r}")
