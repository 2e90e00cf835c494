"""Attributes for a set's rows, and conditions on them with their true answers. Nothing here uses nearhop."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import numpy as np

from sets import TIE, Data, Rows

K = 10
FIRST_DAY = date(2024, 1, 1)
SHARES = (0.0001, 0.001, 0.01, 0.03, 0.1, 0.2, 0.5, 0.9, 0.99)
# Recall is measured on so many of a case's queries: spread over all of them, or the first if only some were answered.
CHECKED = 500

Condition = dict[str, Any]


@dataclass
class Case:
    """A condition for each query."""

    name: str
    conditions: list[Condition]
    # For the queries that have been checked: k, and the rows that are as near as the k-th.
    truths: dict[int, tuple[int, Rows]] = field(default_factory=dict)


class Attributed:
    """
    tenant   200 of skewed size
    day      within three years
    price    in cents, up to 1,000
    tags     up to three of 50, skewed
    text     200 bytes
    place    from 0 to 1 along the data's widest direction, so that a range of it is a region

    `variety` multiplies the number of tenants, days, prices and tags.
    """

    def __init__(self, data: Data, variety: int = 1) -> None:
        self.data, self.variety, self.random = data, variety, np.random.default_rng(0)
        rows = len(data.base)
        self.tag_lists = np.where(self.random.random((rows, 3)) < 0.6, self._skewed(50 * variety, (rows, 3)), -1)
        sample = data.base[:: max(1, rows // 20_000)]
        widest = np.linalg.svd(sample - sample.mean(0), full_matrices=False)[2][0]
        along = data.base @ widest
        self.query_places = np.searchsorted(np.sort(along), data.queries @ widest) / rows
        self.numbers = {
            "tenant": self._skewed(200 * variety, rows),
            "day": self.random.integers(1096 * variety, size=rows),
            "price": self.random.integers(100_000 * variety, size=rows) / 100,
            "place": np.argsort(np.argsort(along)) / rows,
        }

    def _skewed(self, values: int, shape: Any) -> Rows:
        weights = 1 / np.arange(1, values + 1)
        return self.random.choice(values, shape, p=weights / weights.sum())

    def columns(self) -> dict[str, list[Any]]:
        return {
            "tenant": [f"t{number}" for number in self.numbers["tenant"].tolist()],
            "day": [FIRST_DAY + timedelta(days) for days in self.numbers["day"].tolist()],
            "price": self.numbers["price"].tolist(),
            "place": self.numbers["place"].tolist(),
            "tags": [[f"g{tag}" for tag in set(tags) if tag >= 0] for tags in self.tag_lists.tolist()],
            "text": [f"{row:<200}".replace(" ", ".") for row in range(len(self.data.base))],
        }

    def cases(self, shares: tuple[float, ...] = SHARES) -> Iterator[Case]:
        count = len(self.data.queries)
        prices, days = 1000 * self.variety, 1096 * self.variety

        def starts(share: float) -> Rows:
            return self.random.random(count) * (1 - share)

        def windows(name: str, lows: Rows, share: float, scale: float = 1) -> list[Condition]:
            return [{name: {"$gte": low * scale, "$lt": (low + share) * scale}} for low in lows.tolist()]

        def day_windows(share: float) -> list[Condition]:
            firsts = [FIRST_DAY + timedelta(int(low * days)) for low in starts(share)]
            return [{"day": {"$gte": first, "$lt": first + timedelta(round(share * days))}} for first in firsts]

        for share in shares:
            yield Case(f"random {share:.2%}", windows("price", starts(share), share, prices))
        for share in shares:
            yield Case(
                f"region {share:.2%}", windows("place", np.clip(self.query_places - share / 2, 0, 1 - share), share)
            )
        for share in shares:
            lows = np.where(self.query_places < 0.5, 1 - share, 0) + self.random.random(count) * 1e-6
            yield Case(f"away {share:.2%}", windows("place", lows, share))
        sizes = np.bincount(self.numbers["tenant"]) / len(self.data.base)
        small = np.flatnonzero(sizes < 0.005)
        for name, tenants in [
            ("small", small),
            ("nearly 0.5%", small[np.argsort(sizes[small])[-5:]]),
            ("large", range(5)),
        ]:
            yield Case(f"tenant, {name}", [{"tenant": f"t{number}"} for number in self.random.choice(tenants, count)])
        tags = self._skewed(50 * self.variety, count)
        yield Case("tag", [{"tags": {"$contains": f"g{tag}"}} for tag in tags])
        yield Case("days 10%", day_windows(0.1))
        mixed = zip(day_windows(0.5), windows("price", starts(0.5), 0.5, prices), strict=True)
        yield Case("tag, days and price", [{"tags": {"$contains": "g0"}, **day, **price} for day, price in mixed])

    def mask(self, condition: Condition) -> Rows:
        kept = np.ones(len(self.data.base), bool)
        for name, test in condition.items():
            if name == "tenant":
                kept &= self.numbers[name] == int(test[1:])
            elif name == "tags":
                kept &= (self.tag_lists == int(test["$contains"][1:])).any(1)
            else:
                low, high = ((end - FIRST_DAY).days if name == "day" else end for end in test.values())
                kept &= (self.numbers[name] >= low) & (self.numbers[name] < high)
        return kept

    def recall(self, case: Case, found: list[Any]) -> float:
        """`found` has the rows for the first few queries."""
        step = max(1, len(found) // CHECKED) if len(found) == len(case.conditions) else 1
        rows = range(0, len(found), step)[:CHECKED]
        self._find_truths(case, [row for row in rows if row not in case.truths])
        truths = [(found[row], *case.truths[row]) for row in rows]
        return float(np.mean([len(np.intersect1d(own, true)) / k for own, k, true in truths if k]))

    def _find_truths(self, case: Case, rows: list[int]) -> None:
        base = self.data.base
        norms = np.einsum("ij,ij->i", base, base) if self.data.metric == "l2" and rows else 0
        for row, distances in zip(rows, norms - 2 * self.data.queries[rows] @ base.T, strict=True):
            kept = np.flatnonzero(self.mask(case.conditions[row]))
            k = min(K, len(kept))
            kth = np.partition(distances[kept], k - 1)[k - 1] if k else 0
            case.truths[row] = k, kept[distances[kept] <= kth + TIE * abs(kth)]
