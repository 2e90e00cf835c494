"""Timing a job, and a search at a given recall."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

MOST_EFFORT = 8192
SETTLING_RUNS = 4


class Point(NamedTuple):
    recall: float
    seconds: float


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def seconds(job: Callable[[], object]) -> float:
    return timed(job)[1]


def best_seconds(job: Callable[[], object], patience: float = 0.1) -> float:
    """The least of as many runs as start within `patience` seconds."""
    times = [seconds(job)]
    while sum(times) < patience:
        times.append(seconds(job))
    return min(times)


def settled_seconds(search: Callable[[], object]) -> float:
    """For a search of a few hundred queries with a recall target, once the audit has seen some thousands."""
    for _ in range(SETTLING_RUNS):
        search()
    return best_seconds(search)


def efforts(least: int, growth: float) -> Iterator[int]:
    while least <= MOST_EFFORT:
        yield least
        least = math.ceil(least * growth)


def interpolated(target: float, below: Point, above: Point) -> float:
    """The time at a recall that lies between those of two points."""
    share = (above.recall - target) / (above.recall - below.recall)
    return above.seconds ** (1 - share) * below.seconds**share


def seconds_at(
    target: float,
    search: Callable[[int], Any],
    recall: Callable[[Any], float],
    least: int,
    growth: float = 1.4,
    give_up: float = math.inf,
) -> float:
    """The time of `search(effort)` at the target recall, interpolated between the efforts on each side of it.

    It is infinite if no effort reaches the target before a search takes `give_up` seconds.
    """
    below = None
    for effort in efforts(least, growth):
        found, taken = timed(partial(search, effort))
        if (reached := recall(found)) >= target:
            taken = best_seconds(partial(search, effort))
            if below is None:
                return taken
            return interpolated(target, Point(below[1], best_seconds(partial(search, below[0]))), Point(reached, taken))
        if taken > give_up:
            break
        below = effort, reached
    return math.inf
