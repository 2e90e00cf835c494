"""Keys as other libraries give them, and indexes in file objects."""

import gzip
import io
import pickle
import uuid

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import nearhop

HASHES = np.random.default_rng(0).integers(-(2**63), 2**63, 3000)


def test_negative_keys_come_back_as_int64(vectors, tmp_path):
    with nearhop.Index.open(tmp_path / "a.nearhop", 16, "l2") as opened:
        opened.add(vectors[:-2], HASHES[:-2], attributes={"half": np.arange(2998) % 2})
        with opened.transaction():
            opened.add(vectors[-2:], HASHES[-2:].tolist())
        opened.update(HASHES.min(), {"half": 7})
    index = nearhop.Index.load(tmp_path / "a.nearhop")
    shards = nearhop.ShardedIndex.build(tmp_path / "shards", vectors, HASHES, metric="l2", shards=3)
    assert index.keys({"half": 7}).tolist() == [HASHES.min()]
    for searched in [index, pickle.loads(pickle.dumps(index)), shards, nearhop.ShardedIndex.load(tmp_path / "shards")]:
        assert np.array_equal(searched.keys(), np.sort(HASHES))
        assert np.array_equal(searched.search(vectors, 1, exact=True)[0][:, 0], HASHES)
        assert np.array_equal(searched.get(HASHES), vectors)
        only = pickle.loads(pickle.dumps(nearhop.Filter([HASHES.max(), -1, 2**64 - 1])))
        assert searched.search(vectors[0], allow=only)[0].dtype == np.int64
        assert int(HASHES.min()) % 2**64 not in searched
        with pytest.raises(KeyError, match="-1"):
            searched.get(-1)


@pytest.mark.parametrize(("first", "second"), [(-1, 2**63), (2**64 - 1, -1)])
def test_no_index_has_both_negative_and_the_largest_keys(first, second, tmp_path):
    index, other = nearhop.Index(1, "l2"), nearhop.Index(1, "l2")
    index.add([1], first)
    other.add([2], second)
    changes = [
        lambda: index.add([[2], [3]], [5, second]),
        lambda: index.merge(other),
        lambda: nearhop.ShardedIndex.build(tmp_path / "shards", [[1], [2]], [first, second], metric="l2", shards=2),
    ]
    for change in changes:
        with pytest.raises(ValueError, match="both negative keys and"):
            change()
    assert list(index) == [first] and index.remove(second) == 0


def test_automatic_keys_stay_within_int64():
    index = nearhop.Index(1, "l2")
    index.add([1], -5)
    assert index.add([2]).tolist() == [0]
    index.add([3], 2**63 - 1)
    with pytest.raises(ValueError, match="no integer is left"):
        index.add([4])


UUIDS = [uuid.UUID(int=number) for number in (7, 8)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (UUIDS, list(map(str, UUIDS))),
        (pa.array([key.bytes for key in UUIDS], pa.uuid()), list(map(str, UUIDS))),
        (pa.chunked_array([[-1], [2]]), [-1, 2]),
        (pa.chunked_array([["a"], ["b"]]).dictionary_encode(), ["a", "b"]),
        (list(pa.array(["a", "b"])), ["a", "b"]),
        (pl.Series(["a", "b"]), ["a", "b"]),
    ],
)
def test_keys_from_other_libraries(given, expected):
    index = nearhop.Index(1, "l2")
    assert index.add([[1], [2]], given).tolist() == expected
    assert given[1] in index and index.get(given).tolist() == [[1], [2]]


def test_a_null_among_arrow_keys_is_named():
    with pytest.raises(TypeError, match="row 1"):
        nearhop.Index(1, "l2").add([[1], [2]], pa.chunked_array([[1, None]]))


class Trickle(io.RawIOBase):
    """Takes a part of each write, until it is full."""

    def __init__(self, room):
        self.room, self.taken = room, b""

    def write(self, data):
        if len(self.taken) > self.room:
            raise ConnectionResetError("full")
        self.taken += data[:50_000]
        return len(data[:50_000])


def test_file_objects(index, tmp_path):
    index.save(tmp_path / "a.nearhop")
    index.save(raw := Trickle(2**30))
    assert raw.taken == (tmp_path / "a.nearhop").read_bytes()
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        index.save(file)
    with gzip.open(tmp_path / "a.gz") as file:
        assert np.array_equal(nearhop.Index.load(file).get(index.keys()), index.get(index.keys()))
    with pytest.raises(ConnectionResetError):
        index.save(Trickle(10))
    with pytest.raises(nearhop.CorruptIndexError):
        nearhop.Index.load(io.BytesIO(raw.taken[:-1]))
    with pytest.raises(TypeError, match="open as text"):
        index.save(io.StringIO())
    with pytest.raises(ValueError, match="mmap"):
        nearhop.Index.load(io.BytesIO(raw.taken), mmap=True)
