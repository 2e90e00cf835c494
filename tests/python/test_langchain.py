import threading
from datetime import date

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_tests.integration_tests import VectorStoreIntegrationTests

from nearhop.langchain import NearhopVectorStore


class TestStandard(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, tmp_path):
        return NearhopVectorStore(tmp_path / "index", self.get_embeddings())


class Spelled(Embeddings):
    """A text is its vector's values."""

    def embed_query(self, text):
        return list(map(float, text.split()))

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


TEXTS = ["1 0", "0.99 0.14", "0.6 -0.8", "-1 0"]


def texts(documents):
    return [document.page_content for document in documents]


@pytest.fixture
def store(tmp_path):
    metadatas = [{"source": "ab"[row // 2], "day": date(2026, 1, 1 + row), "page": None} for row in range(4)]
    return NearhopVectorStore.from_texts(TEXTS, Spelled(), metadatas, ids=list("wxyz"), path=tmp_path / "index")


def test_filters_and_deletion_survive_a_restart(store, tmp_path):
    assert texts(store.similarity_search("1 0", filter={"day": {"$gt": "2026-01-02"}})) == TEXTS[2:]
    assert texts(store.similarity_search("1 0", group_by="source")) == TEXTS[::2]
    for nothing_chosen in ({}, {"filter": {}}, {"ids": ["z"], "where": {"source": "a"}}):
        with pytest.raises((TypeError, ValueError)):
            store.delete(**nothing_chosen)
    store.delete([])
    store.delete(filter={"source": "a"})
    found = NearhopVectorStore(tmp_path / "index", Spelled()).get_by_ids(["z", "w", "y"])
    assert [document.id for document in found] == ["z", "y"]
    assert found[0] == Document("-1 0", id="z", metadata={"source": "b", "day": date(2026, 1, 4), "page": None})


def test_a_bad_document_adds_none_of_its_call(store):
    for metadata, message in [({"page_content": ""}, "the store itself uses"), ({"x": object()}, "row 1")]:
        with pytest.raises((TypeError, ValueError), match=message):
            store.add_texts(["1 1", "2 1"], [{}, metadata])
    assert len(store.index) == 4


@pytest.mark.parametrize(("metric", "third"), [("cosine", 0.6), ("ip", 0.6), ("l2", 1 - 0.4**0.5)])
def test_relevance_runs_from_one_to_zero(tmp_path, metric, third):
    store = NearhopVectorStore.from_texts(TEXTS, Spelled(), path=tmp_path / "index", metric=metric)
    scores = [score for _, score in store.similarity_search_with_relevance_scores("1 0")]
    assert [scores[0], *scores[2:]] == pytest.approx([1, third, 0])


async def test_mmr_passes_over_a_near_copy(store):
    retriever = store.as_retriever(search_type="mmr", search_kwargs={"k": 2, "fetch_k": 3, "lambda_mult": 0.3})
    assert texts(retriever.invoke("1 0")) == texts(await retriever.ainvoke("1 0")) == TEXTS[::2]


def test_the_indexing_api_replaces_a_source(tmp_path):
    store, records = NearhopVectorStore(tmp_path / "index", Spelled()), InMemoryRecordManager("test")
    for version in (TEXTS[:3], TEXTS[2:]):
        documents = [Document(text, metadata={"source": "a"}) for text in version]
        index(documents, records, store, cleanup="incremental", source_id_key="source", key_encoder="sha256")
    assert texts(store.similarity_search("1 0")) == TEXTS[2:]


def test_a_search_beside_another_writer_has_whole_rows(store, tmp_path):
    other = NearhopVectorStore(tmp_path / "index", Spelled(), sync=False)
    writer = threading.Thread(target=lambda: [other.delete(other.add_texts(["1 0.01"])) for _ in range(500)])
    writer.start()
    while writer.is_alive():
        assert set(texts(store.similarity_search("1 0", 2))) <= {*TEXTS[:2], "1 0.01"}
