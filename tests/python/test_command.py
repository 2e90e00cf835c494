"""The command's attributes and results, through files that the real libraries write and read."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nearhop

VECTORS = [[0.5, 0.0], [0.5, 0.25], [4.5, 4.0], [4.5, 4.0]]
COLUMNS = {
    "zip": ["007", "120", None, "=A1"],
    "count": [3, -1, 2**53 + 1, 0],
    "price": [1.5, None, 20.0, 1234.5],
    "flag": [True, False, True, False],
    "day": [date(2026, 1, 31), date(2026, 2, 1), None, date(2025, 12, 5)],
    "at": [datetime(2026, 1, day, 8, 30, tzinfo=UTC) for day in range(1, 5)],
    "tags": [["a", "it's"], [], ["b"], None],
}
TABLE = pa.table({"id": list("wxyz"), "embedding": VECTORS, **COLUMNS})
ROWS = [{name: cells[row] for name, cells in COLUMNS.items() if cells[row] is not None} for row in range(4)]


def run(*arguments, status=0):
    done = subprocess.run([sys.executable, "-m", "nearhop", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def attributes_of(path, *options):
    run("build", path, "-o", path.with_name("built"), "--metric", "l2", *(options or ["--attributes", "all"]))
    index = nearhop.Index.load(path.with_name("built"))
    return index.attributes(index.keys())


def spread():
    frame = pd.DataFrame(TABLE.drop_columns("embedding").to_pydict())
    return frame.assign(x0=np.array(VECTORS)[:, 0], x1=np.array(VECTORS)[:, 1])


WRITERS = {
    "arrow.parquet": lambda path: pq.write_table(TABLE, path),
    "polars.parquet": lambda path: pl.from_arrow(TABLE).cast({"zip": pl.Categorical}).write_parquet(path),
    "lists.csv": lambda path: TABLE.to_pandas().to_csv(path),
    "spread.tsv": lambda path: spread().to_csv(path, sep="\t", index=False),
    "german.csv": lambda path: spread().to_csv(path, sep=";", decimal=",", index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_columns_become_attributes(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert attributes_of(tmp_path / name) == ROWS


def test_json_lines_have_the_fields_of_each_line(tmp_path):
    lines = [{"id": row, "v": [0.5, row], "meta": {"page": row}} for row in range(50)]
    lines[40]["late"] = [1, 2]
    path = tmp_path / "a.jsonl"
    path.write_text("\n".join(map(json.dumps, lines)))
    assert attributes_of(path)[39:41] == [{"meta": {"page": 39}}, {"meta": {"page": 40}, "late": [1, 2]}]
    assert attributes_of(path, "--attributes", "meta.page,late")[40] == {"meta.page": 40, "late": [1, 2]}
    assert '"meta.page"' in run("build", path, "-o", tmp_path / "x", "--attributes", "page", status=1)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"])
def test_dates_in_other_spellings(spelling, tmp_path):
    days = [day and day.strftime(spelling) for day in COLUMNS["day"]]
    spread().assign(day=days).to_csv(tmp_path / "a.csv", index=False)
    assert attributes_of(tmp_path / "a.csv") == ROWS


def test_an_ambiguous_date_is_refused(tmp_path):
    spread().assign(day=["01/01/2026", "01/02/2026", "", ""]).to_csv(tmp_path / "a.csv", index=False)
    message = run("build", tmp_path / "a.csv", "-o", tmp_path / "x", "--attributes", "all", status=1)
    assert '"01/02/2026" on line 3 may have the day or the month first' in message


@pytest.fixture
def files(tmp_path):
    WRITERS["arrow.parquet"](tmp_path / "a.parquet")
    attributes_of(tmp_path / "a.parquet")
    return tmp_path / "built", tmp_path / "a.parquet"


def test_search_results(files, tmp_path):
    options = ["--where", '{"count": {"$ne": 3}}', "--show", ",".join(COLUMNS), "--group-by", "flag"]
    run("search", *files, *options, "-o", tmp_path / "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet")
    assert found.select(["query", "rank", "key"]).to_pylist()[:2] == [
        {"query": "w", "rank": 1, "key": "x"},
        {"query": "w", "rank": 2, "key": "y"},
    ]
    assert found.select(list(COLUMNS))[:2].to_pydict() == {name: cells[1:3] for name, cells in COLUMNS.items()}

    lines = run("search", *files, "--radius", 0.1, "--show", "zip,day", "--format", "jsonl").splitlines()
    first = {"query": "w", "keys": ["w"], "distances": [0], "attributes": [{"zip": "007", "day": "2026-01-31"}]}
    assert json.loads(lines[0]) == first
    assert run("search", *files, "--radius", 0.1, "--show", "zip", "--format", "csv").endswith("z,2,z,0,'=A1\n")

    before = (tmp_path / "out.parquet").read_bytes()
    assert "the names are" in run("search", *files, "--show", "zap", "-o", tmp_path / "out.parquet", status=1)
    assert (tmp_path / "out.parquet").read_bytes() == before
    assert "input too" in run("search", *files, "-o", files[1], status=1)


def test_pairs_of_a_file_or_an_index(files, tmp_path):
    for source in files:
        run("pairs", source, "--metric", "l2", "--radius", 0.25, "--groups", "-o", tmp_path / "out.parquet")
        groups = pq.read_table(tmp_path / "out.parquet").to_pydict()
        assert groups == {"group": list("wwyy"), "key": list("wxyz"), "keep": [True, False] * 2}
    listed = run("pairs", files[0], "--radius", 9, "--where", '{"flag": false}', "--show", "count", "--format", "csv")
    assert listed.splitlines() == ["first,second,distance,first.count,second.count", "x,z,5.4829283,-1,0"]


def test_remove_by_a_condition(files):
    assert "is empty" in run("remove", files[0], "--where", "{}", status=1)
    assert "Removed 1" in run("remove", files[0], "w", "x", "--where", '{"flag": true}')
    assert "Removed 2" in run("remove", files[0], "--where", '{"day": {"$lte": "2026-02-01"}}')
    assert nearhop.Index.load(files[0]).keys().tolist() == ["y"]
