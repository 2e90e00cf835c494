"""Vector stores behind one interface: filled with rows, and asked for the nearest texts under a condition."""

import itertools
import os
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

import nearhop
from attributed import FIRST_DAY, Condition, K
from sets import Data, Vectors

os.environ["ANONYMIZED_TELEMETRY"] = "False"
os.environ["OTEL_SDK_DISABLED"] = "true"

Columns = dict[str, list[Any]]
# The rows and texts that are nearest to a query.
Search = Callable[[Vectors, Condition], tuple[Any, list[str]]]
SIGNS = {"$gte": ">=", "$lt": "<", "$eq": "="}


def plain(value: Any) -> Any:
    """Not every store has dates, so the peers get days as integers."""
    return (value - FIRST_DAY).days if isinstance(value, date) else value


def tests(condition: Condition) -> Iterator[tuple[str, str, Any]]:
    for name, given in condition.items():
        for operator, value in (given if isinstance(given, dict) else {"$eq": given}).items():
            yield name, operator, plain(value)


def as_sql(condition: Condition, contains: str) -> str:
    forms = {operator: f"{{}} {sign} {{!r}}" for operator, sign in SIGNS.items()} | {"$contains": contains}
    return " AND ".join(forms[operator].format(name, value) for name, operator, value in tests(condition))


def chroma_where(condition: Condition) -> Condition:
    parts = [{name: {operator: value}} for name, operator, value in tests(condition)]
    return {"$and": parts} if len(parts) > 1 else parts[0]


def batches(columns: Columns, size: int) -> Iterator[tuple[range, list[dict[str, Any]]]]:
    for start in range(0, len(columns["text"]), size):
        rows = range(start, min(start + size, len(columns["text"])))
        # Chroma refuses an empty list.
        yield rows, [{name: plain(cells[row]) for name, cells in columns.items() if cells[row] != []} for row in rows]


def with_texts(index: nearhop.Index, recall: float) -> Search:
    def search(query: Vectors, condition: Condition) -> tuple[Any, list[str]]:
        keys, _ = index.search(query, K, where=condition, recall=recall)
        return keys, [row["text"] for row in index.attributes(keys, "text")]

    return search


def chroma(data: Data, columns: Columns, folder: Path) -> Search:
    import chromadb

    client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection(
        "rows", configuration={"hnsw": {"space": data.metric}}, embedding_function=None
    )
    for rows, records in batches(columns, client.get_max_batch_size()):
        texts = [record.pop("text") for record in records]
        collection.add(list(map(str, rows)), data.base[rows], records, texts)

    def search(query: Vectors, condition: Condition) -> tuple[Any, list[str]]:
        found = collection.query([query], n_results=K, where=chroma_where(condition), include=["documents"])
        return list(map(int, found["ids"][0])), found["documents"][0]

    return search


def lance(data: Data, columns: Columns, folder: Path) -> Search:
    import lancedb
    from lancedb.index import Bitmap, BTree, HnswSq, LabelList

    vectors = pa.FixedSizeListArray.from_arrays(data.base.ravel(), data.dim)
    rows = {**columns, "day": list(map(plain, columns["day"])), "row": range(len(vectors)), "vector": vectors}
    table = lancedb.connect(folder).create_table("rows", pa.table(rows))
    metric = "dot" if data.metric == "ip" else data.metric
    indexes = {"vector": HnswSq(distance_type=metric), "tenant": Bitmap(), "tags": LabelList()}
    for name, index in (indexes | {name: BTree() for name in ("day", "price", "place")}).items():
        table.create_index(name, config=index)

    def search(query: Vectors, condition: Condition) -> tuple[Any, list[str]]:
        request = table.search(query).distance_type(metric).where(as_sql(condition, "array_has_any({}, [{!r}])"))
        found = request.select(["row", "text", "_distance"]).limit(K).to_arrow()
        return found["row"].to_pylist(), found["text"].to_pylist()

    return search


def zvec(data: Data, columns: Columns, folder: Path) -> Search:
    import zvec
    from zvec import DataType, FieldSchema, InvertIndexParam

    kinds = {"tenant": DataType.STRING, "tags": DataType.ARRAY_STRING}
    kinds |= {"day": DataType.INT64, "price": DataType.DOUBLE, "place": DataType.DOUBLE}
    fields = [
        FieldSchema(name, kind, True, InvertIndexParam(enable_range_optimization=name not in ("tenant", "tags")))
        for name, kind in kinds.items()
    ]
    graph = zvec.HnswIndexParam(getattr(zvec.MetricType, data.metric.upper()), m=16, ef_construction=200)
    vectors = zvec.VectorSchema("vector", DataType.VECTOR_FP32, data.dim, graph)
    schema = zvec.CollectionSchema("rows", [*fields, FieldSchema("text", DataType.STRING)], vectors)
    collection = zvec.create_and_open(str(folder), schema)
    for rows, records in batches(columns, 1000):
        pairs = zip(rows, records, strict=True)
        collection.insert([zvec.Doc(str(row), vectors={"vector": data.base[row]}, fields=own) for row, own in pairs])
    collection.optimize()

    def search(query: Vectors, condition: Condition) -> tuple[Any, list[str]]:
        request = zvec.Query("vector", vector=query, param=zvec.HnswQueryParam(ef=100))
        found = collection.query(
            request, topk=K, filter=as_sql(condition, "{} CONTAIN_ANY ({!r})"), output_fields=["text"]
        )
        return [int(doc.id) for doc in found], [doc.fields["text"] for doc in found]

    return search


PEERS = {"chroma": chroma, "lancedb": lance, "zvec": zvec}

Add = Callable[[Vectors], object]


def chroma_writer(data: Data, folder: Path) -> Add:
    import chromadb

    client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection(
        "rows", configuration={"hnsw": {"space": data.metric}}, embedding_function=None
    )
    keys = map(str, itertools.count())
    return lambda vector: collection.add([next(keys)], [vector])


def lance_writer(data: Data, folder: Path) -> Add:
    import lancedb

    schema = pa.schema({"vector": pa.list_(pa.float32(), data.dim)})
    table = lancedb.connect(folder).create_table("rows", schema=schema)
    return lambda vector: table.add(pa.table([pa.FixedSizeListArray.from_arrays(vector, data.dim)], schema=schema))


def zvec_writer(data: Data, folder: Path, flush: bool) -> Add:
    import zvec

    graph = zvec.HnswIndexParam(getattr(zvec.MetricType, data.metric.upper()), m=16, ef_construction=200)
    vectors = zvec.VectorSchema("vector", zvec.DataType.VECTOR_FP32, data.dim, graph)
    collection = zvec.create_and_open(str(folder), zvec.CollectionSchema("rows", vectors=vectors))
    keys = map(str, itertools.count())
    return lambda vector: (
        collection.insert(zvec.Doc(next(keys), vectors={"vector": vector})),
        flush and collection.flush(),
    )


# Each starts empty, which can only favour it.
WRITERS = {
    "Chroma": chroma_writer,
    "LanceDB": lance_writer,
    "zvec": partial(zvec_writer, flush=False),
    "zvec, flushed": partial(zvec_writer, flush=True),
}
