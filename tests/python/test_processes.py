"""Progress, Ctrl-C, threads and fork."""

import functools
import multiprocessing
import operator
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearhop

posix = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX signals and fork")


@pytest.fixture(scope="module")
def many():
    """Far more rows than can be added or searched before an interrupt arrives."""
    return np.random.default_rng(4).standard_normal((400_000, 16), np.float32)


@pytest.fixture
def soon():
    """Runs a function as a signal handler, which only happens inside a native call if the call checks for signals."""

    def arm(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    yield arm
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


def test_progress_counts_up_to_the_total(vectors, capsys):
    calls = []
    nearhop.Index(16).add(vectors, progress=lambda done, total: calls.append((done, total)))
    assert calls == sorted(set(calls)) and calls[-1] == (3000, 3000)
    nearhop.Index(16).add(vectors, progress=False)
    assert capsys.readouterr().err == ""
    nearhop.Index(16).add(vectors, progress=True)
    assert capsys.readouterr().err.endswith("3,000 of 3,000 vectors\n")
    with pytest.raises(TypeError, match="progress"):
        nearhop.Index(16).add(vectors, progress="bar")


def test_an_error_in_progress_stops_the_add(many):
    index = nearhop.Index(16)
    with pytest.raises(ZeroDivisionError):
        index.add(many, progress=lambda done, total: 1 / 0)
    assert len(index) < len(many)


def test_progress_may_search_but_not_write(many):
    index = nearhop.Index(16)

    def progress(done, total):
        assert len(index.search(many[0], 1)[0]) == min(len(index), 1)
        index.remove(0)

    with pytest.raises(ValueError, match="its own callback"):
        index.add(many, progress=progress)
    index.remove(0)


@posix
def test_ctrl_c_leaves_a_valid_index(many, soon):
    index = nearhop.Index(16)
    soon(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as interrupt:
        index.add(many)
    held = index.keys()
    assert len(held) < len(many)
    assert f"{len(held)} of {len(many)} rows" in interrupt.value.__notes__[0]
    assert_array_equal(index.get(held), many[held])
    index.check()
    index.add(many[:10], range(10**6, 10**6 + 10))
    assert len(index) == len(held) + 10


@posix
@pytest.mark.parametrize("call", ["search", "scan", "knn_graph", "merge"])
def test_ctrl_c_stops_other_long_calls(call, index, many, soon):
    slow = nearhop.Index(16, "l2", ef_construction=4000)
    work = {
        "search": functools.partial(index.search, many, 1, ef=2000),
        "scan": functools.partial(index.search, many, 1, exact=True),
        "knn_graph": functools.partial(index.knn_graph, 1, ef=3000, threads=1),
        "merge": functools.partial(slow.merge, index),
    }[call]
    results = []
    soon(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        # No Python runs between the call and the list, so a call that ignored the signal would leave its result.
        results.extend(map(operator.call, [work]))
    assert not results


@posix
def test_a_signal_handler_may_read_but_not_write_while_an_add_waits(index, many, soon):
    adding = threading.Thread(target=index.add, args=(many[0],))

    def handler(*_):
        adding.start()
        adding.join(0.1)
        assert len(index.keys()) == len(index) == index.stats()["vectors"]
        assert index.search(many[0], 1, allow=[5], exact=True)[0] == 5
        index.remove(0)

    soon(handler)
    with pytest.raises(ValueError, match="its own callback"):
        index.search(many, 1, exact=True)
    adding.join()
    assert len(index) == 3001


def test_other_threads_search_during_an_add(index, many, vectors):
    adding = threading.Thread(target=index.add, args=(many[:20_000],))
    adding.start()
    sizes = set()
    while adding.is_alive():
        sizes.add(len(index))
        assert index.search(vectors[5], 1, ef=100)[0] == 5
    assert any(len(vectors) < size < len(vectors) + 20_000 for size in sizes)


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_searches_and_adds(index, vectors):
    expected = index.search(vectors, threads=2)

    def child():
        assert_array_equal(index.search(vectors, threads=2), expected)
        assert_array_equal(index.search(vectors), expected)
        index.add(vectors + 1)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(600)
    assert process.exitcode == 0


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_other_threads_search_and_write_can_do_both(index, vectors):
    done = threading.Event()
    kept = index.filter(range(0, 3000, 2))

    def write():
        index.add(vectors[:500] + 1, range(5000, 5500))
        index.remove(range(5000, 5500))

    def repeat(call):
        while not done.is_set():
            call()

    def child():
        index.check()
        index.add(vectors[0] + 2, 9000)
        assert index.search(vectors[0] + 2, 1, deny=kept, ef=200)[0] == 9000

    calls = [write, lambda: index.search(vectors[:200], exact=True), lambda: index.search(vectors[0], allow=kept)]
    threads = [threading.Thread(target=repeat, args=(call,)) for call in calls]
    for thread in threads:
        thread.start()
    try:
        for _ in range(30):
            process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
            process.start()
            process.join(120)
            assert process.exitcode == 0
    finally:
        done.set()
        for thread in threads:
            thread.join()
