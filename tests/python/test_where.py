"""Conditions agree with a plain model, whatever has happened to the index."""

import operator
import pickle
import random
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest

import nearhop

DIM = 20
START = datetime(2026, 1, 1)
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
NUMBERS = [-(2**63), -1.5, -0.0, 0, 1, 1.0, 2.5, 2**53, 2**53 + 1, float(2**53), 2**64 - 1, float("inf")]


def moment(rng):
    time = START + timedelta(hours=12 * rng.randrange(40))
    zoned = time.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=rng.choice([-8, 5.5]))))
    return rng.choice([time.date(), time, zoned])


VALUES = {
    "tenant": lambda rng: f"t{int(rng.paretovariate(0.7)) % 50}",
    "size": lambda rng: rng.choice(NUMBERS) if rng.random() < 0.3 else rng.randrange(3000),
    "flag": lambda rng: rng.random() < 0.2,
    "when": moment,
    "mixed": lambda rng: rng.choice([1, 2, 2.5, "a", "é", True]),
    "text": lambda rng: rng.choice(["short", "long " * 30]) + str(rng.randrange(5)),
    "tags": lambda rng: rng.choices(["a", "b", "c", "d"], k=rng.randrange(4)),
    "groups": lambda rng: rng.choices(range(300), k=rng.randrange(3)),
}


def some_attributes(rng):
    return {name: make(rng) for name, make in VALUES.items() if rng.random() < 0.75}


def some_condition(rng, depth=2):
    if depth and rng.random() < 0.5:
        joiner = rng.choice(["$and", "$or", "$not", "entries"])
        parts = [some_condition(rng, depth - 1) for _ in range(rng.randrange(1, 4))]
        if joiner == "entries":
            return {name: tests for part in parts for name, tests in part.items()}
        return {joiner: parts[0] if joiner == "$not" else parts}
    name = rng.choice(list(VALUES))

    def operand():
        value = VALUES[name](rng)
        return value.isoformat() if isinstance(value, date) and rng.random() < 0.4 else value

    def test():
        if rng.random() < 0.1:
            return "$exists", rng.random() < 0.5
        if name in ("tags", "groups"):
            return "$contains", rng.choice("abcde") if name == "tags" else rng.randrange(300)
        kind = rng.choice(["$eq", "$ne", "$in", "$nin", *ORDERS, *ORDERS])
        return kind, [operand() for _ in range(rng.randrange(4))] if kind.endswith("in") else operand()

    tests = dict(test() for _ in range(rng.randrange(1, 3)))
    return {name: tests["$eq"] if list(tests) == ["$eq"] else tests}


def comparable(name, value):
    """A kind, and a value that compares with others of that kind."""
    if name == "when":
        value = datetime.fromisoformat(value if isinstance(value, str) else value.isoformat())
        return "date", value if value.tzinfo else value.replace(tzinfo=UTC)
    return "number" if type(value) in (int, float) else type(value).__name__, value


def passes(row, name, kind, operand):
    if kind == "$exists":
        return (name in row) == operand
    if kind in ("$ne", "$nin"):
        return not passes(row, name, "$eq" if kind == "$ne" else "$in", operand)
    if name not in row:
        return False
    if kind == "$contains":
        return operand in row[name]
    if kind == "$in":
        return any(passes(row, name, "$eq", one) for one in operand)
    own, other = comparable(name, row[name]), comparable(name, operand)
    return own[0] == other[0] and ORDERS.get(kind, operator.eq)(own[1], other[1])


def holds(condition, row):
    def entry(name, value):
        if name in ("$and", "$or"):
            return (all if name == "$and" else any)(holds(part, row) for part in value)
        if name == "$not":
            return not holds(value, row)
        return all(passes(row, name, *test) for test in (value if isinstance(value, dict) else {"$eq": value}).items())

    return all(entry(*item) for item in condition.items())


class Model:
    def __init__(self, seed, folder):
        self.rng, self.folder = random.Random(seed), folder
        # Few enough that many keys are exact copies.
        self.pool = np.random.default_rng(seed).standard_normal((self.rng.choice([40, 3000]), DIM), np.float32)
        self.name = str if seed % 2 else int
        self.index = nearhop.Index(DIM, "l2", ef_construction=24)
        self.vectors, self.rows, self.prepared = {}, {}, []

    def some_keys(self, most):
        return [self.name(self.rng.randrange(4000)) for _ in range(self.rng.choice([1, 20, most]))]

    def add(self, keys=None, index=None):
        keys = keys or self.some_keys(1500)
        vectors = self.pool[[self.rng.randrange(len(self.pool)) for _ in keys]]
        rows = [some_attributes(self.rng) for _ in keys]
        if len(keys) < 100 and self.rng.random() < 0.2:
            rows = [{}] * len(keys)
        (self.index if index is None else index).add(vectors, keys, attributes=rows if any(rows) else None)
        self.vectors.update(zip(keys, vectors, strict=True))
        self.rows.update(zip(keys, rows, strict=True))

    def merge(self):
        other = nearhop.Index(DIM, "l2", ef_construction=24)
        self.add(index=other)
        self.index.merge(other)

    def update(self):
        keys = [key for key in self.some_keys(2500) if key in self.rows]
        changes = [{**some_attributes(self.rng), self.rng.choice(list(VALUES)): None} for _ in keys]
        self.index.update(keys, changes)
        for key, change in zip(keys, changes, strict=True):
            self.rows[key] = {name: value for name, value in (self.rows[key] | change).items() if value is not None}

    def remove(self):
        keys = set(self.some_keys(3000))
        condition = {"$and": [{"size": {"$exists": True}}, some_condition(self.rng)]}
        how = self.rng.choice([{"keys": keys}, {"where": condition}, {"keys": keys, "where": condition}])
        gone = set(self.matching(how.get("where", {}))) & set(how.get("keys", self.rows))
        assert self.index.remove(**how) == len(gone)
        for key in gone:
            del self.rows[key]

    def reload(self):
        self.index.save(self.folder / "index")
        mapped = nearhop.Index.load(self.folder / "index", mmap=True)
        self.index = self.rng.choice([mapped, pickle.loads(pickle.dumps(self.index))])

    def matching(self, condition):
        return sorted(key for key, row in self.rows.items() if holds(condition, row))

    def nearest(self, query, keys, k, group_by):
        distances = {key: np.linalg.norm(self.vectors[key] - query) for key in keys}
        firsts = {}
        for key in sorted(keys, key=lambda key: (distances[key], key)):
            row = self.rows[key]
            firsts.setdefault(comparable(group_by, row[group_by]) if group_by in row else key, key)
        return list(firsts.values())[:k]

    def compare(self, index):
        rng = self.rng
        keys = sorted(self.rows)
        assert index.attributes(keys) == [self.rows[key] for key in keys]
        condition, listed = some_condition(rng), set(self.some_keys(2000))
        self.prepared = [*self.prepared[-2:], (condition, index.filter(where=condition), listed, index.filter(listed))]
        for condition, prepared, listed, prepared_keys in self.prepared:
            expected = self.matching(condition)
            assert index.keys(where=condition).tolist() == expected, condition
            assert index.keys(where=prepared).tolist() == expected, condition
            assert index.count(where=prepared) == len(expected)
            query = rng.choice(self.pool) + 0.1
            for options, eligible in [
                ({"where": condition}, expected),
                ({"where": prepared, "allow": prepared_keys}, listed.intersection(expected)),
                ({"allow": prepared, "deny": prepared_keys}, set(expected) - listed),
                ({"deny": prepared}, set(keys) - set(expected)),
            ]:
                group_by = rng.choice([None, "tenant", "when", "mixed"])
                truth = self.nearest(query, eligible, 7, group_by)
                assert index.search(query, 7, exact=True, group_by=group_by, **options)[0].tolist() == truth
                found = index.search(query, 7, ef=30, group_by=group_by, **options)[0].tolist()
                assert len(set(found)) == len(truth) and set(found) <= set(eligible)


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_a_model(seed, tmp_path):
    model = Model(seed, tmp_path)
    model.add([model.name(key) for key in range(2000)])
    for _ in range(25):
        model.rng.choice([model.add, model.add, model.merge, model.update, model.update, model.remove, model.reload])()
        model.compare(model.index)
    model.index.check()


@pytest.mark.parametrize("partition", ["hash", "region"])
def test_shards_agree_with_it(partition, tmp_path):
    model = Model(7, tmp_path)
    model.add([model.name(key) for key in range(2000)])
    keys = list(model.rows)
    model.rows[keys[0]]["rare"] = 1
    vectors, rows = [model.vectors[key] for key in keys], list(model.rows.values())
    shards = nearhop.ShardedIndex.build(
        tmp_path / "shards", vectors, keys, attributes=rows, shards=3, partition=partition, metric="l2"
    )
    for _ in range(8):
        model.compare(shards)
    assert shards.search(vectors[5], 3, where={"rare": 1})[0].tolist() == keys[:1]
    with pytest.raises(ValueError, match="no row has had"):
        shards.search(vectors[5], where={"rarer": 1})


@pytest.fixture
def small():
    index = nearhop.Index(2, "l2")
    columns = {"tenant": ["a", "b", "$ne"], "day": date(2026, 1, 2), "tags": [["x"], [], None], "extra": {"k": 1}}
    index.add(np.eye(3, 2), attributes={**columns, "sent": ["2026-01-01", "2026-03-01T10:00:00+02:00", "never"]})
    return index


def nested(depth):
    return {"$or": [{"tenant": "a"}, {"tenant": "b", **nested(depth - 1)}]} if depth else {"day": "2026-01-02"}


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"tenat": "a"}, 'no row has had an attribute "tenat"; the names are "tenant", "day"'),
        ({"tenant": {"$like": "a"}}, "not an operator"),
        ({"$nor": []}, "nor one of"),
        ({"tenant": 5}, "holds strings, which cannot be compared with 5"),
        ({"tenant": {"$in": ["a", 5]}}, "compared with 5"),
        ({"tenant": {"$gt": date(2026, 1, 1)}}, "holds strings"),
        ({"day": {"$gt": "31/01/2026"}}, "write a date as"),
        ({"day": {"$gt": "2026-02-30"}}, "write a date as"),
        ({"tags": "x"}, r"use \$contains"),
        ({"tags": {"$contains": 1}}, "lists of strings"),
        ({"tenant": {"$contains": "a"}}, "is for lists"),
        ({"extra": 1}, "other lists or objects"),
        ({"tenant": None}, r"\$exists"),
        ({"tenant": float("nan")}, "cannot be compared"),
        ({"tenant": ["a"]}, r"use \$in"),
        ({"tenant": {"$in": "a"}}, "takes a list"),
        ({"tenant": {"$exists": 1}}, "true or false"),
        ({"tenant": {}}, "is empty"),
        ("tenant = 'a'", "not a dict or JSON"),
        (nested(40), "64 levels"),
        (nested(400), "64 levels"),
        ({"$or": [{"tenant": "a"}] * 10_001}, "10000 comparisons"),
        ({"tenant": {"$in": ["a"] * 1_000_001}}, "1000000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_errors(small, condition, message):
    for call in (small.count, lambda where: small.search([0, 0], where=where), small.remove, small.filter):
        with pytest.raises(ValueError, match=message):
            call(where=condition)
    assert len(small) == 3


def test_what_is_no_mistake(small):
    assert small.count({"other": {"$exists": False}}) == small.count({}) == 3
    assert small.count(nested(25)) == 2
    assert small.keys({"tenant": "$ne"}).tolist() == [2]
    assert small.keys({"sent": {"$gte": datetime(2026, 3, 1, 8)}}).tolist() == [1]
    assert small.keys('{"tenant": {"$ne": "a"}, "tenant": {"$ne": "b"}}').tolist() == [2]
    assert nearhop.Index(2).search([1, 0], where={"any": 1}, group_by="other")[0].size == 0
    prepared = small.filter(where={"tenant": "a"})
    assert len(prepared) == 1 and 0 in prepared and 1 not in prepared
    assert small.count(pickle.loads(pickle.dumps(prepared))) == 1
    keys, _ = small.search(np.zeros((3, 2)), 2, where=[prepared, None, {"tenant": "c"}])
    assert keys.count(1).tolist() == [1, 2, 0]
    assert small.attributes(keys, "tenant") == [[{"tenant": "a"}], [{"tenant": "$ne"}, {"tenant": "a"}], []]


@pytest.mark.parametrize(
    "condition",
    [None, {}, "{}", {"$and": []}, {"$or": [{}, {"tenant": "a"}]}, {"$not": {"$or": []}}, {"tenant": {"$nin": []}}],
    ids=str,
)
def test_an_empty_condition_removes_nothing(small, condition):
    with pytest.raises((ValueError, TypeError), match=r"remove"):
        small.remove(where=condition)
    assert len(small) == 3
