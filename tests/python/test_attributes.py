"""Attributes come back as they were given, from wherever they came."""

import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearhop

VECTORS = np.eye(3, dtype=np.float32)
COLUMNS = {
    "tenant": ["acme", None, "é"],
    "count": [2**53 + 1, None, -3],
    "price": [1.5, 2.0, None],
    "flag": [True, None, False],
    "day": [date(2026, 1, 31), None, date(1969, 1, 1)],
    "at": [datetime(2026, 1, 31, 8, 30, 0, 5), datetime(1969, 1, 1), None],
    "zoned": [None, datetime(2026, 7, 1, tzinfo=UTC), datetime(2026, 1, 1, tzinfo=UTC)],
    "opens": [time(9, 30), None, None],
    "tags": [["a", "b"], [], None],
    "readers": [[1, 2], None, [3]],
}
ROWS = [{name: cells[row] for name, cells in COLUMNS.items() if cells[row] is not None} for row in range(3)]
TABLE = pa.table(COLUMNS)


def typed(rows):
    return [{name: (type(value), value) for name, value in row.items()} for row in rows]


@pytest.mark.parametrize(
    "given",
    [
        COLUMNS,
        ROWS,
        TABLE,
        TABLE.to_batches()[0],
        TABLE.set_column(5, "at", TABLE["at"].cast(pa.timestamp("ns"))),
        dict(zip(TABLE.column_names, TABLE.columns, strict=True)),
        pl.from_arrow(TABLE),
        TABLE.to_pandas(types_mapper=pd.ArrowDtype),
        TABLE.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).set_axis([7, 5, 6]),
        TABLE.to_pandas(integer_object_nulls=True).astype({"tenant": "category"}),
    ],
    ids=lambda given: type(given).__name__,
)
def test_every_kind_of_table_gives_the_same(given):
    index = nearhop.Index(3)
    assert typed(index.attributes(index.add(VECTORS, attributes=given))) == typed(ROWS)


def test_other_values():
    index = nearhop.Index(3)
    summer = datetime(2026, 7, 1, 12, tzinfo=ZoneInfo("Europe/Paris"))
    nested = {"a": [1.5, None, {"b": True}]}
    given = {"n": np.float32(0.5), "d": np.datetime64("2026-01-02"), "p": Decimal("9.99"), "u": uuid.UUID(int=1)}
    index.add(VECTORS[0], "k", attributes={**given, "z": summer, "j": nested, "t": ("a",), "gone": float("nan")})
    row = index.attributes("k")
    assert row == {
        "n": 0.5,
        "d": date(2026, 1, 2),
        "p": 9.99,
        "u": str(given["u"]),
        "z": summer,
        "j": nested,
        "t": ["a"],
    }
    assert row["z"].hour == 12
    assert index.stats()["attributes"]["t"] == ["lists of strings"]
    assert index.attributes(["k"], ["t", "n"]) == [{"t": ["a"], "n": 0.5}]


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ({"a": b"bytes"}, TypeError),
        ({"a": object()}, TypeError),
        ({"a": np.timedelta64(1, "ns")}, TypeError),
        ({1: "a"}, TypeError),
        ("text", TypeError),
        ({"a": 2**64}, ValueError),
        ({"a": "\ud800"}, ValueError),
        ({"a": circular()}, ValueError),
        ({"a": "x" * (17 << 20)}, ValueError),
        ({"$a": 1}, ValueError),
        ({"": 1}, ValueError),
    ],
    ids=lambda _: "",
)
def test_a_bad_value_names_its_row_and_changes_nothing(bad, error):
    index = nearhop.Index(3)
    keys = index.add(VECTORS, attributes=ROWS)
    before = index._to_bytes()
    for call in (lambda rows: index.add(VECTORS, attributes=rows), lambda rows: index.update(keys, rows)):
        with pytest.raises(error, match="row 2"):
            call([{"new": 1}, None, bad])
    assert index._to_bytes() == before


def test_a_call_of_the_wrong_shape_changes_nothing():
    index = nearhop.Index(3)
    index.add(VECTORS, attributes=ROWS)
    before = index._to_bytes()
    with pytest.raises(ValueError, match="'a' has 2 values"):
        index.add(VECTORS, attributes={"a": [1, 2]})
    with pytest.raises(ValueError, match="2 rows of attributes"):
        index.add(VECTORS, attributes=ROWS[:2])
    with pytest.raises(KeyError):
        index.update([0, 9], {"new": 1})
    with pytest.raises(ValueError, match="65536 attribute names"):
        index.update(0, {f"a{number}": 1 for number in range(65_530)})
    assert index._to_bytes() == before


def test_old_values_leave_the_file_and_memory(tmp_path):
    index = nearhop.Index(3)
    index.add(VECTORS, attributes={"text": ["first-secret", "second-secret " * 20, "third-secret"]})
    index.remove(0)
    index.add(VECTORS[2], 2)
    for number in range(2000):
        index.update(1, {"text": f"{number} " * 500})
    assert b"secret" not in index._to_bytes()
    assert index.stats()["memory"]["attributes"] < 200_000


def test_long_text_stays_on_disk_and_is_verified(tmp_path):
    index = nearhop.Index(8)
    texts = [f"<{row}> " + "word " * 400 for row in range(2000)]
    index.add(np.random.default_rng(0).standard_normal((2000, 8)), attributes={"text": texts, "n": range(2000)})
    path = tmp_path / "index"
    index.save(path)
    mapped = nearhop.Index.load(path, mmap=True)
    mapped.update(5, {"n": -1})
    mapped.remove(where={"n": {"$gte": 500}})
    assert mapped.attributes([5, 499]) == [{"text": texts[5], "n": -1}, {"text": texts[499], "n": 499}]
    assert mapped.stats()["memory"]["attributes"] < index.stats()["memory"]["attributes"] / 20

    (tmp_path / "damaged").write_bytes(path.read_bytes().replace(b"<77>", b"<78>"))
    damaged = nearhop.Index.load(tmp_path / "damaged", mmap=True)
    assert damaged.count({"n": 77}) == 1
    for call in (lambda: damaged.attributes(77), damaged.check, lambda: damaged.save(tmp_path / "copy")):
        with pytest.raises(nearhop.CorruptIndexError):
            call()


@pytest.mark.parametrize("kind", ["float32", "float16"])
def test_a_narrow_float_equals_the_number_that_it_was_written_as(kind):
    prices = np.array([0.1, 19.5, np.nan], kind)
    columns = [prices, pd.Series(prices), pa.array(prices), pa.chunked_array([prices]), list(prices)]
    if kind == "float32":
        columns += [pl.Series([0.1, 19.5, None], dtype=pl.Float32), pa.array([0.1, 19.5, None], pa.float32())]
        columns += [pd.Series([0.1, 19.5, None], dtype=dtype) for dtype in ("Float32", "float32[pyarrow]")]
    for column in columns:
        index = nearhop.Index(1, "l2")
        index.add([[0], [1], [2]], attributes={"price": column})
        assert index.attributes([0, 1, 2]) == [{"price": 0.1}, {"price": 19.5}, {}]
        assert index.count({"price": 0.1}) == index.count({"price": {"$lte": prices[0]}}) == 1
