"""The forms in which an `Index` is saved and loaded.

A plain nearhop file, with the capacity in its metadata, is the usual one. A nearhop index keeps nothing of a removed
vector, so while any item is marked deleted the file is a NumPy archive of that index and those items. hnswlib's own
files and pickles hold a graph that nearhop does not use: their vectors are indexed again.
"""

import io
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import nearhop
from nearhop._native import MAX_M, index_from_bytes, read_hnswlib, replace_file
from nearhop.hnswlib._base import BadValueError, Floats, Labels, Path

CAPACITY = "hnswlib.max_elements"
_HNSWLIB_START = bytes(8)
_ARCHIVE_START = b"PK\x03\x04"


@dataclass
class Contents:
    index: nearhop.Index
    deleted: dict[int, Floats] = field(default_factory=dict)


def new_index(space: str, dim: int, m: int, ef_construction: int, seed: int = 100) -> nearhop.Index:
    m = min(max(m, 2), MAX_M)
    return nearhop.Index(dim, space, m=m, ef_construction=max(ef_construction, m), seed=seed)


def to_bytes(contents: Contents) -> bytes:
    index = contents.index._to_bytes()
    if not contents.deleted:
        return index
    archive = io.BytesIO()
    labels = np.fromiter(contents.deleted, np.uint64)
    np.savez(archive, index=np.frombuffer(index, np.uint8), labels=labels, vectors=list(contents.deleted.values()))
    return archive.getvalue()


def from_bytes(data: bytes) -> Contents:
    return _from_archive(io.BytesIO(data)) if data.startswith(_ARCHIVE_START) else Contents(index_from_bytes(data))


def save(contents: Contents, path: Path) -> None:
    if contents.deleted:
        replace_file(path, to_bytes(contents))
    else:
        contents.index.save(path)


def load(path: Path, space: str, threads: int | None) -> Contents:
    with open(path, "rb") as file:
        start = file.read(len(_HNSWLIB_START))
    if start == _HNSWLIB_START:
        return _reindex(space, threads, **read_hnswlib(path))
    return _from_archive(path) if start.startswith(_ARCHIVE_START) else Contents(nearhop.Index.load(path))


def from_hnswlib_pickle(state: dict[str, Any]) -> Contents:
    record = np.dtype(
        {
            "names": ["flags", "vector", "label"],
            "formats": ["u1", ("<f4", (state["dim"],)), "<u8"],
            "offsets": [2, state["offset_data"], state["label_offset"]],
            "itemsize": state["size_data_per_element"],
        }
    )
    records = np.frombuffer(state["data_level0"], record, state["cur_element_count"])
    settings = state["max_elements"], state["M"], state["ef_construction"]
    return _reindex(state["space"], None, records["vector"], records["label"], records["flags"] & 1 == 1, *settings)


def _from_archive(source: Any) -> Contents:
    try:
        with np.load(source) as archive:
            deleted = dict(zip(archive["labels"].tolist(), archive["vectors"], strict=True))
            return Contents(index_from_bytes(archive["index"].tobytes()), deleted)
    except (zipfile.BadZipFile, KeyError, EOFError) as error:
        raise BadValueError(f"the file is damaged, or is not an index: {error}") from error


def _reindex(
    space: str,
    threads: int | None,
    vectors: Floats,
    labels: Labels,
    deleted: Any,
    capacity: int,
    m: int,
    ef_construction: int,
) -> Contents:
    index = new_index(space, vectors.shape[1], m, ef_construction)
    live = ~deleted if deleted.any() else slice(None)
    index.add(vectors[live], labels[live], threads=threads)
    index.metadata[CAPACITY] = str(capacity)
    # hnswlib can leave one label on both a live and a deleted record.
    marked = zip(labels[deleted].tolist(), vectors[deleted], strict=True)
    return Contents(index, {label: vector for label, vector in marked if label not in index})
