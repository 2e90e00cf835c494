"""Indexes that come from hnswlib and FAISS, and that go to hnswlib and Parquet."""

import json

import faiss
import hnswlib
import numpy as np
import pyarrow.parquet as pq
import pytest
from vector_files import (
    DIM,
    FLOATS,
    IDS,
    ROWS,
    SIGNED,
    UNSIGNED,
    WORDS,
    assert_holds,
    build,
    jsonl,
    nearhop,
    refusal,
    search,
)

from nearhop import Index


def hnswlib_index(vectors, labels=None, space="l2"):
    index = hnswlib.Index(space, vectors.shape[1])
    index.init_index(len(vectors) + 10, M=16, ef_construction=200)
    index.add_items(vectors, labels, num_threads=1)
    return index


def test_hnswlib_import_leaves_out_deleted_items(tmp_path):
    theirs, path = hnswlib_index(FLOATS, IDS), tmp_path / "a.bin"
    for label in IDS[:50]:
        theirs.mark_deleted(label)
    theirs.save_index(str(path))
    assert "--metric" in refusal(path)
    assert_holds(build(path, "--metric", "l2"), FLOATS[50:], IDS[50:])


@pytest.mark.parametrize(
    "kind", ["HNSW8", "IDMap,HNSW8", "IDMap2,HNSW8", "Flat", "IVF4,Flat", "IDMap,IVF4,Flat", "IVF280_HNSW8,Flat"]
)
@pytest.mark.parametrize("rows", [3, ROWS])
def test_faiss_import(kind, rows, tmp_path):
    theirs, has_ids = faiss.index_factory(DIM, kind), kind.startswith("I")
    theirs.train(FLOATS)
    if kind == "IVF4,Flat":
        theirs.set_direct_map_type(faiss.DirectMap.Hashtable)
    if has_ids:
        theirs.add_with_ids(FLOATS[:rows], SIGNED[:rows])
    else:
        theirs.add(FLOATS[:rows])
    faiss.write_index(theirs, str(tmp_path / "a.index"))
    assert_holds(build(tmp_path / "a.index"), FLOATS[:rows], SIGNED[:rows] if has_ids else range(rows))


def test_faiss_brings_its_metric_and_lossy_kinds_are_refused_by_name(tmp_path):
    def saved(kind, metric):
        theirs = faiss.index_factory(DIM, kind, metric)
        theirs.train(FLOATS)
        theirs.add(FLOATS)
        faiss.write_index(theirs, str(tmp_path / "a.faiss"))
        return tmp_path / "a.faiss"

    _, distances = search(build(saved("HNSW8", faiss.METRIC_INNER_PRODUCT)), FLOATS[:5], "-k", 1, "--exact")
    np.testing.assert_allclose(-distances[:, 0], (FLOATS[:5] @ FLOATS.T).max(axis=1), rtol=1e-5)
    assert "neither L2 nor inner product" in refusal(saved("HNSW8", faiss.METRIC_L1))
    assert "IndexHNSWSQ" in refusal(saved("HNSW8,SQ8", faiss.METRIC_L2))


def exported(index, space, dim, **options):
    path = index.with_name("export.bin")
    nearhop("export", index, "-o", path)
    theirs = hnswlib.Index(space, dim)
    theirs.load_index(str(path), **options)
    return theirs


@pytest.mark.parametrize("space", ["l2", "cosine", "ip"])
def test_hnswlib_searches_an_export_as_well_as_its_own_graph(space, tmp_path):
    vectors, queries = np.split(np.random.default_rng(1).standard_normal((5500, 32), np.float32), [5000])
    np.save(tmp_path / "a.npy", vectors)
    index = build(tmp_path / "a.npy", "--metric", space, "--m", 16)
    truth, _ = search(index, queries, "--exact")

    def recall(graph):
        graph.set_ef(64)
        labels, _ = graph.knn_query(queries, 10)
        return np.mean([np.isin(found, true) for found, true in zip(labels, truth, strict=True)])

    assert recall(exported(index, space, 32)) >= recall(hnswlib_index(vectors, space=space)) - 0.01


def test_hnswlib_finds_every_copy_and_text_key_and_can_add_more(tmp_path):
    vectors = np.tile(FLOATS[:100], (3, 1))
    jsonl(vectors, tmp_path / "a.jsonl", id=WORDS)
    index = build(tmp_path / "a.jsonl", "--metric", "l2", "--m", 4, "--storage", "f16")
    theirs = exported(index, "l2", DIM, max_elements=2 * ROWS)
    table = json.loads((tmp_path / "export.bin.keys.json").read_text(encoding="utf-8"))
    theirs.set_ef(ROWS)
    labels, _ = theirs.knn_query(vectors[:100], 3)
    assert [{table[label] for label in row} for row in labels] == [set(WORDS[row::100]) for row in range(100)]
    theirs.add_items(FLOATS[100:], range(1000, 1200), num_threads=1)
    assert theirs.knn_query(FLOATS[150], 1)[0].item() == 1050


@pytest.mark.parametrize("keys", [SIGNED, UNSIGNED, WORDS], ids=["signed", "unsigned", "text"])
def test_an_export_to_parquet_builds_the_same_again(keys, tmp_path):
    index = Index(DIM, "l2")
    rows = [{"text": word, "tags": [word], "vector": 1} if at % 2 else {} for at, word in enumerate(WORDS)]
    index.add(FLOATS, keys, attributes=rows)
    index.save(tmp_path / "a.nearhop")
    nearhop("export", tmp_path / "a.nearhop", "-o", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").column_names == ["key", "vector", "tags", "text", "attribute.vector"]
    again = build(tmp_path / "a.parquet", "--attributes", "all")
    assert_holds(again, FLOATS, keys)
    assert Index.load(again).attributes(keys, ["text", "tags"]) == index.attributes(keys, ["text", "tags"])
    assert "end the name in .parquet" in nearhop("export", again, "-o", tmp_path / "a.csv", code=1)
