"""Time ingestion and filtered queries through LangChain, beside langchain-chroma, with the embeddings given."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore

import sets
from attributed import Attributed, Case, K
from nearhop.langchain import NearhopVectorStore
from stores import chroma_where, plain
from timing import seconds, timed

os.environ["LANGSMITH_TRACING"] = "false"

# Chroma takes at most about 5,400 documents in a call.
BATCH = 5000
QUERIES = 100
CASES = ("random 1.00%", "random 50.00%", "tenant, small", "tenant, large")


class Given(Embeddings):
    """A text starts with its row's number. Vectors are lists of floats, as a model's wrapper returns them."""

    def __init__(self, data: sets.Data) -> None:
        self.base, self.queries = data.base.tolist(), data.queries.tolist()

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.base[int(text.rstrip("."))] for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return self.queries[int(text)]


def chroma(embedding: Embeddings, metric: str, folder: Path) -> VectorStore:
    from chromadb import Settings
    from langchain_chroma import Chroma

    return Chroma(
        embedding_function=embedding,
        persist_directory=str(folder),
        client_settings=Settings(anonymized_telemetry=False, is_persistent=True),
        collection_configuration={"hnsw": {"space": metric}},
    )


def ingest(store: VectorStore, documents: list[Document]) -> None:
    for start in range(0, len(documents), BATCH):
        store.add_documents(documents[start : start + BATCH])


def ask(store: VectorStore, case: Case) -> list[list[int]]:
    filters = enumerate(map(chroma_where, case.conditions[:QUERIES]))
    return [[int(found.id) for found in store.similarity_search(str(row), K, filter=own)] for row, own in filters]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", help=sets.HELP)
    data = sets.load(parser.parse_args().set)
    workload, embedding = Attributed(data), Given(data)
    columns = workload.columns()
    documents = [
        Document(text, id=str(row), metadata={name: plain(columns[name][row]) for name in ("tenant", "day", "price")})
        for row, text in enumerate(columns["text"])
    ]
    with tempfile.TemporaryDirectory() as folder:
        ours = NearhopVectorStore(Path(folder, "chunks.nearhop"), embedding, metric=data.metric)
        stores = [ours, chroma(embedding, data.metric, Path(folder, "chroma"))]
        rates = len(documents) / np.array([seconds(partial(ingest, store, documents)) for store in stores])
        print(f"{'ingestion':16}{rates[0]:8.0f}/s, Chroma {rates[1]:7.1f}/s: {rates[0] / rates[1]:.1f}x", flush=True)
        for case in (case for case in workload.cases() if case.name in CASES):
            found, taken = zip(*[timed(partial(ask, store, case)) for store in stores], strict=True)
            rates, recalls = QUERIES / np.array(taken), [f"{workload.recall(case, own):.3f}" for own in found]
            speeds = f"{rates[0]:8.0f}/s, Chroma {rates[1]:7.1f}/s: {rates[0] / rates[1]:.1f}x"
            print(f"{case.name:16}{speeds}; recall {' and '.join(recalls)}", flush=True)


if __name__ == "__main__":
    main()
