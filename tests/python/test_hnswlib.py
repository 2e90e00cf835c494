"""`nearhop.hnswlib`, beside the real hnswlib wherever both should behave alike."""

import copy
import pickle

import hnswlib as real
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import nearhop
import nearhop.hnswlib as ours

both = pytest.mark.parametrize("library", [real, ours], ids=["hnswlib", "nearhop"])


def filled(library, rows, space="l2", spare=0, **settings):
    index = library.Index(space=space, dim=rows.shape[1])
    index.init_index(len(rows) + spare, **settings)
    index.add_items(rows)
    index.set_ef(200)
    return index


def test_every_public_name_is_there():
    for name in "Index", "BFIndex":
        public = {attribute for attribute in dir(getattr(real, name)) if not attribute.startswith("_")}
        assert public <= set(dir(getattr(ours, name)("l2", 4)))


@pytest.mark.parametrize("space", ["l2", "ip", "cosine"])
def test_answers_match(space, vectors, queries):
    theirs, mine = (filled(library, vectors[:1000], space) for library in (real, ours))
    for data in queries, queries[0], queries[0].tolist():
        (labels, distances), expected = mine.knn_query(data, k=3), theirs.knn_query(data, k=3)
        assert_array_equal(labels, expected[0], strict=True)
        assert_allclose(distances, expected[1], atol=1e-4, strict=True)
    assert_allclose(mine.get_items([[3], [1]]), theirs.get_items([[3], [1]]), atol=1e-6, strict=True)
    assert repr(mine) == repr(theirs)
    for name in "space", "dim", "M", "ef_construction", "max_elements", "element_count", "ef":
        assert repr(getattr(mine, name)) == repr(getattr(theirs, name))


@both
def test_labels_and_capacity(library, vectors):
    index = library.Index("l2", 16)
    assert (index.M, index.max_elements, index.element_count, index.ef) == (0, 0, 0, 10)
    index.init_index(4)
    index.add_items(vectors[:2], [10**18, 7])
    index.add_items(vectors[2])
    index.add_items(vectors[3], 7)
    assert sorted(index.get_ids_list()) == [2, 7, 10**18]
    assert index.get_items([7], return_type="list") == [vectors[3].tolist()]
    index.add_items(vectors[4])
    for refused in (
        lambda: index.add_items(vectors[5]),
        lambda: index.add_items(vectors[:2], [7]),
        lambda: index.add_items(vectors[0, :8], 7),
        lambda: index.add_items(vectors[0], 7, replace_deleted=True),
        lambda: index.knn_query(vectors[0], k=5),
        lambda: index.get_items([99]),
        lambda: index.resize_index(3),
        lambda: index.init_index(9),
        lambda: library.Index("dot", 16),
    ):
        with pytest.raises(RuntimeError):
            refused()
    with pytest.raises(ValueError):
        index.get_items(7)
    index.resize_index(5)
    index.add_items(vectors[5])
    assert index.get_current_count() == index.get_max_elements() == 5


@both
@pytest.mark.parametrize("way", ["same", "file", "pickle", "copy", "constructor"])
def test_deletion_can_be_undone(library, way, vectors, tmp_path):
    index = filled(library, vectors[:500], spare=20)
    index.mark_deleted(np.uint64(3))
    if way == "file":
        index.save_index(str(tmp_path / "a.bin"))
        assert index.index_file_size() == (tmp_path / "a.bin").stat().st_size
        index = library.Index("l2", 16)
        index.load_index(str(tmp_path / "a.bin"))
    elif way != "same":
        index = {"pickle": lambda i: pickle.loads(pickle.dumps(i)), "copy": copy.copy, "constructor": library.Index}[
            way
        ](index)
    assert (index.element_count, index.max_elements, index.ef) == (500, 520, 10 if way == "file" else 200)
    assert 3 in index.get_ids_list() and 3 not in index.knn_query(vectors[3], k=5)[0]
    for refused, label in (
        (index.mark_deleted, 3),
        (index.mark_deleted, 999),
        (index.unmark_deleted, 4),
        (index.get_items, [3]),
    ):
        with pytest.raises(RuntimeError):
            refused(label)
    index.unmark_deleted(3)
    assert index.knn_query(vectors[3])[0] == 3


@both
def test_replacing_deleted_items(library, vectors):
    index = filled(library, vectors[:200], allow_replace_deleted=True)
    index.mark_deleted(0)
    index.mark_deleted(1)
    with pytest.raises(RuntimeError):
        index.add_items(vectors[0], 0)
    index.add_items(vectors[200:202], [200, 201], replace_deleted=True)
    assert sorted(index.get_ids_list()) == list(range(2, 202))
    with pytest.raises(RuntimeError):
        index.add_items(vectors[202], 202, replace_deleted=True)


@both
def test_adding_a_deleted_label_revives_it(library, vectors):
    index = filled(library, vectors[:200])
    index.mark_deleted(0)
    index.add_items(vectors[300], 0)
    assert index.element_count == 200 and index.knn_query(vectors[300])[0] == 0


@pytest.mark.parametrize("every", [2, 50])
def test_callable_filter(every, vectors, queries):
    index = filled(ours, vectors)
    index.set_ef(50)
    truth = every * reference.nearest("l2", queries, vectors[::every], 5)
    asked = []

    def accepts(label):
        asked.append(label)
        return label % every == 0

    one_by_one = np.vstack([index.knn_query(query, 5, filter=accepts)[0] for query in queries])
    assert reference.recall(one_by_one, truth) > 0.95
    assert every > 2 or len(asked) < len(queries) * len(vectors) / 4
    assert reference.recall(index.knn_query(queries, 5, filter=accepts)[0], truth) > 0.95
    with pytest.raises(RuntimeError, match="contiguous 2D array"):
        index.knn_query(queries, 5, filter=lambda label: label < 4)


@pytest.mark.parametrize("way", ["file", "pickle"])
def test_loads_what_hnswlib_saved(way, vectors, tmp_path):
    theirs = filled(real, vectors[:500], spare=20, M=12, ef_construction=80)
    theirs.mark_deleted(3)
    if way == "file":
        theirs.save_index(str(tmp_path / "a.bin"))
        mine = ours.Index("l2", 16)
        mine.load_index(tmp_path / "a.bin")
    else:
        mine = ours.Index(params=theirs.__getstate__()[0])
    assert (mine.element_count, mine.max_elements, mine.M, mine.ef_construction) == (500, 520, 12, 80)
    mine.unmark_deleted(3)
    assert_array_equal(mine.get_items(range(500)), vectors[:500])


@both
def test_an_empty_index_is_saved(library, tmp_path):
    empty = library.Index("l2", 16)
    empty.init_index(9)
    empty.save_index(str(tmp_path / "a.bin"))
    index = ours.Index("l2", 16)
    index.load_index(tmp_path / "a.bin")
    assert (index.element_count, index.max_elements) == (0, 9)


def test_saved_files_open_elsewhere(vectors, tmp_path):
    mine = filled(ours, vectors[:500], "cosine")
    mine.save_index(tmp_path / "a.bin", format="hnswlib")
    theirs = real.Index("cosine", 16)
    theirs.load_index(str(tmp_path / "a.bin"))
    theirs.set_ef(200)
    assert_allclose(theirs.knn_query(vectors[:20], k=3), mine.knn_query(vectors[:20], k=3), atol=1e-5)
    mine.save_index(tmp_path / "a.nearhop")
    assert len(nearhop.Index.load(tmp_path / "a.nearhop")) == 500
    other_space = ours.Index("l2", 16)
    other_space.load_index(tmp_path / "a.nearhop")
    assert other_space.knn_query(vectors[7] + 0.01)[1] == pytest.approx(16e-4, rel=1e-3)


def test_hnswlibs_defects_are_errors(vectors, tmp_path):
    index = filled(ours, vectors[:200], "cosine", spare=5, allow_replace_deleted=True)
    index.mark_deleted(0)
    index.save_index(tmp_path / "a.bin")
    (tmp_path / "cut.bin").write_bytes((tmp_path / "a.bin").read_bytes()[:-50])
    for refused in (
        lambda: index.knn_query(vectors[0, :8]),
        lambda: index.add_items([vectors[300], np.full(16, np.nan)], replace_deleted=True),
        lambda: index.add_items(np.zeros(16)),
        lambda: index.add_items(vectors[200:210]),
        lambda: index.save_index(tmp_path / "absent" / "a.bin"),
        lambda: index.load_index(tmp_path / "absent"),
        lambda: index.load_index(tmp_path / "cut.bin"),
        lambda: ours.Index("l2", 8).load_index(tmp_path / "a.bin"),
        lambda: ours.Index("l2", 16).knn_query(vectors[0]),
    ):
        with pytest.raises(RuntimeError):
            refused()
    index.add_items(vectors[300], 1, replace_deleted=True)
    assert sorted(index.get_ids_list()) == list(range(200))


@pytest.mark.parametrize(("writer", "reader"), [(real, ours), (ours, real), (ours, ours)])
def test_brute_force(writer, reader, vectors, queries, tmp_path):
    index = writer.BFIndex("l2", 16)
    index.init_index(500)
    index.add_items(vectors[:500])
    with pytest.raises(RuntimeError):
        index.add_items(vectors[500])
    index.delete_vector(499)
    index.save_index(str(tmp_path / "a.bin"))
    index = reader.BFIndex("l2", 16)
    index.load_index(str(tmp_path / "a.bin"))
    assert (index.get_current_count(), index.get_max_elements()) == (499, 500)
    assert_array_equal(index.knn_query(queries, k=5)[0], reference.nearest("l2", queries, vectors[:499], 5))
    with pytest.raises(RuntimeError, match="8 dimensions"):
        ours.BFIndex("l2", 8).load_index(tmp_path / "a.bin")
