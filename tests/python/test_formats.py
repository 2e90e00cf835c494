"""The command line on files that the real libraries write."""

import gzip
import json
import uuid

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from vector_files import (
    DIM,
    FLOATS,
    IDS,
    RNG,
    ROWS,
    SIGNED,
    SMALL,
    UNSIGNED,
    WORDS,
    assert_holds,
    build,
    jsonl,
    nearhop,
    refusal,
)

from nearhop import Index


def lists(x, kind=pa.list_):
    return pa.array(list(x), kind(pa.from_numpy_dtype(x.dtype)))


def parquet(x, path, kind=pa.list_, **options):
    pq.write_table(pa.table({"text": WORDS, "vector": lists(x, kind)}), path, **options)


def parquet_folder(x, path):
    (path / "day=2").mkdir(parents=True)
    (path / "_SUCCESS").touch()
    (path / "README.md").write_text("about")
    table = pa.table({"vector": lists(x)})
    pq.write_table(table[100:], path / "day=2" / "000000_0")
    pq.write_table(table[:0], path / "b.parquet")
    pq.write_table(table[:100], path / "a.parquet")


def vecs(x, path):
    path.write_bytes(b"".join(np.int32(DIM).tobytes() + row.tobytes() for row in x))


def big_ann(x, path):
    path.write_bytes(np.uint32(x.shape).tobytes() + x.tobytes())


def hdf5(path, libver=None, attrs=(), options=(), **datasets):
    with h5py.File(path, "w", libver=libver) as file:
        file.attrs.update(attrs)
        for name, data in datasets.items():
            file.create_dataset(name, data=data, **dict(options))


def frame(x):
    return pd.DataFrame({"text": WORDS, "embedding": x})


def bfloat16(x, path):
    """NumPy lacks the type, which is the upper half of a float32."""
    safetensors.numpy.save_file({"x": (x.view("u4") >> 16).astype("u2")}, path)
    content = path.read_bytes()
    length = np.frombuffer(content, "<u8", 1) + 1
    path.write_bytes(length.tobytes() + content[8:].replace(b'"U16"', b'"BF16"', 1))


def packed(codec, write):
    def write_packed(x, path):
        plain = path.with_suffix("")
        write(x, plain)
        path.write_bytes(pa.compress(plain.read_bytes(), codec, asbytes=True))

    return write_packed


def arrow_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=70)


def saved_dataset(x, path):
    """As Hugging Face's `save_to_disk` lays it out, with a cache that a later `map` left."""
    (path / "train").mkdir(parents=True)
    (path / "dataset_dict.json").write_text('{"splits": ["train"]}')
    names = ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"]
    (path / "train" / "state.json").write_text(json.dumps({"_data_files": [{"filename": name} for name in names]}))
    for name, rows in zip([*names, "cache-1.arrow"], [x[:100], x[100:], x], strict=True):
        arrow_stream(pa.table({"embedding": lists(rows)}), path / "train" / name)


def linked_folder(x, path):
    elsewhere = path.with_name("elsewhere")
    for folder, rows in [(path, x[:100]), (elsewhere, x[100:])]:
        folder.mkdir()
        pq.write_table(pa.table({"v": lists(rows)}), folder / "a.parquet")
    for name, target in [("b", elsewhere), ("latest", elsewhere), ("loop", path)]:
        (path / name).symlink_to(target)


def spark_vectors(x, sparse=None):
    kinds = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    rows = [{"type": 1, "values": row} for row in x.tolist()]
    if sparse is not None:
        rows[sparse] |= {"type": 0, "size": 99, "indices": list(range(DIM))}
    return pa.table({"features": pa.array(rows, pa.struct(kinds))})


def cropped(x, path):
    path.write_bytes(np.uint32([10**9, DIM]).tobytes() + x.tobytes())


def appended_csv(x, path):
    for rows in np.split(x, 3):
        pd.DataFrame(rows).to_csv(path, mode="a", index=False)


FLOAT_WRITERS = {
    "stacked.npy": lambda x, p: np.save(p, x[:, None]),
    "a.npz": lambda x, p: np.savez(p, x),
    "fortran.npz": lambda x, p: np.savez_compressed(p, vectors=np.asfortranarray(x), mean=x[0]),
    f"a.fbin.crop_nb_{ROWS}": cropped,
    "a.fvecs.gz": packed("gzip", vecs),
    "group.h5": lambda x, p: hdf5(p, **{"runs/1/vectors": x[:, None], "runs/loss": x[0]}),
    "brotli.parquet": lambda x, p: parquet(x, p, compression="brotli"),
    "wide.parquet": lambda x, p: pd.DataFrame(x).add_prefix("d").sort_index(axis=1).to_parquet(p),
    "text.parquet": lambda x, p: frame(list(map(str, x.tolist()))).to_parquet(p),
    "nested.parquet": lambda x, p: frame(x[:, None].tolist()).to_parquet(p),
    "spark.parquet": lambda x, p: pq.write_table(spark_vectors(x), p),
    "concat.parquet": lambda x, p: pd.concat([frame(list(x))[:200], frame(list(x))[200:].reset_index()]).to_parquet(p),
    "linked": linked_folder,
    "a.feather": lambda x, p: frame(list(x)).to_feather(p),
    "polars.arrow": lambda x, p: pl.DataFrame({"text": WORDS, "v": x}).write_ipc(p, compression="zstd"),
    "dataset": saved_dataset,
    "a.json": lambda x, p: p.write_text(json.dumps(x.tolist(), indent=1)),
    "wide.json": lambda x, p: p.write_text(json.dumps(pd.DataFrame(x.astype("f8")).to_dict("records"))),
    "a.jsonl.zst": packed("zstd", jsonl),
    "a.csv.gz": lambda x, p: pd.DataFrame(x).to_csv(p),
    "appended.csv": appended_csv,
    "reversed.csv": lambda x, p: pd.DataFrame(x).add_prefix("d").iloc[:, ::-1].to_csv(p, index=False),
    "f64.npy": lambda x, p: np.save(p, x.astype("f8")),
    "long.npy": lambda x, p: np.save(p, x.astype(np.longdouble)),
    "big-endian-fortran.npy": lambda x, p: np.save(p, np.asfortranarray(x.astype(">f4"))),
    "a.fvecs": vecs,
    "a.fbin": big_ann,
    "a.hdf5": lambda x, p: hdf5(p, train=x, test=x[:5]),
    "gzip.h5": lambda x, p: hdf5(
        p, ("v114", "v114"), options={"compression": "gzip", "shuffle": True}, x=x.astype(">f8")
    ),
    "lzf.h5": lambda x, p: hdf5(p, options={"compression": "lzf", "chunks": (64, 5)}, x=x),
    "a.safetensors": lambda x, p: safetensors.numpy.save_file({"bias": x[0], "weight": x}, p),
    "pandas.parquet": lambda x, p: frame(list(x.astype("f8"))).to_parquet(p),
    "fixed.parquet": lambda x, p: parquet(x, p, lambda t: pa.list_(t, DIM), compression="zstd", row_group_size=70),
    "large.parquet": lambda x, p: parquet(x, p, pa.large_list, compression="gzip", data_page_version="2.0"),
    "item.parquet": lambda x, p: parquet(x, p, compression="lz4", use_compliant_nested_type=False, data_page_size=99),
    "parts": parquet_folder,
    "a.jsonl": jsonl,
    "pandas.csv": lambda x, p: pd.DataFrame(x).to_csv(p),
    "no-index.csv": lambda x, p: pd.DataFrame(x).to_csv(p, index=False),
    "EXCEL.CSV": lambda x, p: pd.DataFrame(x).to_csv(
        p, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "named.tsv": lambda x, p: pd.DataFrame(x).add_prefix("dim_").to_csv(p, sep="\t", index=False),
    "lists.csv": lambda x, p: frame(x.tolist()).to_csv(p),
    "scalars.csv": lambda x, p: frame([list(row) for row in x]).to_csv(p),
    "savetxt.txt": lambda x, p: np.savetxt(p, x),
    "savetxt.csv": lambda x, p: np.savetxt(p, x, delimiter=",", header="my vectors"),
    "savetxt.out": lambda x, p: np.savetxt(p, x, fmt="%24.17g", header="two\nlines", footer="end"),
}
SMALL_WRITERS = {
    **{f"{t}.npy": lambda x, p, t=t: np.save(p, x.astype(t)) for t in ["f2", "u1", "i1", "i8"]},
    **{f"{t}.parquet": lambda x, p, t=t: parquet(x.astype(t), p) for t in ["f2", "u1", "i1"]},
    "f2.hdf5": lambda x, p: hdf5(p, train=x.astype("f2")),
    "u1.hdf5": lambda x, p: hdf5(p, train=x.astype("u1")),
    "f2.safetensors": lambda x, p: safetensors.numpy.save_file({"x": x.astype("f2")}, p),
    "bf16.safetensors": bfloat16,
    "a.bvecs": lambda x, p: vecs(x.astype("u1"), p),
    "a.ivecs": lambda x, p: vecs(x.astype("i4"), p),
    "a.u8bin": lambda x, p: big_ann(x.astype("u1"), p),
    "a.i8bin": lambda x, p: big_ann(x.astype("i1"), p),
    "integers.csv": lambda x, p: pd.DataFrame(x.astype("u1")).to_csv(p, index=False),
    "arrays.csv": lambda x, p: frame(list(x)).to_csv(p),
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The bytes of the index that float32 .npy gives, for FLOATS and for SMALL."""
    folder = tmp_path_factory.mktemp("reference")
    np.save(folder / "floats.npy", FLOATS)
    np.save(folder / "small.npy", SMALL)
    return {name: build(folder / f"{name}.npy").read_bytes() for name in ["floats", "small"]}


@pytest.mark.parametrize("name", FLOAT_WRITERS)
def test_every_format_gives_the_same_index(name, reference, tmp_path):
    FLOAT_WRITERS[name](FLOATS, tmp_path / name)
    assert build(tmp_path / name).read_bytes() == reference["floats"]


@pytest.mark.parametrize("name", SMALL_WRITERS)
def test_every_number_type_gives_the_same_index(name, reference, tmp_path):
    SMALL_WRITERS[name](SMALL, tmp_path / name)
    assert build(tmp_path / name).read_bytes() == reference["small"]


@pytest.mark.parametrize("vectors", [(-SMALL).astype("i1"), (SMALL + 128).astype("u1")], ids=["i1", "u1"])
def test_bytes_keep_their_sign(vectors, tmp_path):
    parquet(vectors, tmp_path / "a.parquet")
    hdf5(tmp_path / "a.h5", x=vectors)
    for name in ["a.parquet", "a.h5"]:
        assert_holds(build(tmp_path / name, "--metric", "l2"), vectors.astype("f4"), range(ROWS))


def word2vec(path):
    lines = [f"{word} {' '.join(map(str, row))} \n" for word, row in zip(WORDS, FLOATS, strict=True)]
    path.write_text(f"{ROWS} {DIM}\n" + "".join(lines), encoding="utf-8")


UUIDS = [uuid.UUID(bytes=RNG.bytes(16)) for _ in range(ROWS)]
STEPS = pd.RangeIndex(900, 0, -3)


def indexed(index):
    return frame(list(FLOATS)).set_axis(index)


def sliced_parts(path):
    path.mkdir()
    indexed(STEPS)[:100].to_parquet(path / "a.parquet")
    indexed(STEPS)[100:].to_parquet(path / "b.parquet")


def openai_batch(path):
    def line(row):
        body = {"object": "list", "data": [{"index": 0, "embedding": FLOATS[row].tolist()}]}
        return json.dumps({"id": f"batch_req_{row}", "custom_id": WORDS[row], "response": {"body": body}}) + "\n"

    path.write_text("".join(map(line, range(ROWS))))


def word2vec_binary(path):
    rows = [word.encode() + b" " + row.tobytes() for word, row in zip(WORDS, FLOATS, strict=True)]
    path.write_bytes(gzip.compress(f"{ROWS} {DIM}\n".encode() + b"".join(rows)))


KEYED = {
    "steps.parquet": (STEPS, lambda p: indexed(STEPS).to_parquet(p)),
    "steps.feather": (STEPS, lambda p: pyarrow.feather.write_feather(indexed(STEPS), p)),
    "steps": (STEPS, sliced_parts),
    "cut.parquet": (
        range(ROWS),
        lambda p: pq.write_table(pa.table(pd.concat([indexed(STEPS)] * 2).set_axis(range(5, 605)))[:ROWS], p),
    ),
    "index.parquet": (WORDS, lambda p: indexed(pd.Index(WORDS, name="doc")).to_parquet(p)),
    "index.csv": (SIGNED, lambda p: pd.DataFrame(FLOATS, index=SIGNED).to_csv(p)),
    "signed.parquet": (SIGNED, lambda p: pq.write_table(pa.table({"_id": SIGNED, "v": lists(FLOATS)}), p)),
    "decimal.parquet": (
        IDS,
        lambda p: pq.write_table(pa.table({"ids": pa.array(IDS).cast(pa.decimal128(38)), "v": lists(FLOATS)}), p),
    ),
    "ids.npz": (SIGNED, lambda p: np.savez(p, embeddings=FLOATS, ids=SIGNED)),
    "words.npz": (WORDS, lambda p: np.savez_compressed(p, ids=WORDS, embeddings=FLOATS)),
    "group.h5": (IDS, lambda p: hdf5(p, **{"run/vectors": FLOATS, "run/ids": IDS})),
    "mongo.jsonl": (WORDS, lambda p: jsonl(FLOATS, p, _id=[{"$oid": word} for word in WORDS], score=[np.nan] * ROWS)),
    "openai.jsonl": (WORDS, openai_batch),
    "words.bin.gz": (WORDS, word2vec_binary),
    "uuids.parquet": (
        [str(key) for key in UUIDS],
        lambda p: pq.write_table(
            pa.table({"id": pa.array([k.bytes for k in UUIDS], pa.uuid()), "v": lists(FLOATS)}), p
        ),
    ),
    "ids.parquet": (UNSIGNED, lambda p: pq.write_table(pa.table({"id": UNSIGNED, "v": lists(FLOATS)}), p)),
    "words.parquet": (WORDS, lambda p: pd.DataFrame({"v": list(FLOATS), "Key": WORDS}).to_parquet(p)),
    "ids.h5": (IDS, lambda p: hdf5(p, vectors=FLOATS, id=IDS)),
    "words.h5": (WORDS, lambda p: hdf5(p, vectors=FLOATS, key=WORDS)),
    "ids.safetensors": (IDS, lambda p: safetensors.numpy.save_file({"v": FLOATS, "id": IDS}, p)),
    "ids.jsonl": (IDS, lambda p: jsonl(FLOATS, p, id=IDS.tolist())),
    "ids.csv": (IDS, lambda p: pd.DataFrame(FLOATS).assign(id=IDS).to_csv(p)),
    "words.csv": (WORDS, lambda p: pd.DataFrame(FLOATS, index=WORDS).to_csv(p)),
    "words.vec": (WORDS, word2vec),
}


@pytest.mark.parametrize("name", KEYED)
def test_keys_stay_with_their_vectors(name, tmp_path):
    keys, write = KEYED[name]
    write(tmp_path / name)
    assert_holds(build(tmp_path / name, "--metric", "l2"), FLOATS, keys)


def test_the_summary_says_which_columns_were_used(tmp_path):
    table = pa.table({"doc_id": IDS, "v": lists(FLOATS), "text": WORDS, "tenant": ["a/b", "7", None] * 100})
    pq.write_to_dataset(table, tmp_path / "parts", partition_cols=["tenant"])
    command = ["build", tmp_path / "parts", "-o", tmp_path / "a.nearhop"]
    assert 'Vector: "v". Key: none, so the rows are numbered. Attributes: none.' in nearhop(*command)
    summary = json.loads(nearhop(*command, "--key-column", "doc_id", "--attributes", "all", "--json"))
    assert summary["columns"] == {"vector": "v", "key": "doc_id", "attributes": ["text", "tenant"]}
    assert Index.load(tmp_path / "a.nearhop").attributes(IDS[:3], "tenant") == [{"tenant": "a/b"}, {"tenant": 7}, {}]


def test_text_comes_from_standard_input(tmp_path):
    jsonl(FLOATS, tmp_path / "a.jsonl", id=WORDS)
    for text in [(tmp_path / "a.jsonl").read_text(), pd.DataFrame(FLOATS, index=WORDS).to_csv()]:
        nearhop("build", "-", "-o", tmp_path / "a.nearhop", "--metric", "l2", input=text)
        assert_holds(tmp_path / "a.nearhop", FLOATS, WORDS)
    assert "standard input, line 2" in nearhop(
        "add", tmp_path / "a.nearhop", "-", input="[1%s]\n[]" % (",1" * 11), code=1
    )


@pytest.mark.parametrize("marker", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_deleted_rows_is_refused(marker, tmp_path):
    parquet_folder(FLOATS, tmp_path / "table")
    (tmp_path / "table" / marker).parent.mkdir()
    (tmp_path / "table" / marker).touch()
    for folder in ["table", "table/day=2"]:
        assert "also hold deleted rows" in refusal(tmp_path / folder)


def test_what_is_not_one_dense_vector_a_row_is_refused(tmp_path):
    pq.write_table(spark_vectors(FLOATS, sparse=70), tmp_path / "a.parquet")
    assert "row 70: the vector is sparse" in refusal(tmp_path / "a.parquet")
    frame([[row] * (1 + (at == 70)) for at, row in enumerate(FLOATS.tolist())]).to_parquet(tmp_path / "a.parquet")
    assert "row 70: the row has 2 vectors" in refusal(tmp_path / "a.parquet")


def test_damaged_archives_are_refused_in_one_line(tmp_path):
    for name in ["a.npz", "a.csv.gz", "a.jsonl.zst", "a.feather"]:
        FLOAT_WRITERS[name](FLOATS, tmp_path / name)
        whole = (tmp_path / name).read_bytes()
        flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
        for content in [whole[:-40], *([flipped] if name.endswith("z") else [])]:
            (tmp_path / name).write_bytes(content)
            assert refusal(tmp_path / name).count("\n") == 1


def test_an_ambiguous_file_lists_the_choices(tmp_path):
    pq.write_table(pa.table({"a": lists(SMALL), "b": lists(FLOATS), "n": IDS}), tmp_path / "x.parquet")
    hdf5(tmp_path / "x.h5", a=SMALL, b=FLOATS, n=IDS)
    safetensors.numpy.save_file({"a": SMALL, "b": FLOATS, "n": IDS}, tmp_path / "x.safetensors")
    for path in sorted(tmp_path.iterdir()):
        assert '--column with one of "a", "b"' in refusal(path)
        assert_holds(build(path, "--column", "b", "--key-column", "n", "--metric", "l2"), FLOATS, IDS)


def test_nested_vectors_are_chosen_by_their_path(tmp_path):
    nested = pa.StructArray.from_arrays([lists(SMALL), lists(FLOATS)], ["a", "b"])
    pq.write_table(pa.table({"data": nested}), tmp_path / "x.parquet")
    hdf5(tmp_path / "x.h5", **{"data/a": SMALL, "data/b": FLOATS})
    for name, column in [("x.parquet", "data.b"), ("x.h5", "data/b")]:
        assert_holds(build(tmp_path / name, "--column", column, "--metric", "l2"), FLOATS, range(ROWS))


@pytest.mark.parametrize(
    ("vector", "key", "message"),
    [
        (None, 1, "the vector is null or empty"),
        ([], 1, "the vector is null or empty"),
        ([1.0, None], 1, "value 1 of the vector is null"),
        ([1.0], 1, "the vector's length is 1, but the first one's is 2"),
        ([1.0, 2.0], None, "the key is null"),
    ],
)
def test_a_bad_parquet_row_is_named_with_its_part(vector, key, message, tmp_path):
    (tmp_path / "parts").mkdir()
    table = pa.table({"id": [9] * 5 + [key, 9], "v": [[1.0, 2.0]] * 5 + [vector, [1.0, 2.0]]})
    pq.write_table(table[:3], tmp_path / "parts" / "a.parquet")
    pq.write_table(table, tmp_path / "parts" / "b.parquet", row_group_size=4)
    assert f"b.parquet, row 5: {message}" in refusal(tmp_path / "parts")


def test_damaged_parquet_is_refused_in_one_line(tmp_path):
    path, table = tmp_path / "a.parquet", pa.table({"id": ["ab", "cd"], "v": [[1.0], [2.0]]})
    for checksum, old, new in [(False, b"\2\0\0\0ab", b"\6\0\0\0ab"), (True, b"ab", b"xy")]:
        pq.write_table(table, path, compression=None, write_page_checksum=checksum)
        path.write_bytes(path.read_bytes().replace(old, new, 1))
        assert refusal(path).count("\n") == 1


def test_unusable_arrays_are_refused(tmp_path):
    path = tmp_path / "a.npy"
    holed = FLOATS.copy()
    holed[17, 3] = np.nan
    for array, message in [(holed, "row 17"), (FLOATS[None], "shape"), (FLOATS.astype(object), "type")]:
        np.save(path, array)
        assert message in refusal(path)


def test_a_benchmark_file_brings_its_metric_and_queries(tmp_path):
    path, queries = tmp_path / "a.hdf5", SMALL[:20] / 64
    truth = np.linalg.norm(queries[:, None] - FLOATS, axis=2).argsort()[:, :5]
    hdf5(path, attrs={"distance": "euclidean"}, train=FLOATS, test=queries, neighbors=truth)
    lines = nearhop("search", build(path), path, "-k", 5, "--exact", "--format", "jsonl").splitlines()
    assert [json.loads(line)["keys"] for line in lines] == truth.tolist()
    hdf5(path, attrs={"distance": "hamming"}, train=FLOATS)
    assert '"hamming", is not supported' in refusal(path)
