"""Measures reading files and exporting to hnswlib, for docs/vector-files.md.

benchmarks/run formats build ROWS DIM    `nearhop build` from each format, over `add` and `save` of the same rows
benchmarks/run formats export SET        hnswlib's recall on our graph and on its own
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import h5py
import hnswlib
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import safetensors.numpy

import nearhop
import sets
from sets import Vectors
from timing import seconds, timed

M, EF_CONSTRUCTION, K = 16, 200, 10
ROUNDS = 2


def write_fvecs(vectors: Vectors, path: Path) -> None:
    lengths = np.full((len(vectors), 1), vectors.shape[1], np.int32)
    np.hstack([lengths.view(np.float32), vectors]).tofile(path)


def write_hdf5(vectors: Vectors, path: Path, compression: str | None = None) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("train", data=vectors, compression=compression)


def write_faiss(vectors: Vectors, path: Path) -> None:
    index = faiss.IndexFlatL2(vectors.shape[1])
    index.add(vectors)
    faiss.write_index(index, str(path))


def lists(vectors: Vectors) -> pa.Table:
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.table({"id": np.arange(len(vectors)), "vector": column})


def columns(vectors: Vectors) -> pl.DataFrame:
    return pl.DataFrame(vectors).with_row_index("id")


def write_lists_as_csv(vectors: Vectors, path: Path) -> None:
    items = pl.col("vector").cast(pl.List(pl.String)).list.join(", ")
    pl.DataFrame(lists(vectors)).with_columns(vector="[" + items + "]").write_csv(path)


def compressed(codec: str, vectors: Vectors, path: Path) -> None:
    with pa.CompressedOutputStream(str(path), codec) as file:
        columns(vectors).write_csv(file)


WRITERS: dict[str, Callable[[Vectors, Path], object]] = {
    "a.npy": lambda vectors, path: np.save(path, vectors),
    "fortran-f64.npy": lambda vectors, path: np.save(path, np.asfortranarray(vectors, np.float64)),
    "deflated.npz": lambda vectors, path: np.savez_compressed(path, vectors),
    "a.fvecs": write_fvecs,
    "a.faiss": write_faiss,
    "a.hdf5": write_hdf5,
    "gzip.hdf5": partial(write_hdf5, compression="gzip"),
    "a.safetensors": lambda vectors, path: safetensors.numpy.save_file({"vectors": vectors}, path),
    "a.parquet": lambda vectors, path: pq.write_table(lists(vectors), path),
    "f16.parquet": lambda vectors, path: pq.write_table(lists(vectors.astype(np.float16)), path),
    "wide.parquet": lambda vectors, path: columns(vectors).write_parquet(path),
    "a.feather": lambda vectors, path: pyarrow.feather.write_feather(lists(vectors), path),
    "wide.csv": lambda vectors, path: columns(vectors).write_csv(path),
    "lists.csv": write_lists_as_csv,
    "wide.csv.zst": partial(compressed, "zstd"),
    # With 17 digits, as Python's `json` writes them.
    "a.jsonl": lambda vectors, path: pl.DataFrame(lists(vectors.astype(np.float64))).write_ndjson(path),
}


def command(*arguments: object) -> dict[str, Any]:
    words = [sys.executable, "-m", "nearhop", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)


def build(options: argparse.Namespace, folder: Path) -> None:
    """The command's time includes starting Python. Each time is the best of a few, taken in turns."""
    data, index = sets.generate("curved", options.rows, options.dim, 1), folder / "built.nearhop"

    def add_and_save() -> None:
        built = nearhop.Index(data.dim, data.metric)
        built.add(data.base)
        built.save(index)

    for name in options.only:
        WRITERS[name](data.base, folder / name)
        os.sync()  # Or the saves would wait for this file to be written.
        run = partial(command, "build", folder / name, "-o", index, "--metric", data.metric)
        library, runs = zip(*[(seconds(add_and_save), timed(run)) for _ in range(ROUNDS)], strict=True)
        figures, taken = min(runs, key=lambda run: run[1])
        waiting = figures["reading_seconds"] / taken
        print(f"{name:16}{taken:5.1f} s, {taken / min(library):.2f}x the library; waiting {waiting:.0%}", flush=True)
        (folder / name).unlink()


def export(options: argparse.Namespace, folder: Path) -> None:
    data = sets.load(options.set)
    index = nearhop.Index(data.dim, data.metric, m=M)
    index.add(data.base)
    index.save(folder / "built.nearhop")
    command("export", folder / "built.nearhop", "-o", folder / "exported.bin")
    ours, theirs = (hnswlib.Index(data.metric, data.dim) for _ in range(2))
    ours.load_index(str(folder / "exported.bin"))
    theirs.init_index(len(data.base), M=M, ef_construction=EF_CONSTRUCTION)
    theirs.add_items(data.base)

    def recall(graph: hnswlib.Index, ef: int) -> float:
        graph.set_ef(ef)
        return data.recall(graph.knn_query(data.queries, K)[0])

    for ef in [16, 64, 256]:
        print(f"ef {ef:3}: exported {recall(ours, ef):.4f}, hnswlib's own {recall(theirs, ef):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(required=True)
    building, exporting = steps.add_parser("build"), steps.add_parser("export")
    building.set_defaults(run=build)
    building.add_argument("rows", type=int)
    building.add_argument("dim", type=int)
    building.add_argument("--only", nargs="+", choices=WRITERS, default=list(WRITERS))
    exporting.set_defaults(run=export)
    exporting.add_argument("set", help=sets.HELP)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.run(options, Path(folder))


if __name__ == "__main__":
    main()
