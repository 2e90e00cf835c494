"""`Index.open` and transactions, as Python shows them."""

import asyncio
import contextlib
import errno
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearhop

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals, limits and fork")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "docs.nearhop"


@pytest.fixture(params=["opened", "in memory"])
def either(request, path, vectors):
    index = nearhop.Index.open(path, 16) if request.param == "opened" else nearhop.Index(16)
    index.add(vectors[:10])
    return index


def in_child(job):
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_settings_that_are_given_must_be_the_indexs_own(path):
    with pytest.raises(FileNotFoundError):
        nearhop.Index.open(path)
    with pytest.raises(FileNotFoundError):
        nearhop.Index.open(path, 16, readonly=True)
    with pytest.raises(ValueError, match="dim must be"):
        nearhop.Index.open(path, 0)
    assert not any(path.parent.iterdir())
    nearhop.Index.open(path, 16, "l2", storage="f16").close()
    assert nearhop.Index.open(path, 16).metric == "l2"
    for other in [{"dim": 8}, {"metric": "ip"}, {"storage": "f32"}, {"recall": 0.9}, {"m": 8}, {"seed": 1}]:
        with pytest.raises(ValueError, match=f"made with {next(iter(other))}"):
            nearhop.Index.open(path, **other)


def test_every_kind_of_change_is_kept(path, vectors, queries):
    with nearhop.Index.open(path, 16) as index:
        reader = nearhop.Index.open(path, readonly=True)
        index.add(vectors, attributes={"rank": range(3000)})
        index.update(5, {"rank": None, "note": "five"})
        index.remove(where={"rank": {"$gte": 2000}})
        index.tune(queries)
        index.metadata["model"] = "small"
        other = nearhop.Index(16)
        other.add(queries[0], 9000)
        index.merge(other)
    for each in (reader, nearhop.Index.open(path), nearhop.Index.load(path, mmap=True)):
        assert (len(each), each.attributes(5), each.metadata) == (2001, {"note": "five"}, {"model": "small"})
        assert each.stats()["tuned"] and 9000 in each


def test_a_closed_index_says_so(path, vectors):
    with nearhop.Index.open(path, 16) as index:
        index.add(vectors[0])
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(index)
    index.close()
    calls = [
        len,
        list,
        nearhop.Index.count,
        nearhop.Index.stats,
        lambda index: 0 in index,
        lambda index: index.metadata,
    ]
    for call in [*calls, lambda index: index.add(vectors[0]), lambda index: index.search(vectors[0])]:
        with pytest.raises(ValueError, match="closed"):
            call(index)
    assert "closed" in repr(index)


def test_an_exception_rolls_a_transaction_back(either, vectors):
    with pytest.raises(ZeroDivisionError), either.transaction():
        either.remove(range(5))
        either.metadata["half"] = "done"
        assert len(either) == either.count() == 5 and 0 not in either
        raise ZeroDivisionError
    assert (len(either), either.metadata) == (10, {})
    with either.transaction():
        with contextlib.suppress(KeyError):
            either.metadata.pop("absent")
        with contextlib.suppress(ValueError):
            either.add([np.nan] * 16)
        either.add(vectors[10])
    assert len(either) == 11


def test_a_transaction_follows_its_task_and_no_other(either, vectors):
    async def other_task(has_begun):
        await has_begun.wait()
        assert len(either) == 10
        with pytest.raises(ValueError, match="another task's transaction"):
            either.add(vectors[20])

    async def main():
        has_begun = asyncio.Event()
        other = asyncio.create_task(other_task(has_begun))
        with either.transaction():
            await asyncio.gather(*(asyncio.to_thread(either.add, row) for row in vectors[10:14]))
            has_begun.set()
            await other
            assert len(either) == 14

    asyncio.run(main())
    assert len(either) == 14


def test_another_thread_waits_for_a_transaction(either, vectors):
    other = threading.Thread(target=either.add, args=(vectors[11],))
    with either.transaction():
        other.start()
        other.join(0.05)
        assert other.is_alive() and either.add(vectors[10]) == 10
    other.join()
    assert_array_equal(either.get([10, 11]), vectors[10:12])


@posix
def test_a_child_forked_in_a_transaction_is_no_part_of_it(path, vectors):
    index = nearhop.Index.open(path, 16)
    with index.transaction():
        index.add(vectors[0])
        child = multiprocessing.get_context("fork").Process(target=index.add, args=(vectors[1],))
        child.start()
        child.join(0.1)
        assert child.is_alive()
    child.join(60)
    assert_array_equal(index.get([0, 1]), vectors[:2])


@posix
def test_a_signal_ends_the_wait_for_another_writer(path, vectors):
    index, other = nearhop.Index.open(path, 16), nearhop.Index.open(path)

    def time_out(*_):
        raise TimeoutError("too long")

    def wait():
        signal.signal(signal.SIGALRM, time_out)
        for call in (lambda: other.add(vectors[0]), lambda: nearhop.Index(16).save(path)):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            with pytest.raises(TimeoutError, match=r"^too long$"):
                call()

    with index.transaction():
        in_child(wait)


@posix
@pytest.mark.parametrize("rows", [50, 3000], ids=["to the log", "as a checkpoint"])
def test_a_write_that_fails_changes_nothing(path, rows):
    import resource

    vectors = np.random.default_rng(0).standard_normal((3001, 1024), np.float32)
    index = nearhop.Index.open(path, 1024)
    index.add(vectors[-1])

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        with pytest.raises(OSError) as failure:
            index.add(vectors[:rows])
        assert failure.value.errno == errno.EFBIG and len(index) == 1
        index.add(vectors[0])

    in_child(fill)
    assert_array_equal(index.get(index.keys()), vectors[[-1, 0]])


@posix
def test_a_folder_that_cannot_be_written_can_be_read(vectors):
    def read():
        if os.geteuid() == 0:
            os.seteuid(65534)
        for options in ({}, {"readonly": True}, {"mmap": True}):
            with nearhop.Index.open(path, **options) as index:
                assert index.search(vectors[3], 1)[0] == 3
        with pytest.raises(PermissionError):
            nearhop.Index.open(path).add(vectors[0])

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "index"
        nearhop.Index.open(path, 16).add(vectors[:9])
        path.parent.chmod(0o555)
        in_child(read)


@posix
def test_a_lock_file_that_another_user_left_is_no_obstacle(vectors):
    def write():
        if os.geteuid() == 0:
            os.seteuid(65534)
        with nearhop.Index.open(Path(folder) / "index", 16) as index:
            index.add(vectors[0])

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        (Path(folder) / ".index.lock").touch(0o444)
        in_child(write)
        assert len(nearhop.Index.load(Path(folder) / "index")) == 1 and not (Path(folder) / ".index.lock").exists()


def test_the_commands_share_the_log(path, vectors):
    def run(*args):
        return subprocess.run(
            [sys.executable, "-m", "nearhop", *map(str, args)], check=True, capture_output=True
        ).stdout

    index = nearhop.Index.open(path, 16)
    index.add(vectors[:1000])
    index.checkpoint()
    inode = path.stat().st_ino
    np.save(more := path.with_name("more.npy"), vectors[1000:1002])
    run("add", path, more)
    run("remove", path, 0)
    index.remove(1000)
    assert (len(index), path.stat().st_ino) == (1000, inode)
    found = run("search", path, more, "-k", 1, "--format", "jsonl").splitlines()
    assert b"[1000]" not in found[0] and b"[1001]" in found[1]
    assert b"1,000 (1,000 distinct)" in run("inspect", path)
