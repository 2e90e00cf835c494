"""Vectors and keys in the forms that users have them."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import nearhop

# Small whole numbers, which every type below holds exactly.
ROWS = np.random.default_rng(0).integers(1, 100, (6, 4)).astype(np.float32)


def misaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), np.float32, offset=1).reshape(rows.shape)


def fixed_lists(rows):
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])


FORMS = {
    "float64": lambda rows: rows.astype(np.float64),
    "float16": lambda rows: rows.astype(np.float16),
    "long double": lambda rows: rows.astype(np.longdouble),
    "uint8": lambda rows: rows.astype(np.uint8),
    "big-endian": lambda rows: rows.astype(">f4"),
    "fortran": np.asfortranarray,
    "strided": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "reversed": lambda rows: rows[::-1].copy()[::-1],
    "read-only": lambda rows: np.frombuffer(rows.tobytes(), np.float32).reshape(rows.shape),
    "misaligned": misaligned,
    "masked": np.ma.array,
    "objects": lambda rows: rows.astype(object),
    "lists": np.ndarray.tolist,
    "list of arrays": list,
    "frame": pd.DataFrame,
    "nullable frame": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "column of arrays": lambda rows: pd.Series(list(rows), index=range(len(rows), 0, -1)),
    "frame of one list column": lambda rows: pd.DataFrame({"embedding": rows.tolist()}),
    "arrow-backed column": lambda rows: pd.Series(rows.tolist(), dtype=pd.ArrowDtype(pa.list_(pa.float32()))),
    "arrow lists": lambda rows: pa.array(rows.tolist()),
    "arrow large lists": lambda rows: pa.array(rows.tolist(), pa.large_list(pa.float32())),
    "arrow slice": lambda rows: fixed_lists(np.vstack([rows + 1, rows]))[len(rows) :],
    "arrow chunks": lambda rows: pa.chunked_array([fixed_lists(rows[:2]), fixed_lists(rows[2:])]),
}


def assert_same_as_float32(given):
    index = nearhop.Index(4, "l2")
    index.add(given)
    assert_array_equal(index.get(index.keys()), ROWS)
    assert_array_equal(index.search(given, 3), index.search(ROWS, 3))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_vectors_gives_the_same_index(form):
    assert_same_as_float32(FORMS[form](ROWS))


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(ROWS)
    tracked = tensor.clone().requires_grad_()
    for given in tensor, tensor.double(), tensor.bfloat16(), tensor.T.contiguous().T, tracked, list(tracked):
        assert_same_as_float32(given)
    assert nearhop.Index(4).add(tensor, torch.arange(6) + 10).tolist() == list(range(10, 16))


@pytest.mark.parametrize("form", [list, tuple, pd.Series, pa.array, lambda row: row.astype(object)])
def test_one_vector(form):
    index = nearhop.Index(4)
    index.add(ROWS)
    assert index.search(form(ROWS[2]), 1)[0].tolist() == [2]


def test_float32_is_not_copied(vectors, tmp_path):
    np.save(tmp_path / "vectors.npy", vectors)
    mapped = np.load(tmp_path / "vectors.npy", mmap_mode="r")

    def numpy_bytes(given):
        tracemalloc.start()
        nearhop.Index(16).add(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert numpy_bytes(vectors.astype(np.float64)) >= vectors.nbytes
    for given in vectors, mapped, fixed_lists(vectors):
        assert numpy_bytes(given) < vectors.nbytes / 2


@pytest.mark.parametrize(
    "given",
    [
        [[1, 2], [3]],
        [[1, 2], None],
        [[1, 2], [3, None]],
        [[1, 2], [3, 1e300]],
        np.ma.array([[1, 2], [3, 4]], np.float32, mask=[[0, 0], [0, 1]]),
        pd.Series([[1, 2], np.nan]),
        pd.DataFrame([[1, 2], [3, None]]).convert_dtypes(),
        pd.DataFrame([[1, 2], [3, "four"]]),
        pa.array([[1, 2], [3, 4, 5]]),
        pa.array([[1, 2], None], pa.list_(pa.float32(), 2)),
        pa.array([[1, 2], [3, None]], pa.list_(pa.float32(), 2)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_bad_row_is_named(given):
    with pytest.raises(ValueError, match="row 1"):
        nearhop.Index(2).add(given)


@pytest.mark.parametrize("given", [np.ones((2, 3)), np.ones((1, 4)), np.ones(4), np.ones((2, 1, 2)), 1.0])
def test_a_wrong_shape_is_refused(given):
    with pytest.raises(ValueError, match=r"dimensions|shape"):
        nearhop.Index(2).add(given)


@pytest.mark.parametrize("given", [None, "12", ["1", "2"], [1j, 2], iter([1, 2]), scipy.sparse.eye(2).tocsr()])
def test_a_wrong_type_is_refused(given):
    with pytest.raises(TypeError, match="real numbers"):
        nearhop.Index(2).add(given)


@pytest.mark.parametrize(
    "form", [list, iter, lambda keys: np.array(keys, np.uint64), lambda keys: np.array(keys, ">u8")]
)
def test_no_integer_is_reserved(form):
    keys = [0, 1 << 48, 2 << 48, 2**63, 2**63 + 1, 2**64 - 1]
    index = nearhop.Index(4, "l2")
    assert index.add(ROWS, form(keys)).tolist() == index.keys().tolist() == keys
    assert index.search(ROWS, 1)[0].ravel().tolist() == keys


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Index, pa.array])
@pytest.mark.parametrize("keys", [[9, 8, 7, 6, 5, 4], ["a", "", "7", "é", "日本", "a b"]])
def test_every_form_of_keys(form, keys):
    index = nearhop.Index(4, "l2")
    index.add(ROWS, form(keys))
    assert index.search(ROWS, 1)[0].ravel().tolist() == keys
    assert_array_equal(index.get(form(keys)), ROWS)
    assert index.remove(keys[0]) == 1
    assert (keys[0] in index, keys[1] in index) == (False, True)


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ([2**63, -1], ValueError),
        ([1, -(2**63) - 1], ValueError),
        ([1, 7.9], ValueError),
        (np.array([1, 7.9], np.float32), ValueError),
        ([1, np.float32(7.9)], ValueError),
        ([1, 2**64], ValueError),
        (["a", "\ud800"], ValueError),
        ([1, 2, 3], ValueError),
        ([1, None], TypeError),
        ([1, "a"], TypeError),
        (np.array([False, True]), TypeError),
        (b"ab", TypeError),
    ],
)
def test_bad_keys_are_refused(keys, error):
    index = nearhop.Index(4)
    with pytest.raises(error):
        index.add(ROWS[:2], keys)
    assert len(index) == 0


def test_the_first_add_decides_the_kind_of_key():
    index = nearhop.Index(4)
    index.add(ROWS[0], "word")
    assert index.keys().tolist() == ["word"]
    with pytest.raises(TypeError):
        index.add(ROWS[1], 1)
    assert not any(key in index for key in (1, -1, 1.5, None, "w"))
