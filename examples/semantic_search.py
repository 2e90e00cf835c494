"""A small RAG back end: the paragraphs of a folder that bear on a question, to put in a language model's prompt.

    pip install sentence-transformers
    python examples/semantic_search.py index docs docs.nearhop
    python examples/semantic_search.py search docs.nearhop "how do I stop a long build?"

Run `index` again after any edit. It embeds only the files that changed, and searches go on meanwhile.
"""

import argparse
import hashlib
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import nearhop

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUFFIXES = {".md", ".rst", ".txt"}


@cache
def load_model(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name)


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Each run of lines that are not blank, with the number of its first line."""
    lines = enumerate(text.split("\n"), start=1)
    for has_text, run in groupby(lines, key=lambda numbered: bool(numbered[1].strip())):
        if has_text:
            numbers, texts = zip(*run, strict=True)
            yield numbers[0], " ".join(texts)


def open_index(path: Path, model_name: str) -> nearhop.Index:
    index = nearhop.Index.open(path, None if path.exists() else len(load_model(model_name).encode("")))
    if index.metadata.setdefault("model", model_name) != model_name:
        raise SystemExit(f"{path} was made with {index.metadata['model']}; pass that as --model, or use a new index")
    return index


def update(folder: Path, index_path: Path, model_name: str) -> None:
    # A mistyped folder must not pass for one whose files were all deleted.
    if not folder.is_dir():
        raise SystemExit(f"{folder} is not a folder")
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES and file.is_file())
    with open_index(index_path, model_name) as index:
        # A file's first paragraph carries the digest of all of it.
        firsts = index.attributes(index.keys({"digest": {"$exists": True}}))
        digests = {first["file"]: first["digest"] for first in firsts}
        changed = 0
        for file in files:
            name, text = file.relative_to(folder).as_posix(), file.read_text(encoding="utf-8", errors="replace")
            digest = hashlib.sha256(text.encode()).hexdigest()
            if not text.strip() or digests.pop(name, None) == digest:
                continue
            rows = [{"file": name, "line": line, "text": paragraph} for line, paragraph in paragraphs(text)]
            rows[0]["digest"] = digest
            vectors = load_model(model_name).encode([row["text"] for row in rows])
            # A search sees the old file or the new one, and so does the next run if this one is killed.
            with index.transaction():
                index.remove(where={"file": name})
                index.add(vectors, [f"{name}:{row['line']}" for row in rows], attributes=rows)
            changed += 1
        index.remove(where={"file": {"$in": list(digests)}})
        print(f"Embedded {changed} of {len(files)} files and dropped {len(digests)}; there are {len(index)} paragraphs")


def search(index_path: Path, question: str, k: int, files: list[str] | None) -> None:
    with nearhop.Index.open(index_path, readonly=True) as index:
        query = load_model(index.metadata["model"]).encode(question)
        keys, distances = index.search(query, k, where={"file": {"$in": files}} if files else None)
        for key, distance, row in zip(keys, distances, index.attributes(keys), strict=True):
            print(f"{distance:.3f}  {key}\n       {row['text']}")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Search a folder of text by meaning.")
    commands = parser.add_subparsers(dest="command", required=True)
    indexing = commands.add_parser("index", help="bring an index up to date with a folder")
    indexing.add_argument("folder", type=Path)
    indexing.add_argument("index", type=Path)
    indexing.add_argument("--model", default=MODEL, help="a name on the Hugging Face Hub, or a folder")
    searching = commands.add_parser("search", help="print the paragraphs nearest to a question")
    searching.add_argument("index", type=Path)
    searching.add_argument("question")
    searching.add_argument("-k", type=int, default=5)
    searching.add_argument("--file", action="append", help="search only this file; may be repeated")
    args = parser.parse_args(argv)
    if args.command == "index":
        update(args.folder, args.index, args.model)
    else:
        search(args.index, args.question, args.k, args.file)


if __name__ == "__main__":
    main()
