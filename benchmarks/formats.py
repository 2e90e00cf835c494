"""Measures reading files and exporting to hnswlib, for docs/vector-files.md.

    benchmarks/run formats write SET FOLDER     saves the set's vectors in each format
    benchmarks/run formats build SET FOLDER     builds from each: time, reading share, peak memory
    benchmarks/run formats export SET FOLDER    hnswlib's recall on our graph and on its own

SET is a folder with base.npy, query.npy, truth.npy and a text file named metric. Needs Linux.
"""

import argparse
import hashlib
import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import h5py
import hnswlib
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from numpy.typing import NDArray

Matrix = NDArray[np.floating]
M, EF_CONSTRUCTION, K = 16, 200, 10


def write_fvecs(vectors: Matrix, path: Path) -> None:
    lengths = np.full((len(vectors), 1), vectors.shape[1], np.int32)
    np.hstack([lengths.view(np.float32), vectors]).tofile(path)


def write_hdf5(vectors: Matrix, path: Path, compression: str | None = None) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("train", data=vectors, compression=compression)


def write_parquet(vectors: Matrix, path: Path) -> None:
    pq.write_table(pa.table({"vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])}), path)


def write_jsonl(vectors: Matrix, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps({"vector": row.tolist()}) + "\n" for row in vectors)


WRITERS: dict[str, Callable[[Matrix, Path], object]] = {
    "c.npy": lambda vectors, path: np.save(path, vectors),
    "fortran-f64.npy": lambda vectors, path: np.save(path, np.asfortranarray(vectors, np.float64)),
    "a.fvecs": write_fvecs,
    "a.hdf5": write_hdf5,
    "gzip.hdf5": lambda vectors, path: write_hdf5(vectors, path, "gzip"),
    "a.safetensors": lambda vectors, path: safetensors.numpy.save_file({"vectors": vectors}, path),
    "a.parquet": write_parquet,
    "f16.parquet": lambda vectors, path: write_parquet(vectors.astype(np.float16), path),
    "a.csv": lambda vectors, path: np.savetxt(path, vectors, fmt="%.9g", delimiter=","),
    "a.jsonl": write_jsonl,
}


def build_command(args: argparse.Namespace, source: Path, index: Path) -> list[str | Path]:
    return [args.nearhop, "build", source, "-o", index, "--metric", args.metric, "--json"]


def write(args: argparse.Namespace) -> None:
    vectors = np.load(args.set / "base.npy").astype(np.float32)
    for name in args.only:
        WRITERS[name](vectors, args.folder / name)


def build(args: argparse.Namespace) -> None:
    print("| File | Build, s | Reading | Peak, MB | Index, MB | Index's SHA-256 |\n|---|---|---|---|---|---|")
    index = args.folder / "built.nearhop"
    for name in args.only:
        # GNU time reports the command's own peak, which this process's memory does not inflate.
        command = ["time", "-f", "%M", *build_command(args, args.folder / name, index)]
        done = subprocess.run(command, capture_output=True, check=True)
        figures, peak = json.loads(done.stdout), int(done.stderr.split()[-1]) * 1024
        with index.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:8]
        seconds, size = figures["seconds"], index.stat().st_size
        share = figures["reading_seconds"] / seconds
        print(f"| {name} | {seconds:.1f} | {share:.1%} | {peak / 1e6:.0f} | {size / 1e6:.0f} | {digest} |", flush=True)


def export(args: argparse.Namespace) -> None:
    vectors, queries, truth = (np.load(args.set / f"{name}.npy") for name in ["base", "query", "truth"])
    index, path = args.folder / "built.nearhop", args.folder / "exported.bin"
    subprocess.run([*build_command(args, args.set / "base.npy", index), "--m", str(M)], check=True)
    subprocess.run([args.nearhop, "export", index, "-o", path], check=True)
    ours, theirs = (hnswlib.Index(args.metric, vectors.shape[1]) for _ in range(2))
    ours.load_index(str(path))
    theirs.init_index(len(vectors), M=M, ef_construction=EF_CONSTRUCTION)
    theirs.add_items(vectors)

    def recall(graph: hnswlib.Index, ef: int) -> float:
        graph.set_ef(ef)
        labels, _ = graph.knn_query(queries, K)
        return float((labels.astype(np.int64)[:, :, None] == truth[:, None, :K]).any(axis=2).mean())

    print("| ef | Exported graph | hnswlib's own |\n|---|---|---|")
    for ef in [16, 64, 256]:
        print(f"| {ef} | {recall(ours, ef):.4f} | {recall(theirs, ef):.4f} |")


def main() -> None:
    steps = {"write": write, "build": build, "export": export}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=steps)
    parser.add_argument("set", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--nearhop", default="target/release/nearhop")
    args = parser.parse_args()
    args.metric = (args.set / "metric").read_text().strip()
    args.folder.mkdir(parents=True, exist_ok=True)
    steps[args.step](args)


if __name__ == "__main__":
    main()
