"""Real processes on one index: killed at random moments, and several at once.

NEARHOP_KILLS and NEARHOP_SECONDS make the runs longer.
"""

import multiprocessing
import os
import time

import numpy as np
import pytest

import nearhop

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

DIM = 256
KILLS = int(os.environ.get("NEARHOP_KILLS", 25))
SECONDS = float(os.environ.get("NEARHOP_SECONDS", 2))


def contents(index):
    keys = index.keys()
    rows = zip(keys.tolist(), index.get(keys), index.attributes(keys), strict=True)
    return {key: (vector.tobytes(), attributes) for key, vector, attributes in rows}


class Model(dict):
    """What `contents` should give."""

    def add(self, vectors, keys, *, attributes):
        self.update(zip(keys, zip(map(np.ndarray.tobytes, vectors), attributes, strict=True), strict=True))

    def remove(self, keys):
        for key in keys:
            self.pop(key, None)


def calls(number, first_key=0):
    """The calls of the step with this number. Several are a transaction, and none is a checkpoint."""
    random = np.random.default_rng([number, first_key])

    def call():
        count = random.choice([1, 10, 300, 9000], p=[0.5, 0.3, 0.19, 0.01])
        keys = (first_key + random.integers(12_000, size=count)).tolist()
        if random.random() < 0.3:
            return lambda index: index.remove(keys)
        vectors = random.standard_normal((count, DIM), np.float32)
        attributes = [{"step": number, "text": "x" * (key % 200)} for key in keys]
        return lambda index: index.add(vectors, keys, attributes=attributes)

    return [call() for _ in range(random.choice([0, 1, 3], p=[0.05, 0.65, 0.3]))]


def take_step(index, step):
    match step:
        case []:
            index.checkpoint()
        case [call]:
            call(index)
        case _:
            with index.transaction():
                for call in step:
                    call(index)


def after(model, step):
    model = Model(model)
    for call in step:
        call(model)
    return model


def test_a_kill_loses_nothing_acknowledged_and_tears_nothing(tmp_path):
    fork = multiprocessing.get_context("fork")
    path = tmp_path / "index"
    follower = nearhop.Index.open(path, DIM, "l2", mmap=True)
    done = fork.RawValue("q", 0)

    def work(is_open, options):
        index = nearhop.Index.open(path, **options)
        is_open.set()
        while True:
            take_step(index, calls(done.value))
            done.value += 1

    model, random = Model(), np.random.default_rng(0)
    for kill in range(KILLS):
        first, is_open = done.value, fork.Event()
        writer = fork.Process(target=work, args=(is_open, {"mmap": kill % 2 == 0, "sync": kill % 3 > 0}))
        writer.start()
        assert is_open.wait(60)
        steps = random.integers(5)
        while done.value < first + steps and writer.is_alive():
            time.sleep(0.001)
        time.sleep(random.exponential(0.02))
        writer.kill()
        writer.join()
        assert writer.exitcode < 0

        for number in range(first, done.value):
            model = after(model, calls(number))
        with nearhop.Index.open(path) as index:
            index.check()
            found = contents(index)
        if found != model:
            model = after(model, calls(done.value))
        done.value += 1
        assert found == model and contents(follower) == model
    follower.checkpoint()
    assert [file.name for file in tmp_path.iterdir() if file.stat().st_size] == ["index"]


def test_two_writers_and_two_readers_end_with_the_model(tmp_path):
    fork = multiprocessing.get_context("fork")
    # All four inherit this handle, as the workers of a server that preloads its application do.
    index = nearhop.Index.open(tmp_path / "index", DIM, "l2", mmap=True)
    index.metadata["steps"] = "0"
    done, have_ended, results = fork.RawArray("q", 2), fork.Barrier(4), fork.Queue()
    end = time.monotonic() + SECONDS

    def write(writer):
        while time.monotonic() < end:
            take_step(index, calls(done[writer], writer << 20))
            with index.transaction():
                index.metadata["steps"] = str(int(index.metadata["steps"]) + 1)
            done[writer] += 1

    def read(_):
        while time.monotonic() < end:
            acknowledged = sum(done)
            assert int(index.metadata["steps"]) >= acknowledged
            keys, distances = index.search(np.zeros(DIM), 10)
            assert len(set(keys)) == len(keys) and all(np.diff(distances) >= 0)

    def run(job, number):
        job(number)
        have_ended.wait(120)
        index.check()
        results.put(contents(index))

    processes = [fork.Process(target=run, args=(job, number)) for job in (write, read) for number in (0, 1)]
    for process in processes:
        process.start()
    found = [results.get(timeout=SECONDS + 120) for _ in processes]
    for process in processes:
        process.join()

    model = Model()
    for writer in (0, 1):
        for number in range(done[writer]):
            for call in calls(number, writer << 20):
                call(model)
    assert all(each == model for each in [*found, contents(nearhop.Index.load(tmp_path / "index"))])
    assert int(index.metadata["steps"]) == sum(done) and min(done) > 0
