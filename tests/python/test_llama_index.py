import pytest
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.ingestion import DocstoreStrategy, IngestionPipeline
from llama_index.core.schema import MetadataMode, NodeRelationship, TextNode, TransformComponent
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, VectorStoreQuery
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

from nearhop.llama_index import NearhopVectorStore


class Spelled(BaseEmbedding):
    """A text's last line is its vector's values."""

    def _get_text_embedding(self, text):
        return list(map(float, text.splitlines()[-1].split()))

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


class Lines(TransformComponent):
    def __call__(self, nodes, **_):
        return [
            TextNode(
                text=line, metadata=node.metadata, relationships={NodeRelationship.SOURCE: node.as_related_node_info()}
            )
            for node in nodes
            for line in node.text.splitlines()
        ]


def texts(found):
    return [node.get_content(MetadataMode.NONE) for node in found]


async def test_a_pipeline_upserts_filters_and_deletes_across_a_restart(tmp_path):
    pipeline = IngestionPipeline(
        transformations=[Lines(), Spelled()],
        vector_store=NearhopVectorStore(tmp_path / "index"),
        docstore=SimpleDocumentStore(),
        docstore_strategy=DocstoreStrategy.UPSERTS,
    )
    faq, news = [Document(id_=name, text="0 1\n-1 0", metadata={"name": name}) for name in ("faq", "news")]
    pipeline.run(documents=[faq, news])
    await pipeline.arun(documents=[Document(id_="faq", text="1 0\n0.99 0.14\n0.6 -0.8", metadata=faq.metadata), news])

    index = VectorStoreIndex.from_vector_store(NearhopVectorStore(tmp_path / "index"), Spelled())
    found = index.as_retriever(similarity_top_k=9).retrieve("1 0")
    assert texts(found) == ["1 0", "0.99 0.14", "0.6 -0.8", "0 1", "-1 0"]
    assert [node.score for node in found] == pytest.approx([1, 0.99, 0.6, 0, -1], abs=1e-3)
    only_news = MetadataFilters(filters=[MetadataFilter(key="name", value="news")])
    for only in ({"filters": only_news}, {"doc_ids": ["news"]}):
        assert texts(await index.as_retriever(**only).aretrieve("1 0")) == ["0 1", "-1 0"]
    diverse = index.as_retriever(
        vector_store_query_mode="mmr", doc_ids=["faq"], vector_store_kwargs={"mmr_threshold": 0.3}
    )
    assert texts(diverse.retrieve("1 0")) == ["1 0", "0.6 -0.8"]

    index.delete_ref_doc("faq")
    assert sorted(texts(NearhopVectorStore(tmp_path / "index").get_nodes())) == ["-1 0", "0 1"]


METADATA = [
    {"year": 2020, "tags": ["a", "b"], "note": "x"},
    {"year": 2024, "tags": ["b"], "note": ""},
    {"year": 2026, "tags": []},
    {"note": None},
]
TESTS = [
    *(("year", operator, 2024) for operator in ("==", "!=", ">", ">=", "<", "<=")),
    *(("year", operator, [2020, 2026]) for operator in ("in", "nin")),
    *(("tags", operator, ["a", "b"]) for operator in ("any", "all")),
    ("tags", "any", []),
    ("tags", "contains", "b"),
    *((name, "is_empty", None) for name in ("tags", "note", "year", "unknown")),
]


@pytest.fixture
def store(tmp_path):
    store = NearhopVectorStore(tmp_path / "index")
    store.add([TextNode(id_=str(row), embedding=[1, row], metadata=metadata) for row, metadata in enumerate(METADATA)])
    return store


@pytest.mark.parametrize("condition", ["and", "or", "not"])
def test_filters_mean_what_they_do_in_the_frameworks_own_store(store, condition):
    for first in TESTS:
        for second in TESTS:
            tests = [
                MetadataFilter(key=key, operator=operator, value=value) for key, operator, value in (first, second)
            ]
            filters = MetadataFilters(filters=tests, condition=condition)
            expected = list(filter(build_metadata_filter_fn(lambda key: METADATA[int(key)], filters), "0123"))
            assert store.query(VectorStoreQuery([1, 0], 9, filters=filters)).ids == expected, filters


def test_nothing_is_deleted_unless_it_is_chosen(store):
    for nothing in ({}, {"node_ids": []}, {"filters": MetadataFilters(filters=[MetadataFilters(filters=[])])}):
        store.delete_nodes(**nothing)
    store.delete_nodes(["0", "1"], MetadataFilters(filters=[MetadataFilter(key="year", value=2024)]))
    found = store.get_nodes(["3", "1", "0"])
    assert [(node.metadata, node.embedding) for node in found] == [(METADATA[3], [1, 3]), (METADATA[0], [1, 0])]
    with pytest.raises(ValueError, match="text_match"):
        store.get_nodes(filters=MetadataFilters(filters=[MetadataFilter(key="note", value="x", operator="text_match")]))
    store.clear()
    assert store.query(VectorStoreQuery([1, 0])).ids == []


def test_a_searchs_own_filters_are_never_dropped(store):
    assert store.query(VectorStoreQuery([1, 0], 9, node_ids=[]), where={"year": 2024}).ids == ["1"]
    assert store.query(VectorStoreQuery([1, 0], 9), allow=["2"]).ids == ["2"]
    with pytest.raises(ValueError, match="allow= cannot be given beside"):
        store.query(VectorStoreQuery([1, 0], 9, node_ids=["0"]), allow=["2"])
